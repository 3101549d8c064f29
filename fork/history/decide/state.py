"""How one fix stands at one commit: landed, undone, restored, or never there."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from fork.git.commits import Commit
from fork.history.content.changes import TrackedChange
from fork.history.content.file_versions import LineSpan, differences
from fork.history.content.fix import Fix, hunks_of
from fork.history.decide.picks import Match, Pick, candidates, find_picks
from fork.history.decide.reverts import RevertFinder, Undo
from fork.history.index.commits import CommitIndex
from fork.history.index.messages import CommitNames, citation, names_of, says_pick, says_undo
from fork.history.model import History

_AS_GOOD_AS_ALL = 0.85


def disturbed_part(survey: CommitIndex, fix: Fix, tip: str) -> Fix | None:
    """The part of a fix, an ancestor of `tip`, that needs following hunk by hunk."""
    paths = {path for path in fix.changes if not _is_file_intact(survey, fix, path, tip)}
    # Added and deleted files stay together, since a pair of them may be a rename.
    changes = {path: c for path, c in fix.changes.items() if path in paths or None in c}
    return replace(fix, changes=changes) if paths else None


def expect_versions(survey: CommitIndex, fix: Fix, tip: str) -> None:
    """Ask ahead for what `disturbed_part` will read."""
    if survey.graph.contains(tip, fix.commit.oid):
        for path, change in fix.changes.items():
            steps = survey.steps(path, fix.commit.oid, tip)
            if later := [
                c.new for step in steps if (c := survey.changes.get(step.oid, {}).get(path))
            ]:
                survey.versions.expect([*change, *reversed(later)])


def _is_file_intact(survey: CommitIndex, fix: Fix, path: str, tip: str) -> bool:
    change = fix.changes[path]
    steps = survey.steps(path, fix.commit.oid, tip)
    later = dict.fromkeys(survey.entry(step.oid, path) for step in steps)
    later.pop(change.new, None)
    if not later:
        return True
    if not change.new or not change.old or any(map(says_undo, steps)):
        return False
    old, new = survey.versions.of(change)
    fixed = _framed(new.data)
    marks = {mark: fixed.count(mark) for mark in _marks(old.data, new.data)}
    for entry in reversed(later):
        if not (marks and entry and entry.mode == change.new.mode):
            return False
        data = _framed(survey.versions[entry].data)
        if any(data.count(mark) != count for mark, count in marks.items()):
            return False
    return True


def _marks(old: bytes, new: bytes) -> Iterator[bytes]:
    """Texts that must go on occurring as often as they do right after the fix."""
    for before, after in differences(old, new):
        yield _with_neighbours(after)
        if removed := old[before.start : before.end].strip():
            yield max(removed.split(b"\n"), key=len).strip()


def _with_neighbours(span: LineSpan) -> bytes:
    """Out to the nearest line on each side that is not blank, or to the frame."""
    data, start, end = span
    while start and not data[start : span.start].strip():
        start = data.rfind(b"\n", 0, start - 1) + 1
    while end < len(data) and not data[span.end : end].strip():
        end = data.find(b"\n", end) + 1 or len(data)
    return b"\n" + data[start:end] + (b"" if data[span.end : end].strip() else b"\0")


def _framed(data: bytes) -> bytes:
    return b"\n" + data + b"\0"


@dataclass
class FixState:
    history: History
    via: Commit | None = None
    pick: Pick | None = None
    undos: list[Undo] = field(default_factory=list)
    relands: list[Pick] = field(default_factory=list)
    weight: int = 0  # of the hunks that were followed

    @property
    def commits(self) -> set[str]:
        picks = [self.pick] if self.pick else []
        return {step.commit.oid for step in [*picks, *self.relands]} | {
            u.commit.oid for u in self.undos
        }


def fix_state_at(survey: CommitIndex, fix: Fix, tip: str) -> FixState:
    graph = survey.graph
    if graph.contains(tip, fix.commit.oid):
        part = disturbed_part(survey, fix, tip)
        # Against a smaller whole any loss only weighs more, so a clean result here is final.
        if not part or not RevertFinder(survey, fix.names, part.hunks, tip).undos(
            part.hunks, fix.commit.oid
        ):
            return FixState(History.ANCESTOR)
        return _follow(survey, fix.hunks, fix.names, fix.commit, tip, FixState(History.ANCESTOR))
    commits = [
        commit
        for commit in candidates(survey, fix.changes, fix.names, tip)
        if not graph.contains(fix.commit.oid, commit.oid)
    ]
    best = FixState(History.ABSENT)
    for pick in find_picks(survey, fix.hunks, fix.names, commits) if commits and fix.hunks else ():
        if pick.is_whole:
            found = FixState(History.CHERRY_PICKED, pick.commit, pick)
            names = fix.names | names_of([pick.commit])
            return _follow(survey, _as_landed(survey, pick), names, pick.commit, tip, found)
        if best.pick is None or pick.share > best.pick.share:
            best = FixState(History.PARTIAL, pick.commit, pick)
    return best if best.pick else _pick_of_the_rest(survey, fix, commits)


def _pick_of_the_rest(survey: CommitIndex, fix: Fix, commits: list[Commit]) -> FixState:
    """A backport may take a commit's tests and none of its code."""
    claimed = [commit for commit in commits if says_pick(commit) and citation(commit, fix.names)]
    hunks = hunks_of(fix.aside, survey.versions) if claimed else []
    if hunks and (pick := next(find_picks(survey, hunks, fix.names, claimed), None)):
        untaken = [Match(hunk, 0, 0, is_left_out=True) for hunk in fix.hunks]
        return FixState(History.PARTIAL, pick.commit, replace(pick, matches=pick.matches + untaken))
    return FixState(History.ABSENT)


