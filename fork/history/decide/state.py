"""The state of one fix at one commit: how it landed, and what reverted or relanded it since."""

from msgspec import Struct, field
from msgspec.structs import replace

from fork.git.commits import Commit
from fork.history.content.changes import TrackedChange
from fork.history.content.fix import Fix, hunks_of
from fork.history.decide.intact import disturbed_part
from fork.history.decide.picks import Match, Pick, candidates, find_picks
from fork.history.decide.reverts import Revert, RevertFinder
from fork.history.index.commits import CommitIndex
from fork.history.index.messages import CommitNames, citation, mentions_pick, names_of
from fork.history.model import MOST_MARKERS, PARTIAL_PICK_SHARE, History

_FULL_REVERT_SHARE = 0.85  # a revert may leave an import or a helper behind, and still be whole
_ADAPTED_BELOW = 0.5  # a pick with less of a hunk's markers has put it in its own words


class FixState(Struct):
    """A fix's `history` at some commit, and the commits that made it so. `via` decided it."""

    history: History
    via: Commit | None = None
    pick: Pick | None = None
    reverts: list[Revert] = field(default_factory=list)
    relands: list[Pick] = field(default_factory=list)
    weight: int = 0  # of the hunks that were followed

    @property
    def commits(self) -> set[str]:
        picks = [self.pick] if self.pick else []
        commits = [pick.commit for pick in picks + self.relands] + [r.commit for r in self.reverts]
        return {commit.oid for commit in commits}


def fix_state_at(index: CommitIndex, fix: Fix, tip: str) -> FixState:
    """Find where the fix landed in `tip`, as itself or as a pick, and follow it from there."""
    graph = index.graph
    if graph.contains(tip, fix.commit.oid):
        state, part = FixState(History.ANCESTOR), disturbed_part(index, fix, tip)
        # A loss weighs more against a part than against the whole, so no revert here means none.
        if not part or not RevertFinder(index, fix.names, part.hunks, tip).reverts(
            part.hunks, fix.commit.oid
        ):
            return state
        return _follow_reverts(index, fix.hunks, fix.names, fix.commit, tip, state)
    commits = [
        commit
        for commit in candidates(index, fix.changes, fix.names, tip)
        if not graph.contains(fix.commit.oid, commit.oid)
    ]
    best = FixState(History.ABSENT)
    for pick in find_picks(index, fix.hunks, fix.names, commits) if commits and fix.hunks else ():
        if pick.is_whole:
            state = FixState(History.CHERRY_PICKED, pick.commit, pick)
            names = fix.names | names_of([pick.commit])
            return _follow_reverts(index, _as_landed(index, pick), names, pick.commit, tip, state)
        if best.pick is None or pick.share > best.pick.share:
            best = FixState(History.PARTIAL, pick.commit, pick)
    return best if best.pick else _pick_of_tests_only(index, fix, commits)


def _pick_of_tests_only(index: CommitIndex, fix: Fix, commits: list[Commit]) -> FixState:
    """Partial, if a backport took the fix's tests or notes and none of its code; else absent."""
    claimed = [
        commit for commit in commits if mentions_pick(commit) and citation(commit, fix.names)
    ]
    hunks = hunks_of(fix.uncounted, index.versions) if claimed else []
    if hunks and (pick := next(find_picks(index, hunks, fix.names, claimed), None)):
        untaken = [Match(hunk, 0, 0, is_left_out=True) for hunk in fix.hunks]
        return FixState(History.PARTIAL, pick.commit, replace(pick, matches=pick.matches + untaken))
    return FixState(History.ABSENT)


def _as_landed(index: CommitIndex, pick: Pick) -> list[TrackedChange]:
    """The hunks to follow after a pick: the fix's, but the pick's own where it adapted them."""
    hunks = [match.hunk for match in pick.matches]
    changes = index.changes[pick.commit.oid]
    adapted = {
        hunk.path: changes[hunk.path]
        for hunk in hunks
        if hunk.path in changes
        and hunk.read(index.versions[changes[hunk.path].new]).new < _ADAPTED_BELOW
    }
    own = hunks_of(adapted, index.versions)
    return [hunk for hunk in hunks if hunk.path not in adapted] + own


def _follow_reverts(
    index: CommitIndex,
    hunks: list[TrackedChange],
    names: CommitNames,
    landing: Commit,
    tip: str,
    state: FixState,
) -> FixState:
    """Update `state` with the reverts after `landing`, their relands, and the reverts of those."""
    state.weight = sum(hunk.weight for hunk in hunks)
    first = RevertFinder(index, names, hunks, tip).reverts(hunks, landing.oid)
    waiting = [(revert, [landing.oid]) for revert in first]
    lasting = []
    partial_relands: list[Pick] = []
    while waiting:
        revert, landings = waiting.pop(0)
        state.reverts.append(revert)
        names_now = names | names_of([revert.commit])
        reland = _reland(index, revert, landings, names_now, tip)
        if not (reland and reland.is_whole):
            lasting.append(revert)
            partial_relands += [reland] if reland else []
            continue
        state.relands.append(reland)
        names |= names_of([reland.commit])
        again = RevertFinder(index, names, hunks, tip)
        later = again.reverts(_as_landed(index, reland), reland.commit.oid)
        waiting += [(each, [*landings, reland.commit.oid]) for each in later]
    if lasting:
        state.relands += partial_relands
        is_all = not partial_relands and _is_all_undone(index, hunks, lasting)
        state.history = History.REVERTED if is_all else History.PARTIAL
        state.via = max(lasting, key=lambda revert: revert.weight).commit
    elif state.relands:
        state.history, state.via = History.RELANDED, state.relands[-1].commit
    return state


def _is_all_undone(index: CommitIndex, hunks: list[TrackedChange], reverts: list[Revert]) -> bool:
    """Whether the reverts took out all that was left of the fix. Hunks that upstream had rewritten
    by then do not make a revert partial."""
    last = reverts[-1].commit.oid
    undone = sum(revert.weight for revert in reverts)
    left = 0.0
    for hunk in hunks:
        version = index.version(last, index.locate(last, hunk.path))
        if hunk.read(version).old < MOST_MARKERS or (hunk.adds_lines and hunk.copies_in(version)):
            left += hunk.weight * hunk.read(version).new
    return undone >= _FULL_REVERT_SHARE * (undone + left)


def _reland(
    index: CommitIndex, revert: Revert, landings: list[str], names: CommitNames, tip: str
) -> Pick | None:
    """The commit that restores what a revert took out. Failing that, one that cites the fix and
    restores a part which `tip` still has.

    The fix was lost after each of `landings`, so nothing that they hold restores it. Behind a merge
    the commit that is blamed may be older than they are.
    """
    paths = {hunk.path for hunk in revert.hunks}
    paths |= {index.locate(tip, path) for path in paths}
    later = [
        commit
        for commit in candidates(index, paths, names, tip)
        if commit != revert.commit
        and index.graph.contains(commit.oid, revert.commit.oid)
        and not any(index.graph.contains(landing, commit.oid) for landing in landings)
    ]
    part = None
    for pick in find_picks(index, revert.hunks, names, later):
        if pick.is_whole:
            return pick
        if pick.citation and pick.gained >= PARTIAL_PICK_SHARE:
            part = pick
    back = [match.hunk for match in part.matches if match.gained >= MOST_MARKERS] if part else []
    return part if any(h.read(index.version(tip, h.path)).fixed for h in back) else None
