"""Which comments of `series` and `upstream.map` are a patch's own, and so go where it goes.

They are the one on its line and those right above it. A blank line sets a heading apart. The
comment at the very top is the file's, up to the line that names the first patch.
"""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec import Struct

from fork.overlay.textfile import TextFile, split_comment

RETIRING = re.compile(r"(\s*)#\s*retiring:\s*(?=[^\s#])", re.IGNORECASE)
# A patch that was commented out, or a note on one that has no line.
_STARTS_WITH_PATCH = re.compile(r"\s*#+\s*(\S+\.(?:patch|diff))(?::|\s|$)", re.IGNORECASE)
# How the first lines that `fork init` writes begin.
_OUR_HEADINGS = ("# One patch a line", "# PATCH REF...")


class Comments(Struct, frozen=True, omit_defaults=True):
    """A patch's comments in one file, and its place there. The ledger stores these."""

    above: tuple[str, ...] = ()
    beside: str = ""  # with the space before the `#`
    next: str | None = None  # the patch below it
    gap: int = 0  # lines between it and that patch's comments, or the end of the file
    left_blank: bool = False  # a blank line took its place


class CommentedLine(NamedTuple):
    """Where a patch stands in the file: the comments above it and, last, its own line."""

    name: str
    lines: range


def block_at(lines: Sequence[str], index: int, name: str) -> CommentedLine:
    """The patch's line at `index`, with the comments above that are its own."""
    start = index
    while start and _may_be_about(lines[start - 1], name):
        start -= 1
    if start == 0 and index:
        if lines[0].startswith(_OUR_HEADINGS):
            start = 1
        else:
            start = next((n for n in range(index) if _names(lines[n], name)), index)
    return CommentedLine(name, range(start, index + 1))


def read(lines: Sequence[str], own: CommentedLine, below: CommentedLine | None) -> Comments:
    *above, line = lines[own.lines.start : own.lines.stop]
    marker = RETIRING.match(line)
    beside = split_comment(line[marker.end() :] if marker else line)[1]
    return Comments(
        tuple(above),
        beside if beside.strip() else "",
        below.name if below else None,
        (below.lines.start if below else len(lines)) - own.lines.stop,
        _leaves_blank(lines, own, below),
    )


def remove(text: TextFile, own: CommentedLine, below: CommentedLine | None = None) -> None:
    leaves_blank = _leaves_blank(text.lines, own, below)
    for index in reversed(own.lines):
        text.delete(index)
    if leaves_blank:
        text.insert(own.lines.start, "")


def insert(text: TextFile, index: int, name: str, rows: Sequence[str]) -> None:
    """Put in a patch's comments and, last of `rows`, its line."""
    for offset, row in enumerate(rows):
        text.insert(index + offset, row)
    if _needs_blank(text.lines, CommentedLine(name, range(index, index + len(rows)))):
        text.insert(index, "")


def put_back(
    text: TextFile, name: str, line: str, said: Comments, below: CommentedLine | None
) -> None:
    """Undo `remove`: above `below`, and in the very place if that is still its neighbour."""
    index = below.lines.start if below else len(text.lines)
    if said.next == (below.name if below else None):
        highest = max(index - said.gap, 0)
        while index > highest and not _is_entry(text.lines[index - 1]):
            index -= 1
        if said.left_blank and index and not text.lines[index - 1].strip():
            index -= 1
            text.delete(index)
    insert(text, index, name, [*said.above, line + said.beside])


def _leaves_blank(lines: Sequence[str], own: CommentedLine, below: CommentedLine | None) -> bool:
    """The next patch's comments must not run into the file's own."""
    if below is None or below.lines.start != own.lines.stop:
        return False
    start, rest = own.lines.start, lines[own.lines.stop : below.lines.stop]
    moved_up = CommentedLine(below.name, range(start, start + len(rest)))
    return _needs_blank([*lines[:start], *rest], moved_up)


def _needs_blank(lines: Sequence[str], block: CommentedLine) -> bool:
    """Would the patch seem to have fewer comments than these, or another's as well?"""
    wanted, start = block.lines.start, block_at(lines, block.lines[-1], block.name).lines.start
    return start > wanted or (start < wanted and not _names(lines[wanted - 1], block.name))


def _is_entry(line: str) -> bool:
    return bool(split_comment(line)[0] or RETIRING.match(line))


def _may_be_about(line: str, name: str) -> bool:
    if not line.strip() or _is_entry(line):
        return False
    other = _STARTS_WITH_PATCH.match(line)
    return other is None or other[1] == name


def _names(line: str, name: str) -> bool:
    """Whether a comment names the patch: in full, or at its start by stem or number."""
    stem = PurePosixPath(name).stem
    short = "|".join(map(re.escape, [stem, *re.findall(r"^\d{2,}", stem)]))
    return bool(re.search(rf"(?<![\w.-]){re.escape(name)}\b|^\s*#+\s*(?:{short})(?::|\s|$)", line))
