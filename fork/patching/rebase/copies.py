"""Keeps each change of a patch in its own function or section, when upstream has copied that.

Neither a hunk's context nor a merge can: once the original is edited, the copy matches better.
"""

import re
import sys
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice, takewhile
from typing import NamedTuple

from msgspec import Struct, field

from fork.patching.apply.placement import Text
from fork.patching.model import Hunk

_SECTION_DEPTH = -1  # an ini or TOML section holds lines that are not indented
_SECTION = re.compile(rb"\[\[?[^][,]+\]\]?\s*(?:[#;].*)?$")
# Comments, closing brackets and lines without a word neither open a scope nor end one.
_STATEMENT = re.compile(rb"([ \t]*+)(?!#|//|/\*|\*[ /]|;|[])}]|</)\W*\w")
_CALLED = re.compile(rb"\b\w++(?=\()")
# Code moves in and out of these without being copied, so they only tell copies apart.
_LOOSE = re.compile(
    rb"(if|elif|else|for|while|do|try|except|catch|finally|with|switch|match|case|default"
    rb"|class|struct|impl|namespace|module)\b(?![.=-]| =)"
)
_QUOTE = ord('"')
_WORD = re.compile(rb"\w")
_LAST_LINE_WITHIN = rb"(?s).*\n(([ \t]{0,%d}+)(?:[\w\"'.@$<[]|- )[^\n]*)"
_LABEL = re.compile(rb"\w+:")
_MOST_QUICK_TESTS = 32  # past this many hunks, one outline of the file costs less
# With no heading to go by, this many unrepeated lines in a row above a change vouch for its place.
_LANDMARKS = 8
_LOOK_BACK = 200  # lines in which to find them; bounded, so that many hunks cost linear time
_CONTEXT_LINES = 3  # a hunk's usual context, which may begin above its scope
_MARK = b"\x01block %d\x02"
_MARKS = re.compile(rb"(?m)^\x01block \d+\x02")


class _Scope(Struct, eq=False, dict=True):
    """A line and all that lies under it. The outermost scope is the file, and has no heading."""

    heading: bytes
    depth: int
    start: int
    end: int
    parent: "_Scope | None" = None
    children: list["_Scope"] = field(default_factory=list)

    @cached_property
    def named(self) -> dict[bytes, list["_Scope"]]:
        """The scopes directly inside, by heading and also by name."""
        found = defaultdict(list)
        for child in self.children:
            for key in child.keys:
                found[key].append(child)
        return dict(found)

    @property
    def lines(self) -> range:
        """Without its heading, so that a change just above the scope is not in it."""
        return range(self.start + 1, self.end)

    @property
    def keys(self) -> tuple[bytes, bytes]:
        """Its heading, then its name, which outlasts a change of signature."""
        called = _CALLED.search(self.heading)
        name = called[0] if called else self.heading.rstrip(b":{ ").removeprefix(b"class ")
        return self.heading, b"\n" + name


class _Outline:
    """A file's scopes, read from its indentation, so that it needs no parser for each language."""

    def __init__(self, lines: Sequence[bytes]) -> None:
        self.file = inner = _Scope(b"", _SECTION_DEPTH - 1, -1, len(lines))
        self._scopes = [inner]
        labels = {name + b":" for name in re.findall(rb"goto (\w+);", b"".join(lines))}
        in_string = False
        for number, line in enumerate(lines):
            if (
                not in_string
                and (indent := _STATEMENT.match(line))
                and (heading := line.strip()) not in labels
                and (indent[1] or not _is_continuation(lines, number))
            ):
                depth = len(indent[1].expandtabs()) or _depth_of(line)
                while inner.depth >= depth and inner.parent:
                    inner.end, inner = number, inner.parent
                inner.children.append(_Scope(heading, depth, number, len(lines), inner))
                self._scopes.append(inner := inner.children[-1])
            if _QUOTE in line:
                in_string ^= line.count(b'"""') % 2 == 1
        self._starts = [scope.start for scope in self._scopes]

    def defines(self, name: bytes) -> bool:
        return any(scope.children and scope.keys[1] == name for scope in self._scopes)

    def around(self, at: int, depth: int) -> list[_Scope]:
        """The scopes that would hold a line of that depth at `at`, outermost first."""
        scope = self._scopes[bisect_left(self._starts, at) - 1]
        scopes = []
        while scope.parent:
            scopes += [scope] if scope.depth < depth else []
            scope = scope.parent
        return scopes[::-1]


class _ChangedRun(NamedTuple):
    """One run of - and + lines in a hunk that stands at its stated line."""

    hunk: Hunk
    start: int
    end: int
    added: list[bytes]


