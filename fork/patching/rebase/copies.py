"""Keeps each change of a patch in its own function or section, when upstream has copied that.

Neither a hunk's context nor a merge can: once the original is edited, the copy matches better.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, takewhile
from typing import NamedTuple

from fork.patching.apply.placement import Text, candidates
from fork.patching.model import Hunk

_SECTION_DEPTH = -1  # an ini or TOML section holds lines that are not indented
_SECTION = re.compile(rb"\[\[?[^][,]+\]\]?\s*(?:[#;].*)?$")
# Comments, closing brackets and lines without a word neither open a block nor end one.
_STATEMENT = re.compile(rb"([ \t]*+)(?!#|//|/\*|\*[ /]|;|[])}]|</)\W*\w")
_CALLED = re.compile(rb"\b\w++(?=\()")
# Code moves in and out of these without being copied, so they only tell copies apart.
_LOOSE = re.compile(
    rb"(if|elif|else|for|while|do|try|except|catch|finally|with|switch|match|case|default"
    rb"|class|struct|impl|namespace|module)\b(?![.=-]| =)"
)
_WORD = re.compile(rb"\w")
_LAST_LINE_WITHIN = rb"(?s).*\n(([ \t]{0,%d})(?:[\w\"'.@$<[]|- )[^\n]*)"
_LABEL = re.compile(rb"\w+:")
_MOST_QUICK_TESTS = 32
# With no heading to go by, this many unrepeated lines in a row above a change vouch for its place.
_LANDMARKS = 8
_LOOK_BACK = 200  # lines in which to find them; bounded, so that many hunks cost linear time
_MARK = b"\x01block %d\x02"
_MARKS = re.compile(rb"(?m)^\x01block \d+\x02")


@dataclass(eq=False)
class Scope:
    """A line and all that lies under it. The outermost block is the file, and has no heading."""

    heading: bytes
    depth: int
    start: int
    end: int
    parent: "Scope | None" = None
    children: list["Scope"] = field(default_factory=list)

    @cached_property
    def named(self) -> dict[bytes, list["Scope"]]:
        """The blocks directly inside, by heading and also by name."""
        found = defaultdict(list)
        for child in self.children:
            for key in child.keys:
                found[key].append(child)
        return dict(found)

    @property
    def keys(self) -> tuple[bytes, bytes]:
        """Its heading, then its name, which outlasts a change of signature."""
        called = _CALLED.search(self.heading)
        name = called[0] if called else self.heading.rstrip(b":{ ").removeprefix(b"class ")
        return self.heading, b"\n" + name


class Outline:
    def __init__(self, lines: Sequence[bytes]) -> None:
        self.file = inner = Scope(b"", _SECTION_DEPTH - 1, -1, len(lines))
        self._blocks = [inner]
        labels = {name + b":" for name in re.findall(rb"goto (\w+);", b"".join(lines))}
        in_string = False
        for number, line in enumerate(lines):
            if (
                not in_string
                and (indent := _STATEMENT.match(line))
                and (heading := line.strip()) not in labels
            ):
                depth = len(indent[1].expandtabs()) or depth_of(line)
                while inner.depth >= depth and inner.parent:
                    inner.end, inner = number, inner.parent
                inner.children.append(Scope(heading, depth, number, len(lines), inner))
                self._blocks.append(inner := inner.children[-1])
            in_string ^= line.count(b'"""') % 2 == 1
        self._starts = [block.start for block in self._blocks]

    def around(self, at: int, depth: int) -> list[Scope]:
        """The blocks that would hold a line of that depth at `at`, outermost first."""
        block = self._blocks[bisect_left(self._starts, at) - 1]
        blocks = []
        while block.parent:
            blocks += [block] if block.depth < depth else []
            block = block.parent
        return blocks[::-1]


def depth_of(line: bytes) -> int:
    if line.startswith(b"[") and _SECTION.match(line):
        return _SECTION_DEPTH
    return len(line[: len(line) - len(line.lstrip(b" \t"))].expandtabs())


