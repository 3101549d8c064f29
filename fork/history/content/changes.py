"""Hunks that can be looked for in any version of a file, whatever its line numbers.

Each side of a hunk gets markers: the shortest runs of lines that this side's file has and the
other's lacks. A line that is new to the file is a marker by itself; a common or a moved line needs
its neighbours. Counting markers then tells whether a third version has the change.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import islice, pairwise
from typing import Literal, NamedTuple

from msgspec import Struct

from fork.git.files import TreeEntry
from fork.history.content.file_versions import (
    END,
    START,
    LineSpan,
    Surroundings,
    Version,
    View,
    code_lines,
    differences,
    exact_lines,
    is_telling,
    tokens_by_line,
)
from fork.history.model import FEW_MARKERS, MOST_MARKERS

_MOST_SEARCHES = 200  # a marker of several lines costs a search of the file, so a table is sampled
_CONTEXT_LINES = 3  # on each side, as in a diff
_WIDTHS = (1, 2, 3, 5, 8, 13, 21, 34, 55)  # lines to grow a marker by: short, but in few tries
_CHANCE_LINES = 2  # so few may turn up anywhere in a file by chance
_RENAME_SAMPLE = 4  # lines, spread over a file, that tell it from another that takes its name
_IMPORT = re.compile(rb"\s*(?:#\s*include\b|import\s|from\s+\S+\s+import\b|use\s+\w+::)")
_IMPORTED_NAME = re.compile(rb"\s*(?:\w+(?: as \w+)?,|\))\s*")
_GO_IMPORT = re.compile(rb'\s*"[\w./-]+"\s*$')


class Marker(NamedTuple):
    line: bytes | None  # None where this side has no lines: then it is those round the gap, joined
    snippets: tuple[bytes, ...]  # the line, with neighbours if it needs them; any one will do

    def shows_in(self, view: View) -> bool:
        return any(map(view.__contains__, self.snippets))


class MarkerShares(NamedTuple):
    """The shares, from 0 to 1, of a hunk's new and old markers that a version shows."""

    new: float
    old: float

    @property
    def fixed(self) -> bool:
        return self.new >= MOST_MARKERS and self.old <= FEW_MARKERS

    @property
    def unfixed(self) -> bool:
        return self.new <= FEW_MARKERS and self.old >= MOST_MARKERS

    def lost_new_side(self, was: "MarkerShares") -> bool:
        return self.new <= FEW_MARKERS < was.new

    def regained_old_side(self, was: "MarkerShares") -> bool:
        return self.old - was.old >= MOST_MARKERS

    def is_no_worse_than(self, was: "MarkerShares") -> bool:
        return self.new >= was.new and self.old <= was.old


