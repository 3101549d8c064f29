"""One question, taken from its resolved refs to a finding."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fork.git.commits import Commit, CommitChanges
from fork.history import evidence
from fork.history.fix import Fix, files_that_count
from fork.history.followups import follow_ups
from fork.history.messages import names_of
from fork.history.model import Edit, Finding, History
from fork.history.releases import TagsByDate
from fork.history.resolve import Resolved
from fork.history.standing import FixState, fix_state_at
from fork.history.survey import CommitIndex

# Among a patch's commits, the first of these that any of them has decides.
_PRECEDENCE = (
    History.REVERTED,
    History.PARTIAL,
    History.ABSENT,
    History.RELANDED,
    History.CHERRY_PICKED,
    History.ANCESTOR,
)


def subjects(resolved: Resolved) -> list[Commit]:
    """The commits to judge. An open pull request counts as one, since it may yet be squashed."""
    if resolved.is_open and resolved.base:
        return [resolved.commits[-1]._replace(parents=[resolved.base])]
    return list(resolved.commits)


class FixCheck:
    def __init__(
        self,
        survey: CommitIndex,
        resolved: Sequence[Resolved],
        carried: Mapping[str, Edit] | None,
        net_changes: Mapping[str, CommitChanges],
    ) -> None:
        self._survey = survey
        self._resolved = resolved
        self._accounted_for: set[str] = set()
        fixes = {}
        for found in resolved:
            pull = found.ref.value if found.ref.kind == "pull" else None
            for commit in subjects(found):
                changes = (net_changes if found.is_open else survey.changes)[commit.oid]
                parts = found.commits if found.is_open else self._with_merged(commit)
                counted = files_that_count(changes, carried)
                fix = Fix(commit, names_of(parts, pull), counted, survey.versions, carried)
                if not carried:
                    fix.aside = {path: changes[path] for path in changes if path not in counted}
                fixes[commit.oid] = fix
        self.fixes = list(fixes.values())
        for fix in self.fixes:
            later = (o for o in self.fixes if survey.graph.contains(o.commit.oid, fix.commit.oid))
            fix.sequels = [other.changes for other in later if other is not fix]

    def finding(self, target: str, *, is_guess: bool) -> Finding:
        """`is_guess`: the refs were resolved without the contents that would confirm them."""
        survey = self._survey
        commits = tuple(commit.oid for found in self._resolved for commit in found.commits)
        is_ancestor = all(survey.graph.contains(target, fix.commit.oid) for fix in self.fixes)
        misses = survey.versions.misses
        standings = self._standings(target)
        self._accounted_for.update(*(standing.commits for standing in standings.values()))
        fix, standing = min(standings.items(), key=lambda pair: _PRECEDENCE.index(pair[1].history))
        history, headline = standing.history, evidence.headline(fix, standing)
        landed = sum(other.history.landed for other in standings.values())
        if 0 < landed < len(standings):
            history = History.PARTIAL
            headline = f"only {landed} of its {len(standings)} commits landed: {headline}"
        lines = [f"{found.ref.text}: {found.how}" for found in self._resolved if found.how]
        is_blind = is_guess or survey.versions.misses > misses
        if doubt := self._doubt(history, is_ancestor, target, is_blind):
            known = None if survey.repository.is_shallow and not is_ancestor else is_ancestor
            return Finding(History.UNKNOWN, (*doubt, *lines), known, fix.commit.oid, commits)
        for each in standings.items():
            lines += evidence.details(survey.graph, *each, target)
        via = standing.via.oid if standing.via else None
        return Finding(history, (headline, *lines), is_ancestor, fix.commit.oid, commits, via)

    def completed(self, finding: Finding, target: str, releases: TagsByDate) -> Finding:
        """With the first tag that has the fix, and the commits that follow it up."""
        survey = self._survey
        known = self._accounted_for.union(finding.commits)
        notices = [text for fix in self.fixes for text in follow_ups(survey, fix, target, known)]
        finding = replace(finding, notices=tuple(notices))
        if finding.history == History.UNKNOWN:
            return finding
        misses = survey.versions.misses
        first_tag = self._first_tag(releases, target, finding.history)
        if survey.versions.misses > misses:
            return finding
        headline, *rest = finding.evidence
        if finding.history == History.ABSENT:
            headline += f"; first in {first_tag}" if first_tag else ", nor in any other"
        elif first_tag:
            rest.append(f"first in {first_tag}")
        return replace(finding, first_tag=first_tag, evidence=(headline, *rest))

    def _first_tag(self, releases: TagsByDate, target: str, at_target: History) -> str | None:
        undone: dict[str, float] = {}  # tags that lack some of it, and how much of it they show
        for name, oid in releases.that_may_have(self.fixes):
            if oid == target and at_target.landed:
                return name
            releases.prepare(oid)
            # Only a tag that shows more of the fix than those before it can have restored it.
            earlier = [n for tip, n in undone.items() if self._survey.graph.contains(oid, tip)]
            if earlier and self._shown_at(oid) <= earlier[-1]:
                continue
            states = {at_target}
            if oid != target:
                states = {standing.history for standing in self._standings(oid).values()}
            if all(state.landed for state in states):
                return name
            if states <= {History.REVERTED, History.PARTIAL}:
                undone[oid] = self._shown_at(oid)
        return None

    def _shown_at(self, tip: str) -> float:
        survey = self._survey
        return sum(
            hunk.weight * hunk.read(survey.version(tip, survey.locate(tip, hunk.path))).new
            for fix in self.fixes
            for hunk in fix.hunks
        )

    def _standings(self, tip: str) -> dict[Fix, FixState]:
        standings = {fix: fix_state_at(self._survey, fix, tip) for fix in self.fixes}
        # A commit whose every line the patch's later commits rewrote has nothing left to land.
        return {
            fix: standing
            for fix, standing in standings.items()
            if standing.history.landed or not fix.sequels or fix.hunks
        }

    def _doubt(self, history: History, is_ancestor: bool, target: str, is_blind: bool) -> list[str]:
        if is_blind:
            return [
                "the file contents that would confirm it are missing",
                "run without --offline, or name a complete clone as the upstream",
            ]
        is_cut = any(not fix.commit.parents and fix.commit.oid != target for fix in self.fixes)
        is_sure = not is_cut and (is_ancestor or history.landed)
        if self._survey.repository.is_shallow and not is_sure:
            return ["the clone is too shallow to say", "run `git fetch --unshallow --tags` in it"]
        return []

    def _with_merged(self, commit: Commit) -> list[Commit]:
        """A merge commit goes by the names of the commits that it merged, too."""
        if len(commit.parents) < 2:
            return [commit]
        return self._survey.graph.between(commit.parents[0], commit.oid)