def counterpart(block: Scope, inside: Scope) -> Scope | None:
    """The one block directly `inside` that is `block` in another version of the file."""
    assert block.parent, "a file's counterpart is the other file"
    for key in block.keys:
        if len(block.parent.named[key]) == 1 and len(found := inside.named.get(key, [])) == 1:
            return found[0]
    return None


class _ChangedRun(NamedTuple):
    """One run of - and + lines in a hunk that stands at its stated line."""

    hunk: Hunk
    start: int
    end: int
    added: list[bytes]


class _Home(NamedTuple):
    """The lines that hold a change in the old file, and the same block's lines in the new one."""

    then: range
    now: range

    def holds(self, at: int) -> bool:
        return self.now.start <= at <= self.now.stop


class OldAndNew:
    """The file that some hunks were written for, and what upstream has made of it."""

    def __init__(self, then: Text, now: Text) -> None:
        self.then, self.now = then, now
        self._quick_tests = 0

    def has_strayed(self, hunk: Hunk) -> bool:
        """The hunk matches once in each file. Might the new match be a copy of the old one?"""
        at_then, at_now = (next(candidates(text, hunk)) for text in (self.then, self.now))
        hunk = hunk._replace(old_start=at_then)
        if self._is_plainly_home(hunk, at_then, at_now):
            return False
        return not all(
            (home := self._home(change)) and home.holds(change.start + at_now - at_then)
            for change in _changes(hunk)
        )

    def marked(self, hunks: Sequence[Hunk]) -> tuple[bytes, bytes, bytes] | None:
        """Upstream's file, the base and the patched base, for a merge. Where a change could go
        astray, its block's lines bear a mark, so that they line up with no others; a change
        whose block is in doubt bears one that upstream's side lacks, and so conflicts.
        None if no change could go astray."""
        changes = [change for hunk in hunks for change in _changes(hunk)]
        homes = set()
        for change in changes:
            core = range(max(change.start - 1, 0), min(change.end + 1, len(self.then.lines)))
            found = list(islice(self.now.find(self.then.lines[core.start : core.stop]), 2))
            if len(found) < 2 and all(
                self._is_plainly_home(change.hunk, core.start, at) for at in found
            ):
                continue
            home = self._home(change) or _Home(core, range(0))
            if home != self._whole and self._matches_outside(core, change, home):
                homes.add(home)
        if not homes:
            return None
        base, upstream = [b""] * len(self.then.lines), [b""] * len(self.now.lines)
        for number, home in enumerate(sorted(homes, key=lambda home: -len(home.then))):
            for marks, lines in ((base, home.then), (upstream, home.now)):
                marks[lines.start : lines.stop] = [_MARK % number] * len(lines)
        old = list(map(bytes.__add__, base, self.then.lines))
        patched, done = [], 0
        for change in changes:
            mark = base[max(change.start - 1, 0)]
            patched += [*old[done : change.start], *(mark + line for line in change.added)]
            done = change.end
        new = map(bytes.__add__, upstream, self.now.lines)
        return b"".join(new), b"".join(old), b"".join(patched + old[done:])

    @cached_property
    def _outlines(self) -> tuple[Outline, Outline]:
        return Outline(self.then.lines), Outline(self.now.lines)

    @cached_property
    def _whole(self) -> _Home:
        return _Home(range(len(self.then.lines)), range(len(self.now.lines)))

    def _home(self, change: _ChangedRun) -> _Home | None:
        """None if upstream copied the change's lines, and nothing tells which are the original."""
        then, now = self._outlines
        changed = [*self.then.lines[change.start : change.end], *change.added]
        depth = min((depth_of(line) for line in changed if line.strip()), default=0)
        has_twins = self._is_copied(change.hunk, self._whole) or not self._rare(
            change.hunk, self._whole.then
        )
        home, inside = self._whole, now.file
        for block in then.around(change.start, depth):
            if not (found := counterpart(block, inside)):
                break
            inside = found
            if has_twins or not _LOOSE.match(block.heading):
                home = _Home(_lines_of(block), _lines_of(found))
        return self._original(change, home) if self._is_copied(change.hunk, home) else home

    def _original(self, change: _ChangedRun, home: _Home) -> _Home | None:
        """The one match in `home` above which nothing has changed for a long way."""
        lines, hunk = self.then.lines, change.hunk
        top, landmarks = hunk.old_start, 0
        while top > home.then.start and landmarks < _LANDMARKS:
            top -= 1
            if hunk.old_start - top > _LOOK_BACK:
                return None
            if _WORD.search(lines[top]):
                landmarks = landmarks + 1 if _count(self.now, lines[top], home.now) == 1 else 0
        then = range(min(top, change.start), min(change.end + 1, len(lines)))
        at = next(self.now.find(lines[then.start : then.stop], max(home.now.start - 3, 0)), None)
        if at is None or not home.holds(at + change.start - then.start):
            return None
        if landmarks < _LANDMARKS and at - then.start != home.now.start - home.then.start:
            return None
        return _Home(then, range(at, at + len(then)))

    def _rare(self, hunk: Hunk, within: range) -> list[bytes]:
        """The hunk's lines that the old file had only there."""
        return [x for x in hunk.old if _WORD.search(x) and _count(self.then, x, within) == 1]

    def _is_copied(self, hunk: Hunk, home: _Home) -> bool:
        """One repeated line is chance; a third of the hunk's own, and two at least, are a copy."""
        repeated = [x for x in hunk.old if _WORD.search(x) and _count(self.now, x, home.now) > 1]
        if len(repeated) < 2:
            return False
        rare = self._rare(hunk, home.then)
        return sum(map(set(repeated).__contains__, rare)) >= max(2, len(rare) / 3)

    def _is_plainly_home(self, hunk: Hunk, at_then: int, at_now: int) -> bool:
        """Is it under the same headings, with no copy? This spares most outlines. It looks back
        from the hunk, so for many hunks one outline is cheaper."""
        self._quick_tests += 1
        if self._quick_tests > _MOST_QUICK_TESTS:
            return False
        depth = max(len(line) - len(line.lstrip(b" \t")) for line in (*hunk.old, *hunk.new))
        then = _headings_above(self.then, at_then, depth)
        return (
            then == _headings_above(self.now, at_now, depth)
            and not _LABEL.match(then[-1])  # in C it is not indented, and hides its function
            and not self._is_copied(hunk, self._whole)
        )

    def _matches_outside(self, core: range, change: _ChangedRun, home: _Home) -> bool:
        """A merge puts a change only where its lines and their two neighbours are unchanged."""
        lines, inset = self.then.lines[core.start : core.stop], change.start - core.start
        if not home.now:
            return any(True for _ in self.now.find(lines))
        above = takewhile(lambda at: at + inset < home.now.start, self.now.find(lines))
        below = self.now.find(lines, home.now.stop - inset + 1)
        return any(True for matches in (above, below) for _ in matches)


def unmarked(merged: bytes) -> bytes:
    return _MARKS.sub(b"", merged)


def _changes(hunk: Hunk) -> Iterator[_ChangedRun]:
    for start, end, added in hunk.runs():
        yield _ChangedRun(hunk, hunk.old_start + start, hunk.old_start + end, added)


def _lines_of(block: Scope) -> range:
    """Without its heading, so that a change just above the block is not in it."""
    return range(block.start + 1, block.end)


def _headings_above(text: Text, at: int, depth: int) -> list[bytes]:
    """The last `[section]` line, then the nearest line that is indented less, and so on."""
    data, end = b"\n" + text.data, (text.start_of(at) or 0) + 1
    section = data.rfind(b"\n[", 0, end) + 1
    headings = [data[section : data.find(b"\n", section)]]
    while depth and (found := re.compile(_LAST_LINE_WITHIN % (depth - 1)).match(data, 0, end)):
        headings.append(found[1])
        depth, end = len(found[2]), found.start(1)
    return headings


def _count(text: Text, line: bytes, within: range) -> int:
    """How often the line is there: 0, 1, or 2 for more."""
    return sum(at in within for at in islice(text.find([line], within.start), 2))
