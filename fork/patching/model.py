"""A patch as data: one diff for each file, each made of hunks."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import NamedTuple

from fork.patching.header import subject_of

Span = tuple[int, int]  # byte offsets into the patch's text
_FLIP = str.maketrans("-+", "+-")


class Hunk(NamedTuple):
    """One @@ block of a diff. Lines keep their line ends, and positions count from 0."""

    old_start: int
    new_start: int
    old: list[bytes]
    new: list[bytes]
    tags: str  # the first column: " ", "-" or "+" for each line
    leading: int  # lines of context before the first change
    trailing: int
    line: int  # of its @@ line in the patch
    offset: int  # of the same, in bytes

    @property
    def removed(self) -> list[bytes]:
        return list(compress(self.old, map("-".__eq__, self.tags.replace("+", ""))))

    @property
    def added(self) -> list[bytes]:
        return list(compress(self.new, map("+".__eq__, self.tags.replace("-", ""))))

    def runs(self) -> Iterator[tuple[int, int, list[bytes]]]:
        """Each run of - and + lines: its start and end in `old`, and the lines that it adds."""
        old_at = new_at = 0
        for run in re.findall(r" +|[-+]+", self.tags):
            old_end = old_at + len(run) - run.count("+")
            new_end = new_at + len(run) - run.count("-")
            if run[0] != " ":
                yield old_at, old_end, self.new[new_at:new_end]
            old_at, new_at = old_end, new_end

    def flipped(self) -> "Hunk":
        tags = self.tags.translate(_FLIP)
        return Hunk(self.new_start, self.old_start, self.new, self.old, tags, *self[5:])


class BinaryBlock(NamedTuple):
    """One direction of a git binary patch: the whole file, or a delta from the other side."""

    is_delta: bool
    size: int
    deflated: bytes


class Side(NamedTuple):
    """What a diff says of its file before the change, or after it."""

    path: str | None  # None: the file does not exist
    mode: int | None = None
    blob: str = ""  # the id, often cut short, from git's `index` line
    binary: BinaryBlock | None = None  # makes this side out of the other
    may_be_absent: bool = False  # a plain diff does not tell an empty file from no file
    contents: bytes | None = None  # of `blob`, if that was looked up and found


class FileDiff(NamedTuple):
    """The part of a patch that changes one file."""

    old: Side
    new: Side
    hunks: Sequence[Hunk]
    line: int
    span: Span
    is_git: bool = False
    is_rename: bool = False
    is_copy: bool = False
    is_flipped: bool = False  # reversed: `old` and `new` have changed places
    hides_line_ends: bool = False  # saved with CRLF throughout; its hunks hold LF instead

    @property
    def paths(self) -> list[str]:
        return [path for path in dict.fromkeys((self.new.path, self.old.path)) if path]

    @property
    def is_binary(self) -> bool:
        return bool(self.old.binary or self.new.binary)

    def flipped(self) -> "FileDiff":
        hunks = [hunk.flipped() for hunk in self.hunks]
        return self._replace(
            old=self.new, new=self.old, hunks=hunks, is_flipped=not self.is_flipped
        )


class Omission(NamedTuple):
    """A line in which diff says that it left a change out, such as "Only in b: new.py"."""

    line: int
    text: str


@dataclass(frozen=True)
class Patch:
    """A parsed patch file, with the -pN and -R that the series gives it."""

    name: str
    data: bytes = field(repr=False)  # as it is saved
    strip: int
    reverse: bool
    file: str  # how messages name it
    diffs: Sequence[FileDiff] = field(repr=False, compare=False)  # as applied: -R is done
    text: bytes = field(repr=False, compare=False)  # `data`, with its `encodings` undone
    encodings: Sequence[str] = field(default=(), compare=False)
    omissions: Sequence[Omission] = field(default=(), compare=False)
    allows_fuzz: bool = field(default=False, compare=False)  # in a merge that has no base

    @cached_property
    def reversed_diffs(self) -> Sequence[FileDiff]:
        """The diffs that take the patch off again, in the order to apply them."""
        return [diff.flipped() for diff in reversed(self.diffs)]

    @cached_property
    def paths(self) -> frozenset[str]:
        """Every path that it may read or write."""
        return frozenset(path for diff in self.diffs for path in diff.paths)

    @property
    def raw_header(self) -> bytes:
        return self.text[: min(diff.span[0] for diff in self.diffs)]

    @property
    def header(self) -> str:
        """The free text above the first diff."""
        return self.raw_header.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    @property
    def subject(self) -> str:
        return subject_of(self.header)

    def edits(self) -> dict[str, tuple[list[bytes], list[bytes]]]:
        """For each file, the lines added and the lines removed."""
        edits: dict[str, tuple[list[bytes], list[bytes]]] = {}
        for diff in self.diffs:
            added, removed = edits.setdefault(diff.paths[0], ([], []))
            for hunk in diff.hunks:
                added += hunk.added
                removed += hunk.removed
        return edits


def paths_of(patches: Iterable[Patch]) -> frozenset[str]:
    return frozenset(path for patch in patches for path in patch.paths)