class _Enclosure(NamedTuple):
    """The lines of the scope that holds a change: in the old file, and in the new one."""

    then: range
    now: range

    def holds(self, at: int) -> bool:
        return self.now.start <= at <= self.now.stop


_ALL_LINES = range(sys.maxsize)
_WHOLE_FILE = _Enclosure(_ALL_LINES, _ALL_LINES)


class OldAndNew:
    """The file that some hunks were written for, and what upstream has made of it."""

    def __init__(self, then: Text, now: Text) -> None:
        self.then, self.now = then, now
        self._quick_tests = 0

    def may_match_a_copy(self, hunk: Hunk) -> bool:
        """The hunk matches once in each file. Might the new match be a copy of the old one?"""
        at_then, at_now = (text.first_matches(hunk)[0] for text in (self.then, self.now))
        hunk = hunk._replace(old_start=at_then)
        if self._is_plainly_original(hunk, at_then, at_now):
            return False
        return not all(
            (enclosure := self._enclosure(change))
            and enclosure.holds(change.start + at_now - at_then)
            for change in _changes(hunk)
        )

    def marked(self, hunks: Sequence[Hunk]) -> tuple[bytes, bytes, bytes] | None:
        """Upstream's file, the base and the patched base, for a merge. Where a change could go
        astray, its scope's lines bear a mark, so that they line up with no others; a change
        whose scope is in doubt bears one that upstream's side lacks, and so conflicts.
        None if no change could go astray."""
        changes = [change for hunk in hunks for change in _changes(hunk)]
        enclosures: dict[_Enclosure, None] = {}  # a set's order would differ from run to run
        for change in changes:
            core = range(max(change.start - 1, 0), min(change.end + 1, len(self.then.lines)))
            found = list(islice(self.now.find(self.then.lines[core.start : core.stop]), 2))
            if len(found) < 2 and all(
                self._is_plainly_original(change.hunk, core.start, at) for at in found
            ):
                continue
            enclosure = self._enclosure(change) or _Enclosure(core, range(0))
            if enclosure != _WHOLE_FILE and self._matches_outside(core, change, enclosure):
                enclosures[enclosure] = None
        if not enclosures:
            return None
        base, upstream = [b""] * len(self.then.lines), [b""] * len(self.now.lines)
        for number, enclosure in enumerate(sorted(enclosures, key=lambda each: -len(each.then))):
            for marks, lines in ((base, enclosure.then), (upstream, enclosure.now)):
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
    def _outlines(self) -> tuple[_Outline, _Outline]:
        return _Outline(self.then.lines), _Outline(self.now.lines)

    def _enclosure(self, change: _ChangedRun) -> _Enclosure | None:
        """The change's scope; None if upstream copied it, and nothing tells which is the
        original."""
        then, now = self._outlines
        changed = [*self.then.lines[change.start : change.end], *change.added]
        depth = min((_depth_of(line) for line in changed if line.strip()), default=0)
        hunk, enclosure, inside = change.hunk, _WHOLE_FILE, now.file
        is_repeated = self._is_copied(hunk, enclosure) or not self._rare(hunk, enclosure.then)
        for scope in then.around(change.start, depth):
            if not (found := _counterpart(scope, inside)):
                if self._has_left_the_file(scope):
                    return None
                break
            inside = found
            if is_repeated or not _LOOSE.match(scope.heading):
                enclosure = _Enclosure(scope.lines, found.lines)
        return self._original(change, enclosure) if self._is_copied(hunk, enclosure) else enclosure

    def _has_left_the_file(self, scope: _Scope) -> bool:
        """A function that is still called here, but no longer defined, was moved and not renamed.
        What looks like its body is then a copy."""
        if _LOOSE.match(scope.heading) or not (name := _CALLED.search(scope.heading)):
            return False
        is_called = re.search(rb"\b%s\(" % name[0], self.now.data) is not None
        return is_called and not self._outlines[1].defines(scope.keys[1])

    def _original(self, change: _ChangedRun, enclosure: _Enclosure) -> _Enclosure | None:
        """The one match in `enclosure` above which nothing has changed for a long way."""
        lines, hunk = self.then.lines, change.hunk
        top, landmarks = hunk.old_start, 0
        while top > enclosure.then.start and landmarks < _LANDMARKS:
            top -= 1
            if hunk.old_start - top > _LOOK_BACK:
                return None
            if _WORD.search(lines[top]):
                landmarks = landmarks + 1 if _count(self.now, lines[top], enclosure.now) == 1 else 0
        then = range(min(top, change.start), min(change.end + 1, len(lines)))
        earliest = max(enclosure.now.start - _CONTEXT_LINES, 0)
        at = next(self.now.find(lines[then.start : then.stop], earliest), None)
        if at is None or not enclosure.holds(at + change.start - then.start):
            return None
        if landmarks < _LANDMARKS and at - then.start != enclosure.now.start - enclosure.then.start:
            return None
        return _Enclosure(then, range(at, at + len(then)))

    def _rare(self, hunk: Hunk, within: range) -> list[bytes]:
        """The hunk's lines that the old file had only there."""
        worded = filter(_WORD.search, hunk.old)
        if within == _ALL_LINES:
            return [line for line in worded if not self.then.has_twice(line)]
        return [line for line in worded if _count(self.then, line, within) == 1]

    def _is_copied(self, hunk: Hunk, enclosure: _Enclosure) -> bool:
        """One repeated line is chance; a third of the hunk's own, and two at least, are a copy."""
        repeated = [
            x for x in hunk.old if _WORD.search(x) and _is_repeated(self.now, x, enclosure.now)
        ]
        if len(repeated) < 2:
            return False
        rare = self._rare(hunk, enclosure.then)
        return sum(map(set(repeated).__contains__, rare)) >= max(2, len(rare) / 3)

    def _is_plainly_original(self, hunk: Hunk, at_then: int, at_now: int) -> bool:
        """Is the match under the same headings as before, with no copy? A yes spares an outline."""
        self._quick_tests += 1
        if self._quick_tests > _MOST_QUICK_TESTS:
            return False
        depth = max(len(line) - len(line.lstrip(b" \t")) for line in (*hunk.old, *hunk.new))
        then = headings_above(self.then, at_then, depth)
        return (
            then == headings_above(self.now, at_now, depth)
            and not _LABEL.match(then[-1])  # in C it is not indented, and hides its function
            and not self._is_copied(hunk, _WHOLE_FILE)
        )

    def _matches_outside(self, core: range, change: _ChangedRun, enclosure: _Enclosure) -> bool:
        """Could a merge put the change elsewhere? It needs its lines and their two neighbours."""
        lines, inset = self.then.lines[core.start : core.stop], change.start - core.start
        if not enclosure.now:
            return any(True for _ in self.now.find(lines))
        above = takewhile(lambda at: at + inset < enclosure.now.start, self.now.find(lines))
        below = self.now.find(lines, enclosure.now.stop - inset + 1)
        return any(True for matches in (above, below) for _ in matches)


