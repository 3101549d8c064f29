"""A patch taken apart into its single changes, which can be looked for in other versions."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from msgspec import Struct

from fork.history.content.file_versions import END, START, View, is_telling
from fork.patching.model import FileDiff, Hunk

_CONTEXT = 3  # lines on each side of a change, as diff and git write by default
_BLOB_DIGITS = 12  # of the id that names binary contents; stored in the ledger
_MOST_SHOWN = 60  # a screenful; --json has them all
_WORDS = {
    "add": "+{}",
    "remove": "-{}",
    "create": "new file",
    "delete": "deleted file",
    "rename": "renamed from {}",
    "mode": "new mode {}",
    "binary": "new binary contents {}",
}


PartKind = Literal["add", "remove", "create", "delete", "rename", "mode", "binary"]


class Part(Struct, frozen=True):
    """One changed line, or one change to a file as a whole. The ledger stores these."""

    path: str
    kind: PartKind
    text: str = ""  # the line; the file's old name; its new mode; or the id of its new contents


class LinesInContext(NamedTuple):
    """Some lines and their context, before or after a patch."""

    above: list[bytes]
    lines: list[bytes]
    below: list[bytes]

    def framed(self, width: int = 1) -> bytes:
        """The lines as one text, with `width` lines of context on each side."""
        return b"\n".join([*self.above[-width:], *self.lines, *self.below[:width]])


class ChangedLines(NamedTuple):
    """Changed lines that stand together."""

    old: LinesInContext
    new: LinesInContext
    hunk: tuple[bytes, bytes]  # the text of the whole hunk, before and after

    def is_unmade(self, file: View) -> bool:
        """Whether `file` has this place just as it was before the change."""
        old, new = self.old, self.new
        if old.lines or (old.above and old.below):
            for width in range(1, _CONTEXT + 1):
                was = old.framed(width)
                if was in file and new.framed(width) not in file and telling(was.split(b"\n")):
                    return True
        return False

    def is_elsewhere(self, file: View) -> bool:
        """Whether `file` has this place without this change, so that the same lines elsewhere in
        it are a coincidence."""
        if self.is_unmade(file):
            return True
        new = self.new
        above, below = new.above[-1:], new.below[:1]
        seams = [(up, line) for up in above for line in new.lines]
        seams += [(line, down) for down in below for line in new.lines]
        has_landmark = any(file.counts[line] == 1 for line in telling(above + below))
        return bool(seams) and has_landmark and not any(b"\n".join(s) in file for s in seams)

    def is_made_indented(self, before: View, after: View) -> bool:
        """Whether just this change is made, in a block that is indented otherwise as a whole."""
        old, new = (side.framed(2).split(b"\n") for side in (self.old, self.new))
        if not (telling(self.new.above[-2:]) and telling(self.new.below[:2])):
            return False
        if self.is_elsewhere(after):
            return False
        was = _shaped_like(old, before), _shaped_like(new, before)
        return was == (1, 0) and (_shaped_like(old, after), _shaped_like(new, after)) == (0, 1)

    def is_reordered(self, file: View) -> bool:
        """Whether the added lines that `file` has just once stand in another order there."""
        once = dict.fromkeys(line for line in telling(self.new.lines) if file.counts[line] == 1)
        return list(once) != [line for line in file.lines if line in once]

    def anchored(self, file: View) -> Iterator[bytes]:
        """The added lines, joined to each neighbour that marks one place in `file`."""
        above, lines, below = self.new
        for width in range(1, _CONTEXT + 1):
            for up, down in ((above[-width:], []), ([], below[:width])):
                is_landmark = telling(up + down) or up == [START]
                if lines and is_landmark and file.times(b"\n".join(up + down)) == 1:
                    yield b"\n".join(up + lines + down)


def part_lines(parts: Sequence[Part]) -> list[str]:
    """The parts for a person to read, much as a diff has them."""
    lines = []
    for path, in_file in groupby(parts[:_MOST_SHOWN], key=lambda part: part.path):
        lines += [f"{path}:", *(f"  {_WORDS[part.kind].format(part.text)}" for part in in_file)]
    more = len(parts) - _MOST_SHOWN
    return lines + [f"and {more:,} more, which --json lists"] * (more > 0)


def bare(lines: Sequence[bytes]) -> list[bytes]:
    """The lines without their ends and without blank ones, in which copies may differ."""
    return [line.rstrip(b"\r\n") for line in lines if line.strip()]


def telling(lines: Sequence[bytes]) -> list[bytes]:
    """The lines that are distinctive enough to search for."""
    return [line for line in lines if line not in (START, END) and is_telling(line)]


def text_of(line: bytes) -> str:
    return line.decode(errors="backslashreplace")


def runs_of(section: FileDiff) -> list[ChangedLines]:
    """Each run of adjacent changed lines. A deleted file has none: its deletion says it all."""
    hunks = section.hunks if section.new.path else ()
    return [run for hunk in hunks for run in _runs(hunk) if run.old.lines or run.new.lines]


def file_parts(section: FileDiff, path: str) -> Iterator[Part]:
    """What a section does besides changing lines, under the name `path`."""
    old, new = section.old, section.new
    if new.path is None:
        yield Part(path, "delete")
        return
    if old.path is None or section.is_copy:
        yield Part(path, "create")
    elif section.is_rename:
        yield Part(path, "rename", printable_path(old.path))
    if new.mode and new.mode != old.mode and section.is_git:
        yield Part(path, "mode", f"{new.mode:o}")
    if section.is_binary:
        yield Part(path, "binary", new.blob[:_BLOB_DIGITS])


def printable_path(path: str) -> str:
    return text_of(path.encode(errors="surrogateescape"))


def _shaped_like(lines: list[bytes], file: View) -> int:
    """How often the file has these lines, each as deep as before compared with the others."""

    def shape(some: Sequence[bytes]) -> list[tuple[int, bytes]]:
        depths = [len(line.expandtabs()) - len(line.expandtabs().lstrip()) for line in some]
        levels = sorted(set(depths))
        return [(levels.index(d), line.lstrip()) for d, line in zip(depths, some, strict=True)]

    wanted = shape(lines)
    starts = (at for at, line in enumerate(file.lines) if line.lstrip() == wanted[0][1])
    return sum(shape(file.lines[at : at + len(lines)]) == wanted for at in starts)


def _runs(hunk: Hunk) -> Iterator[ChangedLines]:
    is_at_top = hunk.old_start <= 0
    is_at_end = hunk.trailing < max(hunk.leading, _CONTEXT * is_at_top)

    def side(lines: list[bytes], start: int, count: int) -> LinesInContext:
        reach = 4 * _CONTEXT  # enough to get past blank lines
        end = start + count
        top = [START] * (is_at_top and start <= reach)
        bottom = [END] * (is_at_end and end + reach >= len(lines))
        above = top + bare(lines[max(0, start - reach) : start])
        return LinesInContext(
            above, bare(lines[start:end]), bare(lines[end : end + reach]) + bottom
        )

    whole = b"\n".join(bare(hunk.old)), b"\n".join(bare(hunk.new))
    growth = 0
    for start, end, added in hunk.runs():
        old, new = side(hunk.old, start, end - start), side(hunk.new, start + growth, len(added))
        yield ChangedLines(old, new, whole)
        growth += len(added) - (end - start)
