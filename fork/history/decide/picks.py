"""Finds the commit that makes a fix's change under another id: a pick, or a reland."""

import re
from collections.abc import Iterable, Iterator
from posixpath import basename
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from fork.git.commits import Change, Commit, CommitChanges
from fork.history.content.changes import TrackedChange
from fork.history.content.file_versions import Version, Versions, tokens_by_line
from fork.history.content.fix import is_same_kind
from fork.history.index.commits import CommitIndex
from fork.history.index.messages import CommitNames, citation
from fork.history.model import MOST_MARKERS, PARTIAL_PICK_SHARE

# The share of a fix that makes a pick whole. One that cites the fix may adapt more of it.
_ENOUGH_IF_CITED = 0.81  # four lines of five are too few
_ENOUGH_UNCITED = 0.9
_LEFT_OUT_SHARE = 0.3  # so little of a hunk may be there by chance
_ADAPTED_TOKENS = 0.5  # a line counts as adapted if a commit adds over half of its new tokens
_REWRITTEN_TOKENS = 0.6  # a removed line lives on in an added one that has more of its tokens
_STILL_UNFIXED = 0.5  # with over half of a hunk's old markers, a file still has the code to fix
_MOST_OTHER_FILES = 60  # each is two blobs to read, so a sweeping commit is cut short
_BOUND = re.compile(rb"\d+|[<>=!]=")  # another number or comparison is no rewording


class Match(NamedTuple):
    """How much of one hunk a candidate commit has."""

    hunk: TrackedChange  # with the path that it has there
    share: float  # how much of the hunk is there afterwards; adapted lines count in part
    gained: float  # how much of it this very commit brought, word for word
    is_left_out: bool  # the code that it changes is still there, unchanged


class Pick(Struct, frozen=True):
    """A commit that makes all or part of a fix's change, and how its message cites the fix."""

    commit: Commit
    citation: str | None
    matches: list[Match]

    @property
    def share(self) -> float:
        return self._mean(match.share for match in self.matches)

    @property
    def gained(self) -> float:
        return self._mean(match.gained for match in self.matches)

    @property
    def left_out(self) -> list[TrackedChange]:
        return [match.hunk for match in self.matches if match.is_left_out]

    @property
    def is_whole(self) -> bool:
        enough = _ENOUGH_IF_CITED if self.citation else _ENOUGH_UNCITED
        return self.share >= enough and not self.left_out

    def _mean(self, values: Iterable[float]) -> float:
        weights = [match.hunk.weight for match in self.matches]
        return sum(v * w for v, w in zip(values, weights, strict=True)) / sum(weights)


def candidates(
    index: CommitIndex, paths: Iterable[str], names: CommitNames, tip: str
) -> list[Commit]:
    """Commits in `tip` that cite the fix or touch its files, wherever `tip` keeps those."""
    wanted = set(paths)
    for path in list(wanted):
        if (others := index.same_basename(path) - wanted) and index.entry(tip, path) is None:
            wanted |= others
    found = {commit.oid for commit in index.touching(wanted) + index.citing(names)}
    return index.graph.in_order(
        oid for oid in found if oid in index.changes and index.graph.contains(tip, oid)
    )


def find_picks(
    index: CommitIndex, hunks: list[TrackedChange], names: CommitNames, commits: Iterable[Commit]
) -> Iterator[Pick]:
    """Those of `commits` that bring all of the hunks, or too much of them to be a coincidence."""
    for commit in commits:
        cited = citation(commit, names)
        changes = index.changes[commit.oid]
        placed = _with_paths_in(index, hunks, names, commit, is_cited=bool(cited))
        touched = {
            hunk: _match(hunk, *index.versions.of(changes[hunk.path]), is_cited=bool(cited))
            for hunk in placed
            if hunk.path in changes
            and _moves_towards(hunk, changes[hunk.path], index.versions, cited)
        }
        if not any(match.share for match in touched.values()):
            continue
        matches = [touched.get(hunk) or _match_untouched(index, hunk, commit) for hunk in placed]
        pick = Pick(commit, cited, matches)
        if pick.is_whole or (pick.gained and cited) or pick.gained >= PARTIAL_PICK_SHARE:
            yield pick


def _moves_towards(
    hunk: TrackedChange, change: Change, versions: Versions, cited: str | None
) -> bool:
    """Whether a change brings its file closer to having the hunk, or cites a fix that it lacked."""
    before, after = versions.of(change)
    was, now = hunk.read(before), hunk.read(after)
    if cited and not was.fixed:
        return True
    if not (now.new > was.new or now.old < was.old):
        return False
    # Markers also come and go with their neighbours, so the hunk's own lines must have moved.
    return not (hunk.adds_lines or hunk.removes_lines) or hunk.share_reversed(after, before) > 0


def _match_untouched(index: CommitIndex, hunk: TrackedChange, commit: Commit) -> Match:
    """The match for a hunk that the commit does nothing for: it may have been there already."""
    version = index.version(commit.oid, hunk.path)
    return _match(hunk, version, version, is_cited=False)