def _as_landed(survey: CommitIndex, pick: Pick) -> list[TrackedChange]:
    """The hunks to follow after a pick: where it adapted the fix, its own."""
    hunks = [match.hunk for match in pick.matches]
    changes = survey.changes[pick.commit.oid]
    adapted = {
        hunk.path: changes[hunk.path]
        for hunk in hunks
        if hunk.path in changes and hunk.read(survey.versions[changes[hunk.path].new]).new < 0.5
    }
    own = hunks_of(adapted, survey.versions)
    return [hunk for hunk in hunks if hunk.path not in adapted] + own


def _follow(
    survey: CommitIndex,
    hunks: list[TrackedChange],
    names: CommitNames,
    landing: Commit,
    tip: str,
    found: FixState,
) -> FixState:
    found.weight = sum(hunk.weight for hunk in hunks)
    waiting = RevertFinder(survey, names, hunks, tip).undos(hunks, landing.oid)
    lasting = []
    in_part: list[Pick] = []
    while waiting:
        undo = waiting.pop(0)
        found.undos.append(undo)
        names_now = names | names_of([undo.commit])
        reland = _reland(survey, undo, names_now, tip)
        if not (reland and reland.is_whole):
            lasting.append(undo)
            in_part += [reland] if reland else []
            continue
        found.relands.append(reland)
        names |= names_of([reland.commit])
        again = RevertFinder(survey, names, hunks, tip)
        waiting += again.undos(_as_landed(survey, reland), reland.commit.oid)
    if lasting:
        found.relands += in_part
        is_all = not in_part and _is_all_undone(survey, hunks, lasting)
        found.history = History.REVERTED if is_all else History.PARTIAL
        found.via = max(lasting, key=lambda undo: undo.weight).commit
    elif found.relands:
        found.history, found.via = History.RELANDED, found.relands[-1].commit
    return found


def _is_all_undone(survey: CommitIndex, hunks: list[TrackedChange], undos: list[Undo]) -> bool:
    """Hunks that upstream had rewritten by then do not make a revert partial."""
    last = undos[-1].commit.oid
    undone = sum(undo.weight for undo in undos)
    left = 0.0
    for hunk in hunks:
        version = survey.version(last, survey.locate(last, hunk.path))
        if hunk.read(version).old < 0.7 or (hunk.adds_lines and hunk.times_framed_in(version)):
            left += hunk.weight * hunk.read(version).new
    return undone >= _AS_GOOD_AS_ALL * (undone + left)


def _reland(survey: CommitIndex, undo: Undo, names: CommitNames, tip: str) -> Pick | None:
    """The commit that restores what was undone, or else one that restores a good part for good."""
    paths = {hunk.path for hunk in undo.hunks}
    paths |= {survey.locate(tip, path) for path in paths}
    later = [
        commit
        for commit in candidates(survey, paths, names, tip)
        if commit != undo.commit and survey.graph.contains(commit.oid, undo.commit.oid)
    ]
    part = None
    for pick in find_picks(survey, undo.hunks, names, later):
        if pick.is_whole:
            return pick
        if pick.citation and pick.gained >= 0.3:
            part = pick
    back = [match.hunk for match in part.matches if match.gained >= 0.7] if part else []
    return part if any(h.read(survey.version(tip, h.path)).fixed for h in back) else None
