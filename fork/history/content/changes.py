"""A change to one place in a file, as signs that can be looked for in any other version.

A sign is the shortest run of lines that one side of the change has and the other lacks. A line
that is new to the file is a sign by itself; a common or a moved line needs its neighbours.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import Literal, NamedTuple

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

_MOST_SEARCHES = 200
_CONTEXT_LINES = 3  # on each side, as in a diff
_WIDTHS = (1, 2, 3, 5, 8, 13, 21, 34, 55)
_IMPORT = re.compile(rb"\s*(?:#\s*include\b|import\s|from\s+\S+\s+import\b|use\s+\w+::)")
_IMPORTED_NAME = re.compile(rb"\s*(?:\w+(?: as \w+)?,|\))\s*")
_GO_IMPORT = re.compile(rb'\s*"[\w./-]+"\s*$')
_TRAILING_COMMENT = re.compile(rb"[ \t](?:#|//|/\*)[ \t].*")
_WORD = re.compile(rb"\w+")
_MOST_NEIGHBOURS_EDITED = 2


class Marker(NamedTuple):
    line: bytes | None  # None for a seam: the neighbours meeting where lines are not
    snippets: tuple[bytes, ...]  # any one of them will do

    def shows_in(self, view: View) -> bool:
        return any(map(view.__contains__, self.snippets))


class MarkerShares(NamedTuple):
    """The shares of a hunk's new and old signs that a version shows."""

    new: float
    old: float

    @property
    def fixed(self) -> bool:
        return self.new >= 0.7 and self.old <= 0.3

    @property
    def unfixed(self) -> bool:
        return self.new <= 0.3 and self.old >= 0.7


@dataclass(frozen=True, eq=False)
class TrackedChange:
    path: str
    view: Literal["code", "exact", "facts"]
    added: list[bytes]
    removed: list[bytes]
    new: list[Marker]
    old: list[Marker]
    neighbours: tuple[bytes, ...] = ()  # the added lines' ends, each joined to the line beside it
    is_cosmetic: bool = False  # comments, blank lines or spacing within a line
    source: bytes = b""  # the removed and added lines as they were written
    context: tuple[bytes, ...] = ()  # the nearest telling lines of code on each side

    @property
    def weight(self) -> int:
        return max(1, sum(sign.line is not None for sign in (*self.new, *self.old)))

    @cached_property
    def is_import(self) -> bool:
        pattern = _GO_IMPORT if self.path.endswith(".go") else _IMPORT
        lines = [line for line in self.source.split(b"\n") if code_lines(line)]
        others = [line for line in lines if not pattern.match(line)]
        return len(others) < len(lines) and all(map(_IMPORTED_NAME.fullmatch, others))

    @property
    def adds_lines(self) -> bool:
        return self.new[0].line is not None

    @property
    def removes_lines(self) -> bool:
        return self.old[0].line is not None

    def share_reversed(self, before: Version, after: Version) -> float:
        """How much of the hunk a change takes back, by counts of its lines, wherever they are."""
        was, now = self.seen_in(before).counts, self.seen_in(after).counts
        gone = sum(now[sign.line] < was[sign.line] for sign in self.new if sign.line is not None)
        back = sum(now[sign.line] > was[sign.line] for sign in self.old if sign.line is not None)
        return (gone + back) / self.weight

    def seen_in(self, version: Version) -> View:
        view: View = getattr(version, self.view)
        return view

    def read(self, version: Version) -> MarkerShares:
        if version.entry not in self._readings:
            view = self.seen_in(version)
            self._readings[version.entry] = MarkerShares(
                _share(self.new, view), _share(self.old, view)
            )
        return self._readings[version.entry]

    @cached_property
    def _readings(self) -> dict[TreeEntry | None, MarkerShares]:
        return {}

    def may_show_in(self, version: Version) -> bool:
        """A quick no for most files: each new line's longest word is not even in the text."""
        return any(word in version.data for word in self._longest_words)

    @cached_property
    def _longest_words(self) -> set[bytes]:
        words = tokens_by_line(self.source)
        return {max(words.get(sign.line or b"", ()), key=len, default=b"") for sign in self.new}

    @property
    def frame(self) -> tuple[bytes, ...]:
        """The lines just above and below the added ones."""
        if not self.neighbours:
            return ()
        return self.neighbours[0].split(b"\n")[0], self.neighbours[1].split(b"\n")[-1]

    @property
    def landmarks(self) -> list[bytes]:
        return [line for line in self.frame if is_telling(line) and line not in (START, END)]

    def is_framed_in(self, version: Version) -> bool:
        """Whether the lines round the hunk are still in the file."""
        is_whole_file = self.frame == (START, END)
        return not is_whole_file and all(line in self.seen_in(version) for line in self.frame)

    def times_framed_in(self, version: Version) -> int:
        """How often the added lines stand, whole, between the lines that were round them."""
        if not self.frame:
            return 0
        above, below = self.frame
        return self.seen_in(version).times(b"\n".join([above, *self.added, below]))

    def stands_unfixed_in(self, version: Version) -> bool:
        """Whether another file has the code that the hunk changes, with the lines round it."""
        return bool(self.landmarks) and self.is_framed_in(version) and self.read(version).unfixed

    def has_place_in(self, version: Version) -> bool:
        """Whether a file has the code round the hunk, fixed or not. One side of it will do, since
        the other may belong to another function; a single line could be there by chance."""
        if not self.context:
            reading = self.read(version)
            return reading.fixed or (reading.unfixed and self.removes_lines)
        found = sum(line in version.code for line in self.context)
        return found >= max(min(2, len(self.context)), len(self.context) / 2)

    def is_in_place(self, version: Version) -> bool:
        """A line or two may turn up anywhere by chance, so they must sit where the fix put them."""
        if len(self.new) > 2 or not self.neighbours:
            return True
        return any(snippet in self.seen_in(version) for snippet in self.neighbours)


