"""One question, from its resolved refs to a finding, with evidence that git can confirm."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from fork.git.commits import Commit, CommitChanges
from fork.history.content.changes import TrackedChange
from fork.history.content.fix import Fix, files_that_count
from fork.history.decide.picks import Pick
from fork.history.decide.reverts import Undo
from fork.history.decide.state import FixState, fix_state_at
from fork.history.index import messages
from fork.history.index.commits import CommitIndex
from fork.history.index.graph import Graph
from fork.history.index.messages import names_of
from fork.history.index.tags import TagsByDate
from fork.history.model import Edit, Finding, History, short
from fork.history.refs.resolve import Resolved

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))
# Among a patch's commits, the first of these that any of them has decides.
_PRECEDENCE = (
    History.REVERTED,
    History.PARTIAL,
    History.ABSENT,
    History.RELANDED,
    History.CHERRY_PICKED,
    History.ANCESTOR,
)


def headline(fix: Fix, standing: FixState) -> str:
    commit, via = short(fix.commit.oid), short(standing.via.oid) if standing.via else ""
    match standing.history:
        case History.ANCESTOR:
            return f"{commit} is in the tag"
        case History.CHERRY_PICKED:
            return f"{commit} is in the tag as {via}"
        case History.RELANDED:
            return f"{commit} was undone, then restored by {via}"
        case History.REVERTED:
            return f"{commit} was undone by {via}"
        case History.PARTIAL if standing.undos:
            return f"{commit} was partly undone by {via}"
        case History.PARTIAL:
            return f"only part of {commit} is in the tag, as {via}"
    return f"{commit} is not in the tag"


def details(graph: Graph, fix: Fix, standing: FixState, target: str) -> list[str]:
    lines = [f"fix: {named(fix.commit)}"]
    if standing.pick:
        lines.append(_brought("picked", standing.pick))
    events = [(u.commit, _undone(u, standing.weight)) for u in standing.undos]
    events += [(pick.commit, _brought("restored", pick)) for pick in standing.relands]
    lines += [text for _, text in sorted(events, key=lambda event: graph.position[event[0].oid])]
    if standing.history == History.ANCESTOR:
        lines.append(f"no later commit undoes its change to {_files(fix.changes)}")
    if standing.history == History.ABSENT:
        lines.append(f"no commit in the tag makes its change to {_files(fix.changes)}")
        lines += _missed_by(graph, fix.commit, target)
    return lines


def named(commit: Commit) -> str:
    return f'{short(commit.oid)} "{commit.subject}"'


def _brought(verb: str, pick: Pick) -> str:
    claim = f"{pick.citation} and " if pick.citation else ""
    left_out = f"; it leaves out a change to {_paths(pick.left_out)}" if pick.left_out else ""
    return f"{verb}: {named(pick.commit)} {claim}has {pick.share:.0%} of the change{left_out}"


def _undone(undo: Undo, weight: int) -> str:
    claim = f"says revert, {undo.citation}, and" if undo.citation else "does not name it, but"
    share = min(1, undo.weight / weight)
    damage = f"takes out {share:.0%} of the change, in {_paths(undo.hunks)}"
    return f"undone: {named(undo.commit)} {claim} {damage}"


def _missed_by(graph: Graph, fix: Commit, target: str) -> list[str]:
    if not (point := graph.branch_point(fix.oid, target)):
        return []
    seconds = fix.time - graph.commits[point].time
    what = "the tag's commit" if point == target else "the tag's branch was cut at"
    for unit, length in _UNITS:
        if (number := seconds // length) >= 1:
            late = f"{number} {unit}{'s' * (number > 1)}"
            return [f"missed by {late}: it was committed that long after {what} {short(point)}"]
    return []


def _paths(hunks: Iterable[TrackedChange]) -> str:
    return _files(hunk.path for hunk in hunks)


def _files(paths: Iterable[str]) -> str:
    listed = sorted(set(paths))
    more = f" and {len(listed) - 3} more" if len(listed) > 3 else ""
    return ", ".join(listed[:3]) + more if listed else "any file"


def follow_ups(survey: CommitIndex, fix: Fix, target: str, known: Collection[str]) -> list[str]:
    """`known` commits are accounted for already: the patch's own, its picks and reverts."""
    graph = survey.graph
    by_title: dict[str, list[Commit]] = {}
    for commit in survey.citing(fix.names):
        title = messages.plain_title(messages.title_of(commit))
        is_copy = any(ours in title for ours in fix.names.titles) and not messages.says_undo(commit)
        is_later = graph.contains(commit.oid, fix.commit.oid) or commit.time > fix.commit.time
        if is_later and not is_copy and _claim(commit, fix):
            by_title.setdefault(title, []).append(commit)
    notices = []
    for copies in by_title.values():
        if not any(commit.oid in known for commit in copies):
            is_in = any(graph.contains(target, commit.oid) for commit in copies)
            notices.append(
                f"{named(copies[0])} says that it follows up {short(fix.commit.oid)}, "
                f"and is {'' if is_in else 'not '}in the tag"
            )
    return notices


def _claim(commit: Commit, fix: Fix) -> str | None:
    names = fix.names._replace(numbers=fix.names.numbers - {messages.own_number(commit)})
    return messages.citation(commit, names, messages.follow_up_lines(commit))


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
        history, summary = standing.history, headline(fix, standing)
        landed = sum(other.history.landed for other in standings.values())
        if 0 < landed < len(standings):
            history = History.PARTIAL
            summary = f"only {landed} of its {len(standings)} commits landed: {summary}"
        lines = [f"{found.ref.text}: {found.how}" for found in self._resolved if found.how]
        is_blind = is_guess or survey.versions.misses > misses
        if doubt := self._doubt(history, is_ancestor, target, is_blind):
            known = None if survey.repository.is_shallow and not is_ancestor else is_ancestor
            return Finding(History.UNKNOWN, (*doubt, *lines), known, fix.commit.oid, commits)
        for each in standings.items():
            lines += details(survey.graph, *each, target)
        via = standing.via.oid if standing.via else None
        return Finding(history, (summary, *lines), is_ancestor, fix.commit.oid, commits, via)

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
