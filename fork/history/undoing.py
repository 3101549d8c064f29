"""Follows a fix's hunks from the commit that landed them to a release, and finds what undid them.

Losing a fix's lines is not enough, or every refactor would be a revert: the old code must come
back, or the commit must say that it reverts the fix, or do nothing but take the fix's lines out.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from fork.git.commits import Commit
from fork.git.files import TreeEntry
from fork.history.fix import is_same_kind
from fork.history.hunks import Hunk, Reading
from fork.history.messages import Names, citation, says_undo
from fork.history.survey import Survey
from fork.history.versions import Version, is_telling

_SILENT_SHARE = 0.25  # less than this, undone without a word, is ordinary upkeep


@dataclass(frozen=True)
class Undo:
    commit: Commit
    citation: str | None  # set when its message says that it reverts the fix
    hunks: list[Hunk]  # with the paths that they had by then
    weight: float  # of what it took out


class _Loss(NamedTuple):
    commit: Commit
    hunk: Hunk
    share: float
    is_deliberate: bool


class Follower:
    """Follows one fix to one tip. `names` are those of the fix and of its picks."""

    def __init__(self, survey: Survey, names: Names, whole: list[Hunk], tip: str) -> None:
        self._survey = survey
        self._names = names
        self._whole = whole
        self._tip = tip

    def undos(self, hunks: list[Hunk], landing: str) -> list[Undo]:
        """The commits after `landing` that took some of `hunks` out, oldest first."""
        position = self._survey.graph.position
        losses = sorted(self._follow_all(hunks, landing), key=lambda x: position[x.commit.oid])
        total = sum(hunk.weight for hunk in self._whole)
        only_imports = all(hunk.is_import for hunk in self._whole)
        undos: list[Undo] = []
        minor: list[Undo] = []
        for commit, group in groupby(losses, key=lambda loss: loss.commit):
            lost = list(group)
            weight = sum(loss.hunk.weight * loss.share for loss in lost)
            undo = Undo(commit, self._revert_claim(commit), [x.hunk for x in lost], weight)
            if not only_imports and all(loss.hunk.is_import for loss in lost):
                continue
            counts = any(loss.is_deliberate for loss in lost) or weight >= _SILENT_SHARE * total
            (undos if counts else minor).append(undo)
        if sum(undo.weight for undo in minor) >= total / 2:
            undos = sorted(undos + minor, key=lambda undo: position[undo.commit.oid])
        return undos

    def _follow_all(self, hunks: list[Hunk], start: str) -> Iterator[_Loss]:
        by_path = defaultdict(list)
        for hunk in hunks:
            by_path[hunk.path].append(hunk)
        for path, in_file in by_path.items():
            yield from self._follow(path, in_file, start)

    def _follow(self, path: str, hunks: list[Hunk], start: str) -> Iterator[_Loss]:
        versions = self._survey.versions
        entry = self._survey.entry(start, path)
        readings = {hunk: hunk.read(versions[entry]) for hunk in hunks}
        for step in self._steps(path, start):
            before, entry = entry, self._survey.entry(step.oid, path)
            if entry == before or not readings:
                continue
            if before and not entry and (heir := self._survey.locate(step.oid, path)) != path:
                yield from self._follow_rename(readings, step, heir)
                return
            for hunk, was in list(readings.items()):
                now = readings[hunk] = hunk.read(versions[entry])
                if now.new >= was.new and now.old <= was.old:
                    continue
                if home := self._new_home(hunk, was, now, step, versions[entry]):
                    del readings[hunk]
                    yield from self._follow(home, [replace(hunk, path=home)], step.oid)
                elif loss := self._loss(hunk, was, now, step, before):
                    del readings[hunk]
                    yield loss

    def _follow_rename(
        self, readings: dict[Hunk, Reading], step: Commit, heir: str
    ) -> Iterator[_Loss]:
        renamed = self._survey.versions[self._survey.entry(step.oid, heir)]
        kept = []
        for hunk, was in readings.items():
            moved = replace(hunk, path=heir)
            if not was.unfixed and moved.read(renamed).unfixed:
                yield _Loss(step, moved, 1, is_deliberate=len(step.parents) > 1)
            else:
                kept.append(moved)
        yield from self._follow(heir, kept, step.oid)

    def _steps(self, path: str, start: str) -> list[Commit]:
        """The commits that may change `path` along one route from `start` to the tip."""
        graph = self._survey.graph
        touching = self._survey.touching([path])
        steps = set()
        for first, last in graph.route(start, self._tip):
            steps.add(first)
            steps.update(
                commit.oid
                for commit in touching
                if graph.contains(commit.oid, first) and graph.is_first_parent(last, commit.oid)
            )
        return self._survey.in_order(steps - {start})

    def _loss(
        self, hunk: Hunk, was: Reading, now: Reading, step: Commit, before: TreeEntry | None
    ) -> _Loss | None:
        culprit = self._culprit(hunk, step)
        share = max(was.new - now.new, now.old - was.old)
        lines_return = now.old > was.old and any(sign.line is not None for sign in hunk.old)
        if not (now.new < was.new or lines_return):
            return None
        if self._revert_claim(culprit) or self._only_undoes(culprit):
            return _Loss(culprit, hunk, share, is_deliberate=True)
        if now.unfixed and not was.unfixed:
            # A merge that drops a hunk by itself is a mistake or a decision, and never upkeep.
            return _Loss(culprit, hunk, 1, is_deliberate=False)
        if lines_return and now.old - was.old >= 0.5 and now.new <= 0.5 and now.new < was.new:
            return _Loss(culprit, hunk, share, is_deliberate=False)
        return None

    def _revert_claim(self, commit: Commit) -> str | None:
        return citation(commit, self._names) if says_undo(commit) else None

    def _culprit(self, hunk: Hunk, step: Commit) -> Commit:
        """Behind a merge, the merged commit that took the hunk out, if there is one."""
        if len(step.parents) < 2:
            return step
        graph, versions = self._survey.graph, self._survey.versions
        worst, culprit = 0.0, step
        for commit in self._survey.touching([hunk.path]):
            merged = graph.contains(step.oid, commit.oid) and not graph.contains(
                step.parents[0], commit.oid
            )
            if merged and len(commit.parents) == 1:
                was, now = (
                    hunk.read(versions[e]) for e in self._survey.changes[commit.oid][hunk.path]
                )
                if (damage := was.new - now.new + now.old - was.old) >= max(worst, 0.01):
                    worst, culprit = damage, commit
        if self._revert_claim(step) and not self._revert_claim(culprit):
            return step
        return culprit

    def _only_undoes(self, commit: Commit) -> bool:
        """Whether all that a commit does to code of this kind is to reverse lines of the fix."""
        added = {line for hunk in self._whole for line in hunk.added}
        removed = {line for hunk in self._whole for line in hunk.removed}
        paths = {hunk.path for hunk in self._whole}
        changes = self._survey.changes[commit.oid]
        if any(path not in paths and is_same_kind(path, min(paths)) for path in changes):
            return False
        reversed_lines = 0
        for path in paths & changes.keys():
            before, after = (self._survey.versions[e].code.distinct for e in changes[path])
            if any(map(is_telling, (before - after - added) | (after - before - removed))):
                return False
            reversed_lines += len(before ^ after)
        return reversed_lines > 0

    def _new_home(
        self, hunk: Hunk, was: Reading, now: Reading, step: Commit, version: Version
    ) -> str | None:
        """The other file that a commit moved the hunk's code to."""
        is_gone = not any(snippet in hunk.seen_in(version) for snippet in hunk.neighbours)
        has_lines = hunk.view == "code" and any(sign.line for sign in hunk.new)
        if not (has_lines and is_gone and now.new <= 0.3 < was.new):
            return None
        if now.old >= 0.7 and any(sign.line is not None for sign in hunk.old):
            return None  # the old lines are back here, whatever other files gained
        if self._revert_claim(step):
            return None
        versions = self._survey.versions
        for path, (old, new) in self._survey.changes[step.oid].items():
            if new and path != hunk.path and is_same_kind(path, hunk.path):
                there = hunk.read(versions[new]).new
                if there >= was.new / 2 and there > hunk.read(versions[old]).new:
                    return path
        return None
