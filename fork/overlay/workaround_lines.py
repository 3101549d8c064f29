"""Finds a workaround's `lines` in their file, takes them out, and puts them back."""

from collections.abc import Iterable, Sequence

from fork.overlay.config.workarounds import Lines, Workaround
from fork.overlay.overlay import Overlay
from fork.overlay.textfile import TextFile, moved_index


def find(data: bytes, lines: Lines) -> list[range]:
    """Each place where they stand, whatever their indentation, spacing and line ends."""
    wanted = _words(lines.text.strip().split("\n"))
    rows = _words(TextFile(data, lines.file).lines)
    starts = (n for n, row in enumerate(rows) if row == wanted[0])
    return [range(n, n + len(wanted)) for n in starts if rows[n : n + len(wanted)] == wanted]


def tears_a_command(data: bytes, lines: Lines) -> bool:
    """Whether cutting them would join two commands that a backslash continues, or behead one."""
    rows = [row.strip() for row in TextFile(data, lines.file).lines]

    def is_open(stop: int) -> bool:
        code = (row for row in reversed(rows[:stop]) if row and not row.startswith("#"))
        return next(code, "").endswith("\\")

    return any(is_open(place.start) != is_open(place.stop) for place in find(data, lines))


def cut(data: bytes, lines: Lines) -> bytes:
    text = TextFile(data, lines.file)
    for index in sorted({index for place in find(data, lines) for index in place}, reverse=True):
        text.delete(index)
    return text.render()


def put_back(data: bytes, lines: Lines, original: bytes) -> bytes:
    """`data` with them, among the neighbours that they have in `original`."""
    if find(data, lines) or not (places := find(original, lines)):
        return data
    text, old = TextFile(data, lines.file), TextFile(original, lines.file).lines
    at = moved_index(old, places[0], text.lines)
    for offset, index in enumerate(places[0]):
        text.insert(at + offset, old[index])
    return text.render()


def files_of(overlay: Overlay, workarounds: Iterable[Workaround]) -> dict[str, bytes]:
    """The files that hold their lines, by path."""
    found = {each.lines.path: overlay.read(each.lines.path) for each in workarounds if each.lines}
    return {path: data for path, data in found.items() if data is not None}


def as_proposed(overlay: Overlay) -> dict[str, bytes]:
    """Every workaround's file, as it will be once those that are proposed have retired."""
    workarounds = overlay.config.workarounds.values()
    files = files_of(overlay, workarounds)
    for lines in (each.lines for each in workarounds if each.retiring):
        if lines and lines.path in files:
            files[lines.path] = cut(files[lines.path], lines)
    return files


def _words(rows: Sequence[str]) -> list[list[str]]:
    return [row.split() for row in rows]
