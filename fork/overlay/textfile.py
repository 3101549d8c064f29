"""A text file that users type, read as lines and written back in its own style."""

import codecs
import re
import stat
from collections.abc import Sequence
from pathlib import Path

from fork.errors import BadInput
from fork.limits import MIB

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class TextFile:
    """Editable `lines` without their ends. Writing keeps the encoding, the BOM and each end."""

    def __init__(self, data: bytes, label: str) -> None:
        self.label = label
        self._mark = next((mark for mark in _MARKS if data.startswith(mark)), b"")
        self._encoding = _MARKS.get(self._mark, "utf-8")
        # Stray bytes pass through UTF-8 unharmed, while UTF-16 could not write them back.
        self._errors = "surrogateescape" if self._encoding == "utf-8" else "strict"
        try:
            text = data[len(self._mark) :].decode(self._encoding, self._errors)
        except UnicodeDecodeError:
            raise BadInput("is not text", hint="save it as UTF-8", file=label) from None
        pieces = re.split(r"(\r\n|\r|\n)", text)
        self.lines, self._ends = pieces[::2], pieces[1::2]
        self._newline = max(("\n", "\r\n", "\r"), key=self._ends.count)
        self._lacks_last_newline = self.lines[-1] != ""
        if self._lacks_last_newline:
            self._ends.append(self._newline)
        else:
            self.lines.pop()
        if "\0" in text:
            line = next(number for number, row in enumerate(self.lines, 1) if "\0" in row)
            raise BadInput("holds a NUL byte", hint="save it as UTF-8 text", file=label, line=line)

    def insert(self, index: int, line: str) -> None:
        self.lines.insert(index, line)
        self._ends.insert(index, self._newline)

    def delete(self, index: int) -> None:
        del self.lines[index], self._ends[index]

    def render(self) -> bytes:
        text = "".join(line + end for line, end in zip(self.lines, self._ends, strict=True))
        if self._lacks_last_newline and self.lines:
            text = text.removesuffix(self._ends[-1])
        return self._mark + text.encode(self._encoding, self._errors)


def split_comment(line: str) -> tuple[str, str]:
    """A comment starts at a `#` that begins a word. Returns the text, and the rest with its gap."""
    start = re.search(r"(?<!\S)#", line)
    text = line[: start.start() if start else None].rstrip()
    return text, line[len(text) :]


def moved_index(old: Sequence[str], taken: range, now: Sequence[str]) -> int:
    """Where the lines `taken` out of `old` belong in `now`: after the line that was above them, or
    else before the one below, or else at their old depth in what has changed around them."""
    import difflib

    rest, at = [*old[: taken.start], *old[taken.stop :]], taken.start
    blocks = difflib.SequenceMatcher(None, rest, now, autojunk=False).get_opcodes()
    around = [each for each in blocks if each[1] <= at <= each[2]]
    if not around or not at:
        return 0
    _, start, _, first, last = min(around, key=lambda each: each[0] != "equal")
    return min(first + at - start, last)


def read_limited(path: Path, limit: int, label: str) -> bytes | None:
    """The file's bytes, or None if there is none. A larger one is refused without being read."""
    try:
        facts = path.stat()
        if not stat.S_ISREG(facts.st_mode):
            raise BadInput("is not a regular file", hint="put a file there", file=label)
        if facts.st_size > limit:
            raise BadInput(
                f"is over the limit of {limit // MIB} MiB",
                hint="check that it is the right file, or split it",
                file=label,
            )
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
