"""Finds the commits that undo, repair or complete a patch's fix, and those that do so to them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from fork.git.commits import Commit
from fork.history.audit.edits import EditReader
from fork.history.audit.holdings import Holdings
from fork.history.audit.limits import FAR, FOCUSED_LINES, VAST_LINES, most_lines
from fork.history.audit.model import AuditKind, Remedy
from fork.history.audit.trail import Trail
from fork.history.content.fix import Fix, rank
from fork.history.decide.state import FixState, fix_state_at
from fork.history.index import messages
from fork.history.index.commits import CommitIndex
from fork.history.model import History, short

_DAY = 24 * 3600
_States = Mapping[str, FixState]  # by the tip of each line


class FollowUp(NamedTuple):
    """A commit that the fork may lack."""

    kind: AuditKind
    commit: Commit
    why: str
    remedy: Remedy = "add"
    files: Collection[str] = ()  # those of the commit that it follows up
    depth: int = 1  # 2 if that is a follow-up itself, and so on
    undoes_the_patch: bool = False  # in whole or in part


class FollowUpFinder:
    """`lines` has each line's name by its tip, the pin's own line first."""

    def __init__(
        self, index: CommitIndex, edits: EditReader, holdings: Holdings, lines: Mapping[str, str]
    ) -> None:
        self._index, self._edits, self._holdings, self._lines = index, edits, holdings, lines
        self.trail = Trail(index, edits, lines)

    def find(
        self, fixes: Sequence[Fix], others: Sequence[FollowUp], dismissed: Collection[str]
    ) -> list[FollowUp]:
        """`others` are known by other means, and judged like the rest. What follows up a commit in
        `dismissed` is not looked for."""
        holdings, found = self._holdings, list[FollowUp]()
        known, seen = list(fixes), {oid for fix in fixes for oid in fix.names.ids}
        waiting = [lead for fix in fixes for lead in self._leads(fix, self._states(fix), seen)]
        waiting += others
        while waiting:
            lead = waiting.pop(0)
            if lead.commit.oid in seen:
                continue
            seen.add(lead.commit.oid)
            fix = holdings.as_fix(lead.commit)
            if lead.remedy == "add" and self._edits.lines(fix.changes).total() > VAST_LINES:
                why = f"{lead.why}; it is too large to follow further"
                found += [] if holdings.names(fix) else [lead._replace(why=why)]
                continue
            if lead.remedy != "update" and any(holdings.is_copy(fix, each) for each in known):
                continue
            known.append(fix)
            states = self._states(fix)
            if lead.undoes_the_patch and holdings.pin_has(fix):
                why = f"{lead.why}, and the patch puts back what it took out"
                found.append(lead._replace(kind=AuditKind.REVERTED, why=why, remedy="drop"))
            elif lead.remedy == "add" and (reverts := self._taken_back(fix, states)):
                seen.update(commit.oid for commit in reverts)
                for commit in reverts:  # which wrote the fix's lines again
                    waiting += self._by_content(commit, fix, lead.depth)
            else:
                is_patched = lead.remedy != "update" and holdings.series_has(fix)
                found += [] if is_patched or holdings.pin_has(fix) else [lead]
                if lead.remedy != "drop" and lead.commit.oid not in dismissed:
                    waiting += self._leads(fix, states, seen, lead)
        return sorted(found, key=lambda each: self._index.graph.position[each.commit.oid])

    def _states(self, fix: Fix) -> _States:
        self.trail.files_read.update(fix.changes)
        return {tip: fix_state_at(self._index, fix, tip) for tip in self._lines}

    def _leads(
        self, fix: Fix, states: _States, seen: set[str], found_as: FollowUp | None = None
    ) -> list[FollowUp]:
        """All that may follow up one commit: the patch's own, or one that was `found_as` a
        follow-up. Adds its picks, and the reverts that were made good, to `seen`."""
        graph, depth = self._index.graph, found_as.depth if found_as else 0
        is_broad = False
        if found_as and not self._is_focused(found_as.commit):
            # Most of it is about something else, and so are the commits that repair it.
            changes = {p: c for p, c in fix.changes.items() if p in found_as.files} or fix.changes
            is_broad, fix = len(changes) < len(fix.changes), replace(fix, changes=changes)
        names, leads, landings = fix.names, list[FollowUp](), dict[str, Commit]()
        for tip, state in states.items():
            undoing = list(self._undoing(fix, state, tip, is_carried=not depth))
            leads += (
                lead._replace(undoes_the_patch=not depth and lead.remedy != "update")
                for lead in undoing
            )
            seen |= state.commits - {lead.commit.oid for lead in undoing}
            picks = [pick.commit for pick in (state.pick, *state.relands) if pick]
            names |= messages.names_of(picks)
            landings |= {c.oid: c for c in (fix.commit, *picks) if graph.contains(tip, c.oid)}
        leads += self._by_message(fix, names, needs_its_files=is_broad or depth >= FAR)
        for landing in landings.values():
            leads += self._by_content(landing, fix, depth)
        # Of a commit and its picks the first is kept, and that on the pin's line fits best.
        own = next(iter(self._lines), "")
        leads = [lead._replace(depth=depth + 1) for lead in leads]
        return sorted(leads, key=lambda lead: not graph.contains(own, lead.commit.oid))

    def _undoing(self, fix: Fix, state: FixState, tip: str, is_carried: bool) -> Iterator[FollowUp]:
        name, where, graph = short(fix.commit.oid), self._lines[tip], self._index.graph
        if is_carried and state.history is History.RELANDED:
            reland = self._holdings.as_fix(state.relands[-1].commit)
            if self._edits.lines(reland.changes) - self._edits.lines(fix.changes):
                why = f"restores {name} on {where} after a revert, with changes"
                yield FollowUp(AuditKind.FOLLOWUP, reland.commit, why, "update")
        is_whole = state.history is History.REVERTED
        restored = [reland.commit.oid for reland in state.relands if reland.is_whole]
        for revert in () if state.history.landed else state.reverts:
            commit, files = revert.commit, {hunk.path for hunk in revert.hunks}
            if any(graph.contains(reland, commit.oid) for reland in restored):
                continue
            only_undoes = self._only_undoes(commit, fix)
            if is_carried and is_whole and only_undoes:
                yield FollowUp(AuditKind.REVERTED, commit, f"undoes {name} on {where}", "drop")
            elif is_carried and (is_whole or only_undoes or revert.citation):
                why = f"{'replaces' if is_whole else 'partly undoes'} {name} on {where}"
                yield FollowUp(AuditKind.REVERTED, commit, why, files=files)
            elif is_carried or self._is_focused(commit):
                yield FollowUp(AuditKind.FOLLOWUP, commit, f"replaces lines of {name}", files=files)

    def _is_focused(self, commit: Commit) -> bool:
        return self._edits.size(self._holdings.concerning(commit), FOCUSED_LINES) <= FOCUSED_LINES

    def _only_undoes(self, commit: Commit, fix: Fix) -> bool:
        """Whether a commit brings no code of its own in the fix's place."""
        if messages.is_revert_of(commit, fix.names):
            return True
        changes = self._index.changes[commit.oid]
        lines = self._edits.lines({path: changes[path] for path in fix.changes if path in changes})
        ours = self._edits.lines(fix.changes)
        return all((False, line) in ours for is_added, line in lines if is_added)

    def _taken_back(self, fix: Fix, states: _States) -> list[Commit]:
        """The reverts, if upstream thought better of a follow-up on every line that had it."""
        had = [state for state in states.values() if state.history is not History.ABSENT]
        reverts = [revert.commit for state in had for revert in state.reverts]
        is_gone = all(state.history is History.REVERTED for state in had)
        return reverts if is_gone and all(self._only_undoes(c, fix) for c in reverts) else []

    def _by_content(self, landing: Commit, fix: Fix, depth: int) -> Iterator[FollowUp]:
        changes = self._index.changes[landing.oid]
        ours = {path: changes[path] for path in fix.changes if path in changes}
        touches = self.trail.touches(landing, ours or self._holdings.concerning(landing))
        for commit, path, distance in touches:
            days = (commit.time - landing.time) / _DAY
            most = most_lines(commit.subject, distance, days, depth)
            code = self._holdings.concerning(commit, rank(path))
            if most and 0 < self._edits.size(code, most) <= most:
                what = "lines beside those" if distance else "the lines"
                why = f"changes {what} of {short(fix.commit.oid)} in {path}"
                yield FollowUp(AuditKind.FOLLOWUP, commit, why, files={path, *fix.changes})

    def _by_message(
        self, fix: Fix, names: messages.CommitNames, *, needs_its_files: bool
    ) -> Iterator[FollowUp]:
        graph, worst = self._index.graph, min(map(rank, fix.changes), default=0)
        names = names._replace(titles=frozenset())  # which its picks have too
        citing = [
            commit
            for commit in self._index.citing(names)
            if any(graph.contains(tip, commit.oid) for tip in self._lines)
            and commit.time >= fix.commit.author_time
            and not graph.contains(fix.commit.oid, commit.oid)
            and messages.follow_up_citation(commit, names)
        ]
        for speaker in citing:
            merged = graph.merged_by(speaker)  # a merge speaks for its commits
            if names.ids.intersection(each.oid for each in merged):
                continue
            for commit in [each for each in merged if len(each.parents) == 1] or [speaker]:
                code = self._holdings.concerning(commit, worst)
                self.trail.files_read.update(code)
                is_near = not needs_its_files or code.keys() & fix.changes.keys()
                if (
                    is_near
                    and self._edits.size(code, 0)
                    and not self._edits.only_renames(commit, code)
                ):
                    why = f"says that it follows up {short(fix.commit.oid)}"
                    yield FollowUp(AuditKind.FOLLOWUP, commit, why, files=set(fix.changes))