def _match(hunk: TrackedChange, before: Version, after: Version, *, is_cited: bool) -> Match:
    was, now = hunk.read(before), hunk.read(after)
    adds, removes = hunk.adds_lines, hunk.removes_lines
    share = now.new
    if is_cited and adds and share < 1:
        share += _adapted(hunk, before, after) / len(hunk.new)
    elif is_cited and removes and not adds and now.old < was.old:
        share = max(share, (was.old - now.old) / was.old * _deleted(hunk, before, after))
    if _is_elsewhere(hunk, after, now.old, is_cited):
        share = 0
    if removes:  # old lines that stay cost up to half of the hunk
        share = min(share, 1 - now.old / 2)
    is_untouched = now.old >= MOST_MARKERS or (share == 0 and _is_skipped(hunk, before, after))
    is_left_out = share <= _LEFT_OUT_SHARE and is_untouched and not (hunk.is_import and not adds)
    return Match(hunk, share, max(0, min(share, now.new - was.new)), is_left_out)


def _is_skipped(hunk: TrackedChange, before: Version, after: Version) -> bool:
    """Whether the commit skips a hunk that it could have applied: the lines round the hunk are on
    its branch, and it put nothing beside them."""
    if hunk.view != "code" or hunk.is_import or not hunk.adds_lines:
        return False
    anchors = [line for line in hunk.telling_adjacent_lines if after.code.counts[line] == 1]
    if not anchors or (hunk.removes_lines and not hunk.has_adjacent_lines_in(after)):
        return False
    return all(after.code.around(line) in before.code for line in anchors)


def _is_elsewhere(hunk: TrackedChange, after: Version, old: float, is_cited: bool) -> bool:
    """Whether the hunk's new lines are in the file only in some other place than the fix's. `old`
    is the share of its old markers that are still there."""
    if not is_cited:
        return not hunk.is_in_place(after) or (old >= MOST_MARKERS and not hunk.is_import)
    if old < MOST_MARKERS or hunk.is_import:
        return False
    is_in_a_copy = all(snippet in hunk.view_of(after) for snippet in hunk.edges)
    return hunk.removes_lines or is_in_a_copy or hunk.is_tiny


def _deleted(hunk: TrackedChange, before: Version, after: Version) -> float:
    """1 if the hunk's lines went without a replacement, and 0 if they were only rewritten."""
    gone = tokens_by_line(hunk.source).values()
    fresh = _own_tokens(hunk, before, after)
    return float(
        not any(len(was & now) > _REWRITTEN_TOKENS * len(was) for was in gone for now in fresh)
    )


def _adapted(hunk: TrackedChange, before: Version, after: Version) -> float:
    """How many of the hunk's missing lines the commit has in other words; each counts in part."""
    if hunk.view != "code":
        return 0
    tokens = tokens_by_line(hunk.source)
    own = frozenset().union(*_own_tokens(hunk, before, after))
    old = frozenset().union(*(tokens[line] for line in hunk.removed))
    total = 0.0
    for marker in hunk.new:
        if marker.line is None or marker.shows_in(after.code):
            continue
        if after.code.counts[marker.line] > before.code.counts[marker.line]:
            total += 1  # a common line, whose neighbours differ on this branch
            continue
        novel = tokens[marker.line] - old or tokens[marker.line]
        found = len(novel & own) / max(1, len(novel))
        has_its_bounds = all(token in own for token in novel if _BOUND.fullmatch(token))
        total += found if found > _ADAPTED_TOKENS and has_its_bounds else 0
    return total


def _own_tokens(hunk: TrackedChange, before: Version, after: Version) -> list[frozenset[bytes]]:
    """The tokens of each line that the commit adds and the hunk does not."""
    gained = (after.code.counts - before.code.counts).keys() - hunk.added
    return [after.tokens[line] for line in gained]


def _with_paths_in(
    index: CommitIndex,
    hunks: list[TrackedChange],
    names: CommitNames,
    commit: Commit,
    *,
    is_cited: bool,
) -> list[TrackedChange]:
    """The hunks, each with the path under which `commit` has its code."""
    changes = index.changes[commit.oid]
    paths = {hunk.path for hunk in hunks}
    moved = {}
    for path in paths - changes.keys():
        others = [
            other
            for other in sorted(changes.keys() - paths)
            if (is_cited and is_same_kind(other, path))
            or (
                basename(other) == basename(path)
                and (is_cited or not _coexist(index, names, path, other))
            )
        ]
        if not others:
            continue
        in_file = [hunk for hunk in hunks if hunk.path == path]
        here = index.version(commit.oid, path)
        if here.entry and any(hunk.read(here).old > _STILL_UNFIXED for hunk in in_file):
            continue  # the file is here with its old code, so a change elsewhere is not the fix
        gain, best = max(
            (_gain(in_file, changes, o, index.versions), o) for o in others[:_MOST_OTHER_FILES]
        )
        if gain > 0:
            moved[path] = best
    return [replace(hunk, path=moved[hunk.path]) if hunk.path in moved else hunk for hunk in hunks]


def _coexist(index: CommitIndex, names: CommitNames, *paths: str) -> bool:
    """Whether the files all existed at the fix, and so are not one file under two names."""
    return any(all(index.entry(commit, path) for path in paths) for commit in names.ids)


def _gain(
    hunks: list[TrackedChange], changes: CommitChanges, path: str, versions: Versions
) -> float:
    """How many of the hunks' new lines a commit adds to the file `path`."""
    before, after = (versions[entry] for entry in changes[path])
    return sum(hunk.weight * (hunk.read(after).new - hunk.read(before).new) for hunk in hunks)
