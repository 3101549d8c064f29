"""Decides which of the commits that disturbed a fix undid it.

Losing a fix's lines is not enough, or every refactor would be a revert: the old code must come
back, or the commit must say that it reverts the fix, or do nothing but take the fix's lines out.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from fork.git.commits import Change, Commit
from fork.history.content.changes import MarkerShares, TrackedChange, is_reversed_in_place
from fork.history.content.file_versions import Lines, Version, telling
from fork.history.content.fix import is_same_kind
from fork.history.decide.moves import find_home
from fork.history.index import messages
from fork.history.index.commits import CommitIndex

_SILENT_SHARE = 0.25  # less than this, undone in passing, is ordinary upkeep
_TRIMMED_SHARE = 0.1  # and so is less than this, cut from the middle of a hunk


@dataclass(frozen=True)
class Undo:
    commit: Commit
    citation: str | None  # set when its message says that it reverts the fix
    hunks: list[TrackedChange]  # with the paths that they had by then
    weight: float  # of what it took out


class _Loss(NamedTuple):
    commit: Commit
    hunk: TrackedChange
    share: float
    is_deliberate: bool
    is_plain: bool = False  # the place reads as it did before the fix


class _FileStep(NamedTuple):
    """One file across one commit."""

    commit: Commit
    before: Version
    after: Version


class RevertFinder:
    """Follows one fix, made of the hunks `whole`, to one tip. `names` include its picks'."""

    def __init__(
        self, survey: CommitIndex, names: messages.CommitNames, whole: list[TrackedChange], tip: str
    ) -> None:
        self._survey = survey
        self._names = names
        self._whole = whole
        self._weight = sum(hunk.weight for hunk in whole)
        self._tip = tip
        self._is_pure: dict[str, bool] = {}

    def undos(self, hunks: list[TrackedChange], landing: str) -> list[Undo]:
        """The commits after `landing` that took some of `hunks` out, oldest first."""
        losses: dict[str, list[_Loss]] = defaultdict(list)
        for path in dict.fromkeys(hunk.path for hunk in hunks):
            for loss in self._follow(path, [h for h in hunks if h.path == path], landing):
                losses[loss.commit.oid].append(loss)
        only_imports = all(hunk.is_import for hunk in self._whole)
        undos: list[Undo] = []
        minor: list[Undo] = []
        for lost in losses.values():
            commit, weight = lost[0].commit, sum(loss.hunk.weight * loss.share for loss in lost)
            if only_imports or self._claim(commit) or not all(loss.hunk.is_import for loss in lost):
                undo = Undo(commit, self._claim(commit), [loss.hunk for loss in lost], weight)
                is_deliberate = any(loss.is_deliberate for loss in lost)
                counts = is_deliberate or weight >= _SILENT_SHARE * self._weight
                counts = counts or self._singles_out(lost)
                (undos if counts else minor).append(undo)
        if sum(undo.weight for undo in minor) >= self._weight / 2:
            undos += minor
        undos = undos or list(self._reverts_after_rewrite(hunks, landing))
        return sorted(undos, key=lambda undo: self._survey.graph.position[undo.commit.oid])

    def _singles_out(self, lost: list[_Loss]) -> bool:
        """Whether a commit takes whole hunks back and spares the rest. A refactor is less tidy."""
        if not any(loss.is_plain and not loss.hunk.is_import for loss in lost):
            return False
        survey, commit = self._survey, lost[0].commit.oid
        changes = survey.changes[commit]
        taken = {loss.hunk.source for loss in lost}
        for hunk in self._whole:
            if hunk.path in changes and hunk.source not in taken:
                was = hunk.read(survey.versions[changes[hunk.path].old])
                homes = {survey.locate(commit, hunk.path), *(loss.hunk.path for loss in lost)}
                if all(hunk.read(survey.version(commit, home)).new < was.new for home in homes):
                    return False
        return True

    def _follow(self, path: str, hunks: list[TrackedChange], start: str) -> Iterator[_Loss]:
        survey = self._survey
        version = survey.version(start, path)
        readings = {hunk: hunk.read(version) for hunk in hunks}
        for commit in survey.steps(path, start, self._tip):
            if not readings:
                return
            step = _FileStep(commit, version, version := survey.version(commit.oid, path))
            if step.after.entry == step.before.entry:
                continue
            heir = path if version.entry else survey.locate(commit.oid, path)
            if heir != path:
                step = step._replace(after=survey.version(commit.oid, heir))
                readings = {replace(hunk, path=heir): was for hunk, was in readings.items()}
            yield from self._cross(readings, step, start)
            if heir != path:
                yield from self._follow(heir, list(readings), commit.oid)
                return

    def _cross(
        self, readings: dict[TrackedChange, MarkerShares], step: _FileStep, start: str
    ) -> Iterator[_Loss]:
        """Update `readings`, dropping the hunks that are lost or go on in another file."""
        is_claimed = bool(self._claim(step.commit))
        for hunk, was in list(readings.items()):
            now = readings[hunk] = hunk.read(step.after)
            if now.new >= was.new and now.old <= was.old and not is_claimed:
                yield from self._follow_place(readings, hunk, step, start)
            elif not is_claimed and (home := self._new_home(hunk, was, now, step)):
                del readings[hunk]
                yield from self._follow(home, [replace(hunk, path=home)], step.commit.oid)
            elif loss := self._loss(hunk, was, now, step) or self._left_behind(
                hunk, was, now, step
            ):
                del readings[hunk]
                yield loss
            else:
                yield from self._follow_place(readings, hunk, step, start)

    def _follow_place(
        self,
        readings: dict[TrackedChange, MarkerShares],
        hunk: TrackedChange,
        step: _FileStep,
        start: str,
    ) -> Iterator[_Loss]:
        """Where the hunk's lines have left no trail, go by the code that was round them."""
        now = readings[hunk]
        if hunk.view != "code" or hunk.is_import or now.fixed or now.unfixed:
            return
        if hunk.has_place_in(step.after) or not hunk.has_place_in(step.before):
            return
        home = find_home(self._survey, hunk, step.commit, step.after, since=start, tip=self._tip)
        if home is None:
            return
        moved, there = replace(hunk, path=home.path), hunk.read(home.version)
        if there.fixed or there.unfixed:  # else it may be a lookalike, so both files are watched
            del readings[hunk]
        if there.unfixed:
            yield _Loss(home.commit, moved, 1, is_deliberate=False, is_plain=True)
        else:
            yield from self._follow(home.path, [moved], home.commit.oid)

    def _loss(
        self, hunk: TrackedChange, was: MarkerShares, now: MarkerShares, step: _FileStep
    ) -> _Loss | None:
        culprit = self._culprit(hunk, step.commit)
        is_whole = now.unfixed and not was.unfixed
        share = 1 if is_whole else hunk.share_reversed(step.before, step.after)
        is_restored = hunk.removes_lines and now.old - was.old >= 0.7
        if share == 0 and not is_restored:
            return None
        framed, still_framed = map(hunk.times_framed_in, (step.before, step.after))
        if 0 < framed <= still_framed and hunk.adds_lines:
            return None  # what went was a copy of it
        if share == 0:  # the same edit was made elsewhere as this one was taken back
            return _Loss(culprit, hunk, 1, is_deliberate=False) if framed > still_framed else None
        # The signs may be blurred: by a copy of the new lines, or by new neighbours.
        is_blurred = now.old - was.old >= 0.7 or now.new <= 0.3 < was.new
        if not is_whole and is_blurred and self._is_reversed(hunk, step):
            is_whole, share = True, 1
        if self._claim(culprit):
            is_all_but = now.new <= 0.3 and share >= 0.6  # the old code, in other words
            return _Loss(culprit, hunk, 1 if is_all_but else share, is_deliberate=True)
        if now.new >= was.new and now.old <= was.old:
            return None
        is_sizeable = (
            is_whole
            or now.new == 0 < was.new
            or share * hunk.weight >= _TRIMMED_SHARE * self._weight
        )
        if is_sizeable and self._only_undoes(culprit, hunk.path):
            return _Loss(culprit, hunk, share, is_deliberate=True)
        is_mostly = hunk.removes_lines and now.old - was.old >= 0.5 and now.new < min(was.new, 0.51)
        if is_whole or is_mostly:
            is_plain = is_whole and (not hunk.adds_lines or self._is_reversed(hunk, step))
            return _Loss(culprit, hunk, share, messages.is_titled_undo(culprit), is_plain)
        is_line_for_line = now.old > was.old and now.new < was.new and hunk.removes_lines
        back = min(now.old - was.old, was.new - now.new, share)
        if is_line_for_line and back * hunk.weight >= _SILENT_SHARE * self._weight:
            return _Loss(culprit, hunk, back, is_deliberate=False)
        return None

    def _is_reversed(self, hunk: TrackedChange, step: _FileStep) -> bool:
        return is_reversed_in_place(hunk, self._whole, step.before, step.after)

    def _left_behind(
        self, hunk: TrackedChange, was: MarkerShares, now: MarkerShares, step: _FileStep
    ) -> _Loss | None:
        """A commit may move the code to another file as it was before the fix."""
        if hunk.view != "code" or not now.new <= 0.3 < was.new or hunk.is_framed_in(step.after):
            return None
        for path, after, change in self._other_files(hunk, step.commit):
            if (
                hunk.stands_unfixed_in(after)
                and not hunk.read(self._survey.versions[change.old]).old
            ):
                culprit = self._culprit(hunk, step.commit)
                return _Loss(
                    culprit, replace(hunk, path=path), 1, is_deliberate=False, is_plain=True
                )
        return None

    def _other_files(
        self, hunk: TrackedChange, commit: Commit
    ) -> Iterator[tuple[str, Version, Change]]:
        for path, change in self._survey.changes[commit.oid].items():
            if change.new and path != hunk.path and is_same_kind(path, hunk.path):
                yield path, self._survey.versions[change.new], change

    def _claim(self, commit: Commit) -> str | None:
        return messages.citation(commit, self._names) if messages.says_undo(commit) else None

    def _culprit(self, hunk: TrackedChange, step: Commit) -> Commit:
        """Behind a merge, the merged commit that took the hunk out, if there is one."""
        if len(step.parents) < 2:
            return step
        survey, worst, culprit = self._survey, 0.01, step
        for commit in survey.touching([hunk.path]):
            is_in, was_in = (
                survey.graph.contains(t, commit.oid) for t in (step.oid, step.parents[0])
            )
            if is_in and not was_in and len(commit.parents) == 1:
                was, now = map(hunk.read, survey.versions.of(survey.changes[commit.oid][hunk.path]))
                if (damage := was.new - now.new + now.old - was.old) >= worst:
                    worst, culprit = damage, commit
        return step if self._claim(step) and not self._claim(culprit) else culprit

    def _only_undoes(self, commit: Commit, path: str) -> bool:
        """Whether all that a commit does to code like `path` is to reverse lines of the fix."""
        if commit.oid not in self._is_pure:
            paths = {path, *(hunk.path for hunk in self._whole)}
            changes, lines = self._survey.changes[commit.oid], Lines()
            if not any(other not in paths and is_same_kind(other, path) for other in changes):
                for ours in paths & changes.keys():
                    lines += telling(self._survey.versions.changed_lines(changes[ours]))
            reversal = {(False, line) for hunk in self._whole for line in hunk.added}
            reversal |= {(True, line) for hunk in self._whole for line in hunk.removed}
            self._is_pure[commit.oid] = bool(lines) and lines.keys() <= reversal
        return self._is_pure[commit.oid]

    def _new_home(
        self, hunk: TrackedChange, was: MarkerShares, now: MarkerShares, step: _FileStep
    ) -> str | None:
        """The other file that a commit moved the hunk's code to."""
        if not (hunk.view == "code" and hunk.adds_lines and now.new <= 0.3 < was.new):
            return None
        if hunk.removes_lines and now.old >= 0.7:
            return None  # the old lines are back here, whatever other files gained
        if not now.unfixed and hunk.is_framed_in(step.after):
            return None  # rewritten where it stood
        for path, after, change in self._other_files(hunk, step.commit):
            if not hunk.may_show_in(after) or (there := hunk.read(after).new) < was.new / 2:
                continue
            # Where the old code is back, a line or two elsewhere may be there by chance.
            is_sure = hunk.is_in_place(after) or not now.unfixed
            if is_sure and there > hunk.read(self._survey.versions[change.old]).new:
                return path
        return None

    def _reverts_after_rewrite(self, hunks: list[TrackedChange], landing: str) -> Iterator[Undo]:
        """A revert of a fix that was rewritten first has none of the fix's lines left to remove."""
        survey = self._survey
        for commit in survey.citing(self._names):
            is_between = survey.graph.contains(commit.oid, landing) and survey.graph.contains(
                self._tip, commit.oid
            )
            if is_between and messages.is_revert_of(commit, self._names):
                changed = survey.changes[commit.oid]
                left = sum(h.weight * h.read(survey.version(commit.oid, h.path)).new for h in hunks)
                is_code = any(is_same_kind(path, hunk.path) for path in changed for hunk in hunks)
                if is_code and left <= 0.3 * (weight := sum(hunk.weight for hunk in hunks)):
                    yield Undo(commit, self._claim(commit), hunks, weight)
                    return