class TrackedChange(Struct, frozen=True, eq=False, dict=True):
    """One hunk of a fix, with the markers by which it is recognised."""

    path: str
    view: Literal["code", "exact", "metadata"]  # which view of a version its lines are from
    added: list[bytes]
    removed: list[bytes]
    new: list[Marker]  # what a version with the change shows
    old: list[Marker]  # what a version without it shows
    edges: tuple[bytes, ...] = ()  # the first and last added line, each with the line outside it
    is_cosmetic: bool = False  # comments, blank lines or spacing within a line
    source: bytes = b""  # the removed and added lines as they were written
    context: tuple[bytes, ...] = ()  # the nearest telling lines of code on each side

    @property
    def weight(self) -> int:
        """Its size in telling lines, for weighing it against the fix's other hunks."""
        return max(1, sum(marker.line is not None for marker in (*self.new, *self.old)))

    @cached_property
    def is_import(self) -> bool:
        pattern = _GO_IMPORT if self.path.endswith(".go") else _IMPORT
        lines = [line for line in self.source.split(b"\n") if code_lines(line)]
        others = [line for line in lines if not pattern.match(line)]
        return len(others) < len(lines) and all(map(_IMPORTED_NAME.fullmatch, others))

    @property
    def is_tiny(self) -> bool:
        return len(self.new) <= _CHANCE_LINES

    @property
    def adds_lines(self) -> bool:
        return self.new[0].line is not None

    @property
    def removes_lines(self) -> bool:
        return self.old[0].line is not None

    def share_reversed(self, before: Version, after: Version) -> float:
        """How much of the hunk a change takes back, by counts of its lines, wherever they are."""
        was, now = self.view_of(before).counts, self.view_of(after).counts
        gone = sum(
            now[marker.line] < was[marker.line] for marker in self.new if marker.line is not None
        )
        back = sum(
            now[marker.line] > was[marker.line] for marker in self.old if marker.line is not None
        )
        return (gone + back) / self.weight

    def view_of(self, version: Version) -> View:
        view: View = getattr(version, self.view)
        return view

    def read(self, version: Version) -> MarkerShares:
        """How much of each side of the hunk a version shows."""
        if version.entry not in self._shares_by_version:
            view = self.view_of(version)
            self._shares_by_version[version.entry] = MarkerShares(
                _share(self.new, view), _share(self.old, view)
            )
        return self._shares_by_version[version.entry]

    @cached_property
    def _shares_by_version(self) -> dict[TreeEntry | None, MarkerShares]:
        return {}

    def most_shown_in(self, version: Version) -> float:
        """A quick ceiling for `read(version).new`: a line needs its longest word in the text."""
        return sum(word in version.data for word in self._longest_words) / len(self.new)

    @cached_property
    def _longest_words(self) -> list[bytes]:
        words = tokens_by_line(self.source)
        return [max(words.get(marker.line or b"", ()), key=len, default=b"") for marker in self.new]

    @property
    def adjacent_lines(self) -> tuple[bytes, ...]:
        """The lines just above and below the added ones."""
        if not self.edges:
            return ()
        return self.edges[0].split(b"\n")[0], self.edges[1].split(b"\n")[-1]

    @property
    def telling_adjacent_lines(self) -> list[bytes]:
        return [
            line for line in self.adjacent_lines if is_telling(line) and line not in (START, END)
        ]

    def has_adjacent_lines_in(self, version: Version) -> bool:
        """Whether the lines just above and below the hunk are still in the file."""
        is_whole_file = self.adjacent_lines == (START, END)
        return not is_whole_file and all(
            line in self.view_of(version) for line in self.adjacent_lines
        )

    def copies_in(self, version: Version) -> int:
        """How often the added lines occur, whole, between the lines that were round them."""
        if not self.adjacent_lines:
            return 0
        above, below = self.adjacent_lines
        return self.view_of(version).times(b"\n".join([above, *self.added, below]))

    def is_unfixed_in(self, version: Version) -> bool:
        """Whether a file has the old side of this hunk of code, and the lines round it."""
        lines = self.telling_adjacent_lines
        if not (lines and all(map(version.may_have, lines))):
            return False
        return self.has_adjacent_lines_in(version) and self.read(version).unfixed

    def has_context_in(self, version: Version) -> bool:
        """Whether a file has the code round the hunk, fixed or not. Half of it will do, since one
        side may belong to another function; a single line could be there by chance."""
        if not self.context:
            shares = self.read(version)
            return shares.fixed or (shares.unfixed and self.removes_lines)
        needed = max(min(2, len(self.context)), len(self.context) / 2)
        possible = list(filter(version.may_have, self.context))
        return len(possible) >= needed and sum(line in version.code for line in possible) >= needed

    def is_in_place(self, version: Version) -> bool:
        """False if the hunk is tiny and its lines are not beside those that the fix put them by."""
        if not self.is_tiny or not self.edges:
            return True
        return any(snippet in self.view_of(version) for snippet in self.edges)


def find_hunks(path: str, old: Version, new: Version) -> list[TrackedChange]:
    """The hunks between two versions. A new mode, or a change to what is not text, is one too."""
    hunks = []
    if old.is_text and new.is_text:
        hunks = [
            hunk
            for before, after in differences(old.data, new.data)
            if (hunk := _text_hunk(path, old, new, before, after))
        ]
    if old.entry and new.entry and old.entry.mode != new.entry.mode:
        hunks.append(_metadata_hunk(path, old.metadata.lines[2], new.metadata.lines[2]))
    elif not hunks and old.entry != new.entry:  # binary, a submodule, an empty file
        hunks.append(_metadata_hunk(path, old.metadata.lines[-2], new.metadata.lines[-2]))
    return hunks


