"""Answers one question: looks for each of its commits, and sums them up in one finding."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from fork.errors import GET_CONTENTS_HINT
from fork.git.commits import Commit, CommitChanges
from fork.history.content.fix import Fix, files_that_count
from fork.history.decide import evidence
from fork.history.decide.state import FixState, fix_state_at
from fork.history.index.commits import CommitIndex
from fork.history.index.messages import names_of
from fork.history.index.tags import TagsByDate
from fork.history.model import Edit, Finding, History
from fork.history.refs.resolve import Resolved

# For a patch with several commits: the first of these that any of them has is the answer.
_PRECEDENCE = (
    History.REVERTED,
    History.PARTIAL,
    History.ABSENT,
    History.RELANDED,
    History.CHERRY_PICKED,
    History.ANCESTOR,
)


def commits_to_find(resolved: Resolved) -> list[Commit]:
    """The commits to look for. An open pull request counts as one, since it may yet be squashed."""
    if resolved.is_open and resolved.base:
        return [resolved.commits[-1]._replace(parents=[resolved.base])]
    return list(resolved.commits)


class FixCheck:
    """The commits of one question. `net_changes` has each open pull request's whole change."""

    def __init__(
        self,
        index: CommitIndex,
        resolved: Sequence[Resolved],
        carried: Mapping[str, Edit] | None,
        net_changes: Mapping[str, CommitChanges],
    ) -> None:
        self._index = index
        self._resolved = resolved
        self._accounted_for: set[str] = set()
        fixes = {}
        for found in resolved:
            pull = found.ref.value if found.ref.kind == "pull" else None
            for commit in commits_to_find(found):
                changes = (net_changes if found.is_open else index.changes)[commit.oid]
                parts = found.commits if found.is_open else self._with_merged(commit)
                counted = files_that_count(changes, carried)
                fix = Fix(commit, names_of(parts, pull), counted, index.versions, carried)
                if not carried:
                    fix.uncounted = {path: changes[path] for path in changes if path not in counted}
                fixes[commit.oid] = fix
        self.fixes = list(fixes.values())
        for fix in self.fixes:
            later = (o for o in self.fixes if index.graph.contains(o.commit.oid, fix.commit.oid))
            fix.later_changes = [other.changes for other in later if other is not fix]

    def finding(self, target: str, *, is_guess: bool) -> Finding:
        """The answer at `target`. `is_guess`: blobs were missing when the refs were resolved."""
        index = self._index
        commits = tuple(commit.oid for found in self._resolved for commit in found.commits)
        is_ancestor = all(index.graph.contains(target, fix.commit.oid) for fix in self.fixes)
        misses = index.versions.misses
        states = self._states(target)
        self._accounted_for.update(*(state.commits for state in states.values()))
        fix, state = min(states.items(), key=lambda pair: _PRECEDENCE.index(pair[1].history))
        history, summary = state.history, evidence.headline(fix, state)
        landed = sum(other.history.landed for other in states.values())
        if 0 < landed < len(states):
            history = History.PARTIAL
            summary = f"only {landed} of its {len(states)} commits landed: {summary}"
        lines = [f"{found.ref.text}: {found.how}" for found in self._resolved if found.how]
        lacks_blobs = is_guess or index.versions.misses > misses
        if doubt := self._why_unknown(history, is_ancestor, target, lacks_blobs):
            known = None if index.repository.is_shallow and not is_ancestor else is_ancestor
            return Finding(History.UNKNOWN, (*doubt, *lines), known, fix.commit.oid, commits)
        for each in states.items():
            lines += evidence.details(index.graph, *each, target)
        via = state.via.oid if state.via else None
        return Finding(history, (summary, *lines), is_ancestor, fix.commit.oid, commits, via)

    def with_details(self, finding: Finding, target: str, tags_by_date: TagsByDate) -> Finding:
        """The finding with the first tag that has the fix, and the commits that follow it up."""
        index = self._index
        known = self._accounted_for.union(finding.commits)
        notices = [
            text for fix in self.fixes for text in evidence.follow_ups(index, fix, target, known)
        ]
        finding = replace(finding, notices=tuple(notices))
        if finding.history == History.UNKNOWN:
            return finding
        misses = index.versions.misses
        first_tag = self._first_tag(tags_by_date, target, finding.history)
        if index.versions.misses > misses:
            return finding
        headline, *rest = finding.evidence
        if finding.history == History.ABSENT:
            line = f" of {tags_by_date.track}" if tags_by_date.track else ""
            headline += f"; first in {first_tag}" if first_tag else f", nor in any other{line}"
        elif first_tag:
            rest.append(f"first in {first_tag}")
        return replace(finding, first_tag=first_tag, evidence=(headline, *rest))

    def _first_tag(self, tags_by_date: TagsByDate, target: str, at_target: History) -> str | None:
        undone: dict[str, float] = {}  # tags that lack some of it, and how much of it they show
        for name, oid in tags_by_date.that_may_have(
            self.fixes, None if at_target.landed else target
        ):
            if oid == target and at_target.landed:
                return name
            tags_by_date.prepare(oid)
            # Only a tag that shows more of the fix than those before it can have restored it.
            earlier = [n for tip, n in undone.items() if self._index.graph.contains(oid, tip)]
            if earlier and self._shown_at(oid) <= earlier[-1]:
                continue
            histories = {at_target}
            if oid != target:
                histories = {state.history for state in self._states(oid).values()}
            if all(history.landed for history in histories):
                return name
            if histories <= {History.REVERTED, History.PARTIAL}:
                undone[oid] = self._shown_at(oid)
        return None

    def _shown_at(self, tip: str) -> float:
        """How many of the fixes' new lines `tip` shows: far cheaper than their state there."""
        index = self._index
        return sum(
            hunk.weight * hunk.read(index.version(tip, index.locate(tip, hunk.path))).new
            for fix in self.fixes
            for hunk in fix.hunks
        )

    def _states(self, tip: str) -> dict[Fix, FixState]:
        states = {fix: fix_state_at(self._index, fix, tip) for fix in self.fixes}
        # A commit whose every line the patch's later commits rewrote has nothing left to land.
        return {
            fix: state
            for fix, state in states.items()
            if state.history.landed or not fix.later_changes or fix.hunks
        }

    def _why_unknown(
        self, history: History, is_ancestor: bool, target: str, lacks_blobs: bool
    ) -> list[str]:
        """Why the answer cannot be trusted, and the way out; empty if it can."""
        if lacks_blobs:
            return [
                "the file contents that would confirm it are missing",
                GET_CONTENTS_HINT,
            ]
        is_at_shallow_edge = any(
            not fix.commit.parents and fix.commit.oid != target for fix in self.fixes
        )
        is_sure = not is_at_shallow_edge and (is_ancestor or history.landed)
        if self._index.repository.is_shallow and not is_sure:
            return ["the clone is too shallow to say", "run `git fetch --unshallow --tags` in it"]
        return []

    def _with_merged(self, commit: Commit) -> list[Commit]:
        """A merge commit goes by the names of the commits that it merged, too."""
        if len(commit.parents) < 2:
            return [commit]
        return self._index.graph.between(commit.parents[0], commit.oid)
