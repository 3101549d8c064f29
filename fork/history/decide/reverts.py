"""Finds the commits that reverted a fix, whether or not they say so.

Each hunk is followed commit by commit, through renames and moves, until it is lost. Losing its
lines is not enough, or every refactor would be a revert: the old code must come back, or the commit
must say that it reverts the fix, or do nothing but take the fix's lines out.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from fork.git.commits import Change, Commit
from fork.history.content.changes import MarkerShares, TrackedChange
from fork.history.content.file_versions import SignedLines, Version, telling
from fork.history.content.fix import is_same_kind
from fork.history.content.reversal import is_reversed_in_place
from fork.history.decide.moves import find_destination
from fork.history.index import messages
from fork.history.index.commits import CommitIndex
from fork.history.model import FEW_MARKERS, MOST_MARKERS

# How much of the whole fix makes a revert, when no message says so. Less is ordinary upkeep.
_SILENT_SHARE = 0.25  # by one commit, among its other changes
_TRIMMED_SHARE = 0.1  # by one commit that does nothing else, from the middle of a hunk
_PIECEMEAL_SHARE = 0.5  # by several commits together
# Shares of one hunk.
_REWORDED_REVERT = 0.6  # a declared revert of this much is whole: the rest is reworded old code
_MOSTLY_OLD = 0.5  # a hunk is mostly reverted when half of its old side is back,
_MOSTLY_NOT_NEW = 0.51  # and no more than half of its new side is left
_MOVED_SHARE = 0.5  # of what the old file had; a move may rework the rest
_LEAST_DAMAGE = 0.01  # above 0, so that a commit which leaves a hunk alone is never blamed


class Revert(Struct, frozen=True):
    """A commit that took out all or part of a fix."""

    commit: Commit
    citation: str | None  # set when its message says that it reverts the fix
    hunks: list[TrackedChange]  # with the paths that they had by then
    weight: float  # of what it took out


class _Loss(NamedTuple):
    """One hunk, or a part of it, that a commit took out. Enough of these make a `Revert`."""

    commit: Commit
    hunk: TrackedChange
    share: float  # of the hunk
    is_deliberate: bool  # the commit says that it reverts, or does nothing else
    is_clean: bool = False  # the place reads as it did before the fix


class _FileStep(NamedTuple):
    """One file across one commit."""

    commit: Commit
    before: Version
    after: Version


class RevertFinder:
    """Follows one fix up to `tip`. `names` are the fix's, and those of its picks and relands."""

    def __init__(
        self,
        index: CommitIndex,
        names: messages.CommitNames,
        all_hunks: list[TrackedChange],
        tip: str,
    ) -> None:
        self._index = index
        self._names = names
        self._all_hunks = all_hunks
        self._weight = sum(hunk.weight for hunk in all_hunks)
        self._tip = tip
        self._only_reverts_cache: dict[str, bool] = {}

    def reverts(self, hunks: list[TrackedChange], landing: str) -> list[Revert]:
        """The commits after `landing` that took some of `hunks` out, oldest first."""
        losses: dict[str, list[_Loss]] = defaultdict(list)
        for path in dict.fromkeys(hunk.path for hunk in hunks):
            for loss in self._follow(path, [h for h in hunks if h.path == path], landing):
                losses[loss.commit.oid].append(loss)
        only_imports = all(hunk.is_import for hunk in self._all_hunks)
        reverts: list[Revert] = []
        minor: list[Revert] = []
        for lost in losses.values():
            commit, weight = lost[0].commit, sum(loss.hunk.weight * loss.share for loss in lost)
            cited = self._revert_citation(commit)
            if only_imports or cited or not all(loss.hunk.is_import for loss in lost):
                revert = Revert(commit, cited, [loss.hunk for loss in lost], weight)
                is_deliberate = any(loss.is_deliberate for loss in lost)
                counts = is_deliberate or weight >= _SILENT_SHARE * self._weight
                counts = counts or self._singles_out(lost)
                (reverts if counts else minor).append(revert)
        if sum(revert.weight for revert in minor) >= _PIECEMEAL_SHARE * self._weight:
            reverts += minor
        reverts = reverts or list(self._reverts_after_rewrite(hunks, landing))
        return sorted(reverts, key=lambda revert: self._index.graph.position[revert.commit.oid])

    def _singles_out(self, lost: list[_Loss]) -> bool:
        """Whether a commit cleanly reverses some hunks and spares the rest, as no refactor does."""
        if not any(loss.is_clean and not loss.hunk.is_import for loss in lost):
            return False
        index, commit = self._index, lost[0].commit.oid
        changes = index.changes[commit]
        taken = {loss.hunk.source for loss in lost}
        for hunk in self._all_hunks:
            if hunk.path in changes and hunk.source not in taken:
                was = hunk.read(index.versions[changes[hunk.path].old])
                paths = {index.locate(commit, hunk.path), *(loss.hunk.path for loss in lost)}
                if all(hunk.read(index.version(commit, path)).new < was.new for path in paths):
                    return False
        return True

    def _follow(self, path: str, hunks: list[TrackedChange], start: str) -> Iterator[_Loss]:
        """The losses of hunks that are in the file `path` at the commit `start`."""
        index = self._index
        version = index.version(start, path)
        shares = {hunk: hunk.read(version) for hunk in hunks}
        for commit in index.file_log(path, start, self._tip):
            if not shares:
                return
            step = _FileStep(commit, version, version := index.version(commit.oid, path))
            if step.after.entry == step.before.entry:
                continue
            new_path = path if version.entry else index.locate(commit.oid, path)
            if new_path != path:
                step = step._replace(after=index.version(commit.oid, new_path))
                shares = {replace(hunk, path=new_path): was for hunk, was in shares.items()}
            yield from self._losses_at(shares, step, start)
            if new_path != path:
                yield from self._follow(new_path, list(shares), commit.oid)
                return

    def _losses_at(
        self, shares: dict[TrackedChange, MarkerShares], step: _FileStep, start: str
    ) -> Iterator[_Loss]:
        """The losses at one commit. Updates `shares`, dropping the hunks that are lost or moved."""
        is_declared = bool(self._revert_citation(step.commit))
        for hunk, was in list(shares.items()):
            now = shares[hunk] = hunk.read(step.after)
            if now.is_no_worse_than(was) and not is_declared:
                yield from self._follow_context(shares, hunk, step, start)
            elif not is_declared and (path := self._moved_to(hunk, was, now, step)):
                del shares[hunk]
                yield from self._follow(path, [replace(hunk, path=path)], step.commit.oid)
            elif loss := (
                self._loss(hunk, was, now, step) or self._lost_in_move(hunk, was, now, step)
            ):
                del shares[hunk]
                yield loss
            else:
                yield from self._follow_context(shares, hunk, step, start)

    def _follow_context(
        self,
        shares: dict[TrackedChange, MarkerShares],
        hunk: TrackedChange,
        step: _FileStep,
        start: str,
    ) -> Iterator[_Loss]:
        """If the code round a hunk left the file without the hunk's lines, follow that code."""
        now = shares[hunk]
        if hunk.view != "code" or hunk.is_import or now.fixed or now.unfixed:
            return
        if hunk.has_context_in(step.after) or not hunk.has_context_in(step.before):
            return
        destination = find_destination(
            self._index, hunk, step.commit, step.after, since=start, tip=self._tip
        )
        if destination is None:
            return
        moved, there = replace(hunk, path=destination.path), hunk.read(destination.version)
        if there.fixed or there.unfixed:  # else it may only be similar code, so follow both files
            del shares[hunk]
        if there.unfixed:
            yield _Loss(destination.commit, moved, 1, is_deliberate=False, is_clean=True)
        else:
            yield from self._follow(destination.path, [moved], destination.commit.oid)

    def _loss(
        self, hunk: TrackedChange, was: MarkerShares, now: MarkerShares, step: _FileStep
    ) -> _Loss | None:
        """What a commit takes out of a hunk within its file; None for a mere rewrite."""
        blamed = self._blame(hunk, step.commit)
        is_whole = now.unfixed and not was.unfixed
        share = 1 if is_whole else hunk.share_reversed(step.before, step.after)
        is_restored = hunk.removes_lines and now.regained_old_side(was)
        if share == 0 and not is_restored:
            return None
        copies, copies_left = map(hunk.copies_in, (step.before, step.after))
        if 0 < copies <= copies_left and hunk.adds_lines:
            return None  # what went was a copy of it
        if share == 0:  # the same edit was made elsewhere as this one was taken back
            return _Loss(blamed, hunk, 1, is_deliberate=False) if copies > copies_left else None
        # A copy of the new lines, or new neighbours, can blur the markers: then read the diff.
        is_blurred = now.regained_old_side(was) or now.lost_new_side(was)
        if not is_whole and is_blurred and self._is_reversed(hunk, step):
            is_whole, share = True, 1
        if self._revert_citation(blamed):
            is_reworded = now.new <= FEW_MARKERS and share >= _REWORDED_REVERT
            return _Loss(blamed, hunk, 1 if is_reworded else share, is_deliberate=True)
        if now.is_no_worse_than(was):
            return None
        is_sizeable = (
            is_whole
            or now.new == 0 < was.new
            or share * hunk.weight >= _TRIMMED_SHARE * self._weight
        )
        if is_sizeable and self._only_reverts(blamed, hunk.path):
            return _Loss(blamed, hunk, share, is_deliberate=True)
        is_old_back = hunk.removes_lines and now.old - was.old >= _MOSTLY_OLD
        is_mostly = is_old_back and now.new < min(was.new, _MOSTLY_NOT_NEW)
        if is_whole or is_mostly:
            is_clean = is_whole and (not hunk.adds_lines or self._is_reversed(hunk, step))
            return _Loss(blamed, hunk, share, messages.has_revert_title(blamed), is_clean)
        is_line_for_line = now.old > was.old and now.new < was.new and hunk.removes_lines
        back = min(now.old - was.old, was.new - now.new, share)
        if is_line_for_line and back * hunk.weight >= _SILENT_SHARE * self._weight:
            return _Loss(blamed, hunk, back, is_deliberate=False)
        return None

    def _is_reversed(self, hunk: TrackedChange, step: _FileStep) -> bool:
        return is_reversed_in_place(hunk, self._all_hunks, step.before, step.after)

    def _lost_in_move(
        self, hunk: TrackedChange, was: MarkerShares, now: MarkerShares, step: _FileStep
    ) -> _Loss | None:
        """The loss, if a commit moves the code to another file as it was before the fix."""
        if (
            hunk.view != "code"
            or not now.lost_new_side(was)
            or hunk.has_adjacent_lines_in(step.after)
        ):
            return None
        for path, after, change in self._other_files(hunk, step.commit):
            if hunk.is_unfixed_in(after) and not hunk.read(self._index.versions[change.old]).old:
                blamed = self._blame(hunk, step.commit)
                return _Loss(
                    blamed, replace(hunk, path=path), 1, is_deliberate=False, is_clean=True
                )
        return None

    def _other_files(
        self, hunk: TrackedChange, commit: Commit
    ) -> Iterator[tuple[str, Version, Change]]:
        """The commit's other files of the hunk's kind: path, new version, and change."""
        for path, change in self._index.changes[commit.oid].items():
            if change.new and path != hunk.path and is_same_kind(path, hunk.path):
                yield path, self._index.versions[change.new], change

    def _revert_citation(self, commit: Commit) -> str | None:
        """How a commit cites the fix, if its message also speaks of reverting."""
        return messages.citation(commit, self._names) if messages.mentions_revert(commit) else None

    def _blame(self, hunk: TrackedChange, step: Commit) -> Commit:
        """The commit to name for a loss: behind a merge, the merged one that did most of it."""
        if len(step.parents) < 2:
            return step
        index, worst, blamed = self._index, _LEAST_DAMAGE, step
        for commit in index.touching([hunk.path]):
            is_in, was_in = (
                index.graph.contains(t, commit.oid) for t in (step.oid, step.parents[0])
            )
            if is_in and not was_in and len(commit.parents) == 1:
                was, now = map(hunk.read, index.versions.of(index.changes[commit.oid][hunk.path]))
                if (damage := was.new - now.new + now.old - was.old) >= worst:
                    worst, blamed = damage, commit
        return step if self._revert_citation(step) and not self._revert_citation(blamed) else blamed

    def _only_reverts(self, commit: Commit, path: str) -> bool:
        """Whether all that a commit does to code like `path` is to reverse lines of the fix."""
        if commit.oid not in self._only_reverts_cache:
            paths = {path, *(hunk.path for hunk in self._all_hunks)}
            changes, lines = self._index.changes[commit.oid], SignedLines()
            if not any(other not in paths and is_same_kind(other, path) for other in changes):
                for ours in paths & changes.keys():
                    lines += telling(self._index.versions.changed_lines(changes[ours]))
            reversal = {(False, line) for hunk in self._all_hunks for line in hunk.added}
            reversal |= {(True, line) for hunk in self._all_hunks for line in hunk.removed}
            self._only_reverts_cache[commit.oid] = bool(lines) and lines.keys() <= reversal
        return self._only_reverts_cache[commit.oid]

    def _moved_to(
        self, hunk: TrackedChange, was: MarkerShares, now: MarkerShares, step: _FileStep
    ) -> str | None:
        """The other file that a commit moved the hunk's code to."""
        if not (hunk.view == "code" and hunk.adds_lines and now.lost_new_side(was)):
            return None
        if hunk.removes_lines and now.old >= MOST_MARKERS:
            return None  # the old lines are back here, whatever other files gained
        if not now.unfixed and hunk.has_adjacent_lines_in(step.after):
            return None  # rewritten where it stood
        needed = _MOVED_SHARE * was.new
        for path, after, change in self._other_files(hunk, step.commit):
            if hunk.most_shown_in(after) < needed or (there := hunk.read(after).new) < needed:
                continue
            # Where the old code is back, a line or two elsewhere may be there by chance.
            is_sure = hunk.is_in_place(after) or not now.unfixed
            if is_sure and there > hunk.read(self._index.versions[change.old]).new:
                return path
        return None

    def _reverts_after_rewrite(self, hunks: list[TrackedChange], landing: str) -> Iterator[Revert]:
        """A declared revert of a fix that had been rewritten, so that no hunk was left to lose."""
        index = self._index
        for commit in index.citing(self._names):
            is_later = index.graph.contains(commit.oid, landing)
            is_between = is_later and index.graph.contains(self._tip, commit.oid)
            if is_between and messages.is_revert_of(commit, self._names):
                changed = index.changes[commit.oid]
                left = sum(h.weight * h.read(index.version(commit.oid, h.path)).new for h in hunks)
                is_code = any(is_same_kind(path, hunk.path) for path in changed for hunk in hunks)
                if is_code and left <= FEW_MARKERS * (weight := sum(h.weight for h in hunks)):
                    yield Revert(commit, self._revert_citation(commit), hunks, weight)
                    return
