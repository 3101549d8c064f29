"""Finds the commit that makes a fix's change under another id: a pick, or a reland."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from posixpath import basename
from typing import NamedTuple

from fork.git.commits import Change, Commit, CommitChanges
from fork.history.content.changes import TrackedChange
from fork.history.content.file_versions import Version, Versions, tokens_by_line
from fork.history.content.fix import is_same_kind
from fork.history.index.commits import CommitIndex
from fork.history.index.messages import CommitNames, citation

_ENOUGH_IF_CITED = 0.81  # four lines of five are too few
_ENOUGH_UNCITED = 0.9
_BOUND = re.compile(rb"\d+|[<>=!]=")  # another number or comparison is no rewording


class Match(NamedTuple):
    """How one hunk fares in one commit."""

    hunk: TrackedChange  # with the path that it has there
    share: float  # of the hunk, afterwards; adapted lines count in part
    gained: float  # of the hunk, word for word, by this commit
    is_left_out: bool  # the code that it changes is still there, unchanged


@dataclass(frozen=True)
class Pick:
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
    survey: CommitIndex, paths: Iterable[str], names: CommitNames, tip: str
) -> list[Commit]:
    """Commits in `tip` that cite the fix or touch its files, wherever `tip` keeps those."""
    wanted = set(paths)
    for path in list(wanted):
        if (others := survey.namesakes(path) - wanted) and survey.entry(tip, path) is None:
            wanted |= others
    found = {commit.oid for commit in survey.touching(wanted) + survey.citing(names)}
    return survey.graph.in_order(
        oid for oid in found if oid in survey.changes and survey.graph.contains(tip, oid)
    )


def find_picks(
    survey: CommitIndex, hunks: list[TrackedChange], names: CommitNames, commits: Iterable[Commit]
) -> Iterator[Pick]:
    """Those of `commits` that bring all of the hunks, or a part that is no coincidence."""
    for commit in commits:
        cited = citation(commit, names)
        changes = survey.changes[commit.oid]
        placed = _place(survey, hunks, names, commit, is_cited=bool(cited))
        touched = {
            hunk: _match(hunk, *survey.versions.of(changes[hunk.path]), is_cited=bool(cited))
            for hunk in placed
            if hunk.path in changes
            and _moves_towards(hunk, changes[hunk.path], survey.versions, cited)
        }
        if not any(match.share for match in touched.values()):
            continue
        matches = [touched.get(hunk) or _as_it_stands(survey, hunk, commit) for hunk in placed]
        pick = Pick(commit, cited, matches)
        if pick.is_whole or (pick.gained and cited) or pick.gained >= 0.3:
            yield pick


def _moves_towards(
    hunk: TrackedChange, change: Change, versions: Versions, cited: str | None
) -> bool:
    before, after = versions.of(change)
    was, now = hunk.read(before), hunk.read(after)
    if cited and not was.fixed:
        return True
    if not (now.new > was.new or now.old < was.old):
        return False
    # Signs also come and go with their neighbours, so the hunk's own lines must have moved.
    return not (hunk.adds_lines or hunk.removes_lines) or hunk.share_reversed(after, before) > 0


def _as_it_stands(survey: CommitIndex, hunk: TrackedChange, commit: Commit) -> Match:
    version = survey.version(commit.oid, hunk.path)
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
    if removes:
        share = min(share, 1 - now.old / 2)
    is_untouched = now.old >= 0.7 or (share == 0 and _has_its_place(hunk, before, after))
    is_left_out = share <= 0.3 and is_untouched and not (hunk.is_import and not adds)
    return Match(hunk, share, max(0, min(share, now.new - was.new)), is_left_out)


def _has_its_place(hunk: TrackedChange, before: Version, after: Version) -> bool:
    """The branch words the code differently, but has a place for the hunk and put nothing there."""
    if hunk.view != "code" or hunk.is_import or not hunk.adds_lines:
        return False
    marks = [line for line in hunk.landmarks if after.code.counts[line] == 1]
    if not marks or (hunk.removes_lines and not hunk.is_framed_in(after)):
        return False
    return all(after.code.around(line) in before.code for line in marks)


def _is_elsewhere(hunk: TrackedChange, after: Version, old: float, is_cited: bool) -> bool:
    """The new lines are in the file, but not as the fix: the code that it changes still stands."""
    if not is_cited:
        return not hunk.is_in_place(after) or (old >= 0.7 and not hunk.is_import)
    if old < 0.7 or hunk.is_import:
        return False
    in_a_twin = all(snippet in hunk.seen_in(after) for snippet in hunk.neighbours)
    return hunk.removes_lines or in_a_twin or len(hunk.new) <= 2


def _deleted(hunk: TrackedChange, before: Version, after: Version) -> float:
    """1 if the lines went without a replacement: a rewrite of them is not their deletion."""
    gone = tokens_by_line(hunk.source).values()
    fresh = _own_tokens(hunk, before, after)
    return float(not any(len(was & now) > 0.6 * len(was) for was in gone for now in fresh))


def _adapted(hunk: TrackedChange, before: Version, after: Version) -> float:
    """How many of the missing lines the commit has in other words; each counts in part."""
    if hunk.view != "code":
        return 0
    tokens = tokens_by_line(hunk.source)
    own = frozenset().union(*_own_tokens(hunk, before, after))
    old = frozenset().union(*(tokens[line] for line in hunk.removed))
    total = 0.0
    for sign in hunk.new:
        if sign.line is None or sign.shows_in(after.code):
            continue
        if after.code.counts[sign.line] > before.code.counts[sign.line]:
            total += 1  # a common line, whose neighbours differ on this branch
            continue
        novel = tokens[sign.line] - old or tokens[sign.line]
        found = len(novel & own) / max(1, len(novel))
        has_its_bounds = all(token in own for token in novel if _BOUND.fullmatch(token))
        total += found if found > 0.5 and has_its_bounds else 0
    return total


def _own_tokens(hunk: TrackedChange, before: Version, after: Version) -> list[frozenset[bytes]]:
    """Of each line that the commit adds and the hunk does not."""
    gained = (after.code.counts - before.code.counts).keys() - hunk.added
    return [after.tokens[line] for line in gained]


def _place(
    survey: CommitIndex,
    hunks: list[TrackedChange],
    names: CommitNames,
    commit: Commit,
    *,
    is_cited: bool,
) -> list[TrackedChange]:
    """The hunks, each with the path under which `commit` has its code."""
    changes = survey.changes[commit.oid]
    paths = {hunk.path for hunk in hunks}
    moved = {}
    for path in paths - changes.keys():
        others = [
            other
            for other in sorted(changes.keys() - paths)
            if (is_cited and is_same_kind(other, path))
            or (
                basename(other) == basename(path)
                and (is_cited or not _coexist(survey, names, path, other))
            )
        ]
        if not others:
            continue
        in_file = [hunk for hunk in hunks if hunk.path == path]
        here = survey.version(commit.oid, path)
        if here.entry and any(hunk.read(here).old > 0.5 for hunk in in_file):
            continue  # the file is here with its old code, so a change elsewhere is not the fix
        gain, best = max((_gain(in_file, changes, o, survey.versions), o) for o in others[:60])
        if gain > 0:
            moved[path] = best
    return [replace(hunk, path=moved[hunk.path]) if hunk.path in moved else hunk for hunk in hunks]


def _coexist(survey: CommitIndex, names: CommitNames, *paths: str) -> bool:
    """Two files that stood side by side at the fix are not one file under two names."""
    return any(all(survey.entry(commit, path) for path in paths) for commit in names.ids)


def _gain(
    hunks: list[TrackedChange], changes: CommitChanges, path: str, versions: Versions
) -> float:
    before, after = (versions[entry] for entry in changes[path])
    return sum(hunk.weight * (hunk.read(after).new - hunk.read(before).new) for hunk in hunks)