def find_hunks(path: str, old: Version, new: Version) -> list[TrackedChange]:
    hunks = []
    if old.is_text and new.is_text:
        hunks = [
            hunk
            for before, after in differences(old.data, new.data)
            if (hunk := _text_hunk(path, old, new, before, after))
        ]
    if old.entry and new.entry and old.entry.mode != new.entry.mode:
        hunks.append(_fact_hunk(path, old.facts.lines[2], new.facts.lines[2]))
    elif not hunks and old.entry != new.entry:  # binary, a submodule, an empty file
        hunks.append(_fact_hunk(path, old.facts.lines[-2], new.facts.lines[-2]))
    return hunks


def renaming_hunk(path: str, old: Version) -> TrackedChange:
    """A file leaving `path`. Another file may take the name without undoing that."""
    sample = [line for line in old.code.lines[1:-1] if is_telling(line)]
    sample = sample[:: max(1, len(sample) // 4)]
    if not sample:
        return _fact_hunk(path, b"exists", b"missing")
    is_empty = Marker(None, (START + b"\n" + END,))
    return TrackedChange(
        path, "code", [], sample, [is_empty], [Marker(line, (line,)) for line in sample]
    )


def _fact_hunk(path: str, was: bytes, now: bytes) -> TrackedChange:
    return TrackedChange(path, "facts", [now], [was], [Marker(now, (now,))], [Marker(was, (was,))])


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
    gained, lost = _signs(now, was, getattr(old, view)), _signs(was, now, getattr(new, view))
    if not gained or not lost:
        return None
    above, added, below = now
    ends = (above[-1:] + added[:1], added[-1:] + below[:1]) if added else ()
    neighbours = tuple(b"\n".join(end) for end in ends)
    source = b"\n".join(span.data[span.start : span.end] for span in (before, after))
    up, down = (
        islice(
            (line for line in side if line not in (START, END) and is_telling(line)), _CONTEXT_LINES
        )
        for side in (reversed(above), below)
    )
    context = (*up, *down) if view == "code" else ()
    return TrackedChange(
        path, view, added, was.within, gained, lost, neighbours, is_cosmetic, source, context
    )


def _indents(lines: list[bytes]) -> list[bytes]:
    return [line[: -len(line.lstrip())] for line in lines if code_lines(line)]


def _signs(side: Surroundings, opposite: Surroundings, other: View) -> list[Marker]:
    """What tells `side` of a change from the whole file `other` on the opposite side."""
    lines, top = [*side.above, *side.within, *side.below], len(side.above)
    shared = set(opposite.within)
    own = [top + at for at, line in enumerate(side.within) if line not in shared]
    telling = [at for at in own if is_telling(lines[at])] or own
    searched = set(_spread([at for at in telling if lines[at] in other]))
    chosen = [at for at in telling if at in searched or lines[at] not in other]
    signs = [Marker(lines[at], _unlike(other, lines, at, at + 1)) for at in chosen]
    if not signs:
        joins = set(pairwise(opposite.above[-1:] + opposite.within + opposite.below[:1]))
        seams = range(max(0, top - 1), top + len(side.within))
        apart = [at for at in seams if tuple(lines[at : at + 2]) not in joins] or seams
        signs = [Marker(None, _unlike(other, lines, at, at + 2)) for at in _spread(apart)]
    return [sign for sign in signs if sign.snippets]


def _spread(places: Sequence[int]) -> Sequence[int]:
    """Each sign of several lines costs a search of the file, so a data table gets a sample."""
    return places[:: 1 + len(places) // _MOST_SEARCHES]


def _unlike(other: View, lines: list[bytes], start: int, end: int) -> tuple[bytes, ...]:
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


def _share(signs: list[Marker], view: View) -> float:
    return sum(sign.shows_in(view) for sign in signs) / len(signs)


def is_reversed_in_place(
    hunk: TrackedChange, whole: list[TrackedChange], before: Version, after: Version
) -> bool:
    """Whether, at one place, the hunk's new lines go and nothing but its old lines come."""
    added, removed = (set(filter(is_telling, lines)) for lines in (hunk.added, hunk.removed))
    new, old = added - removed, removed - added
    if hunk.view != "code" or not new:
        return False
    if any(after.code.counts[line] >= before.code.counts[line] for line in new):
        return False
    places = list(_places(before, after))
    if hunk.read(after).new > 0.3:
        # The change stands elsewhere, so an exception that a new comment explains refines it.
        known = set(hunk.source.split())
        places = [(was, now) for was, now in places if set(now.split()) <= known | set(was.split())]
    elif _uncommented(hunk.source) - old <= _uncommented(after.data):
        return False  # only moved, with another comment at the end of the line
    for was, now in places:
        gone, come = _lines(was) - _lines(now), _lines(now) - _lines(was)
        if gone == new and old in (come, _uncommented(now) - _lines(was)):
            return True
        is_rework = any((gone - new).intersection(other.added) for other in whole)
        if (
            gone > new
            and come >= old
            and not is_rework
            and _is_only_reworded(gone - new, come - old)
        ):
            return True
    return False


def _is_only_reworded(was: set[bytes], now: set[bytes]) -> bool:
    """Whether the lines beside a hunk changed too little to have taken over its job."""
    words_before, words_after = (_WORD.findall(b" ".join(lines)) for lines in (was, now))
    is_small = len(was) == len(now) <= _MOST_NEIGHBOURS_EDITED
    fresh = set(words_after).difference(words_before)
    return is_small and len(words_after) <= len(words_before) and len(fresh) <= len(now)


def _places(before: Version, after: Version) -> Iterator[tuple[bytes, bytes]]:
    for was, now in differences(before.data, after.data):
        yield was.data[was.start : was.end], now.data[now.start : now.end]


def _lines(text: bytes) -> set[bytes]:
    return set(filter(is_telling, code_lines(text)))


def _uncommented(text: bytes) -> set[bytes]:
    return _lines(_TRAILING_COMMENT.sub(b"", text))