def unmarked(merged: bytes) -> bytes:
    return _MARKS.sub(b"", merged)


def _is_continuation(lines: Sequence[bytes], number: int) -> bool:
    """As the rest of a string is, which may stand at the margin."""
    return number > 0 and lines[number - 1].endswith((b"\\\n", b"\\\r\n"))


def _depth_of(line: bytes) -> int:
    if line.startswith(b"[") and _SECTION.match(line):
        return _SECTION_DEPTH
    return len(line[: len(line) - len(line.lstrip(b" \t"))].expandtabs())


def _counterpart(scope: _Scope, inside: _Scope) -> _Scope | None:
    """The one scope directly `inside` that is `scope` in another version of the file."""
    assert scope.parent, "a file's counterpart is the other file"
    for key in scope.keys:
        if len(scope.parent.named[key]) == 1 and len(found := inside.named.get(key, [])) == 1:
            return found[0]
    return None


def _changes(hunk: Hunk) -> Iterator[_ChangedRun]:
    for start, end, added in hunk.runs():
        yield _ChangedRun(hunk, hunk.old_start + start, hunk.old_start + end, added)


def headings_above(text: Text, at: int, depth: int) -> list[bytes]:
    """The last `[section]` line, then the nearest line that is indented less, and so on."""
    data, end = b"\n" + text.data, (text.start_of(at) or 0) + 1
    section = data.rfind(b"\n[", 0, end) + 1
    headings = [data[section : data.find(b"\n", section)]]
    while depth and (found := re.compile(_LAST_LINE_WITHIN % (depth - 1)).match(data, 0, end)):
        headings.append(found[1])
        depth, end = len(found[2]), found.start(1)
    return headings


def _is_repeated(text: Text, line: bytes, within: range) -> bool:
    if within == _ALL_LINES:
        return text.has_twice(line)
    return _count(text, line, within) > 1


def _count(text: Text, line: bytes, within: range) -> int:
    """How often the line is there: 0, 1, or 2 for more."""
    return sum(at in within for at in islice(text.find([line], within.start), 2))