def renaming_hunk(path: str, old: Version) -> TrackedChange:
    """A hunk for a file leaving `path`. Another file may take the name without undoing that."""
    sample = [line for line in old.code.lines[1:-1] if is_telling(line)]
    sample = sample[:: max(1, len(sample) // _RENAME_SAMPLE)]
    if not sample:
        return _metadata_hunk(path, b"exists", b"missing")
    is_empty = Marker(None, (START + b"\n" + END,))
    return TrackedChange(
        path, "code", [], sample, [is_empty], [Marker(line, (line,)) for line in sample]
    )


def _metadata_hunk(path: str, was: bytes, now: bytes) -> TrackedChange:
    return TrackedChange(
        path, "metadata", [now], [was], [Marker(now, (now,))], [Marker(was, (was,))]
    )


def _text_hunk(
    path: str, old: Version, new: Version, before: LineSpan, after: LineSpan
) -> TrackedChange | None:
    was, now = before.split(code_lines), after.split(code_lines)
    view: Literal["code", "exact"] = "code"
    is_cosmetic = False
    if was.within == now.within:
        view = "exact"
        was, now = before.split(exact_lines), after.split(exact_lines)
        is_cosmetic = _indents(was.within) == _indents(now.within)
    gained, lost = _markers(now, was, getattr(old, view)), _markers(was, now, getattr(new, view))
    if not gained or not lost:
        return None
    above, added, below = now
    ends = (above[-1:] + added[:1], added[-1:] + below[:1]) if added else ()
    edges = tuple(b"\n".join(end) for end in ends)
    source = b"\n".join(span.data[span.start : span.end] for span in (before, after))
    up, down = (
        islice(
            (line for line in side if line not in (START, END) and is_telling(line)), _CONTEXT_LINES
        )
        for side in (reversed(above), below)
    )
    context = (*up, *down) if view == "code" else ()
    return TrackedChange(
        path, view, added, was.within, gained, lost, edges, is_cosmetic, source, context
    )


def _indents(lines: list[bytes]) -> list[bytes]:
    return [line[: -len(line.lstrip())] for line in lines if code_lines(line)]


def _markers(side: Surroundings, opposite: Surroundings, other: View) -> list[Marker]:
    """The markers for `side` of a hunk: what `other`, the opposite side's whole file, lacks."""
    lines, top = [*side.above, *side.within, *side.below], len(side.above)
    shared = set(opposite.within)
    own = [top + at for at, line in enumerate(side.within) if line not in shared]
    telling = [at for at in own if is_telling(lines[at])] or own
    searched = set(_sample([at for at in telling if lines[at] in other]))
    chosen = [at for at in telling if at in searched or lines[at] not in other]
    markers = [Marker(lines[at], _snippets_not_in(other, lines, at, at + 1)) for at in chosen]
    if not markers:
        joins = set(pairwise(opposite.above[-1:] + opposite.within + opposite.below[:1]))
        gaps = range(max(0, top - 1), top + len(side.within))
        apart = [at for at in gaps if tuple(lines[at : at + 2]) not in joins] or gaps
        markers = [
            Marker(None, _snippets_not_in(other, lines, at, at + 2)) for at in _sample(apart)
        ]
    return [marker for marker in markers if marker.snippets]


def _sample(places: Sequence[int]) -> Sequence[int]:
    """At most _MOST_SEARCHES of the places, evenly apart."""
    return places[:: 1 + len(places) // _MOST_SEARCHES]


def _snippets_not_in(other: View, lines: list[bytes], start: int, end: int) -> tuple[bytes, ...]:
    """`lines[start:end]`, grown upward and grown downward until `other` does not have it."""

    def grown(up: int, down: int) -> list[bytes]:
        for width in _WIDTHS:
            snippet = b"\n".join(lines[max(0, start - up * width) : end + down * width])
            if snippet not in other:
                return [snippet]
        return []

    if (bare := b"\n".join(lines[start:end])) not in other:
        return (bare,)
    return tuple(grown(1, 0) + grown(0, 1) or grown(1, 1))


def _share(markers: list[Marker], view: View) -> float:
    return sum(marker.shows_in(view) for marker in markers) / len(markers)
