"""Both sides' edits to a file, written as one text."""

from fork.patching.rebase.close.file import merge_closely
from fork.patching.rebase.close.weave import Doubt


def merged(path, text, lacks=()):
    """In `text`, the first two columns say who removes (-) or adds (+) a line: upstream, then the
    patch. Returns the result, or the doubt, and the file with both sides' edits in that order."""
    rows = [(line[:2].ljust(2), line[3:] + "\n") for line in text.strip("\n").split("\n")]

    def version(*columns):
        return "".join(
            line
            for marks, line in rows
            if not any(marks[n] == "-" for n in columns)
            and ("+" not in marks or any(marks[n] == "+" for n in columns))
        ).encode()

    def lacking(names, _):
        return {name for name in names if name.decode() in lacks}

    try:
        return merge_closely(path, (version(0), version(), version(1)), lacking)[0], version(0, 1)
    except Doubt as doubt:
        return str(doubt), None
