"""Words a finding's evidence and notices, naming commits so that git can confirm them."""

from collections.abc import Collection, Iterable

from fork.git.commits import Commit
from fork.history.content.changes import TrackedChange
from fork.history.content.fix import Fix
from fork.history.decide.picks import Pick
from fork.history.decide.reverts import Revert
from fork.history.decide.state import FixState
from fork.history.index import messages
from fork.history.index.commits import CommitIndex
from fork.history.index.graph import Graph
from fork.history.model import History, short

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))
_FILES_NAMED = 3  # as many as fit a line


def headline(fix: Fix, state: FixState) -> str:
    commit, via = short(fix.commit.oid), short(state.via.oid) if state.via else ""
    match state.history:
        case History.ANCESTOR:
            return f"{commit} is in the tag"
        case History.CHERRY_PICKED:
            return f"{commit} is in the tag as {via}"
        case History.RELANDED:
            return f"{commit} was undone, then restored by {via}"
        case History.REVERTED:
            return f"{commit} was undone by {via}"
        case History.PARTIAL if state.reverts:
            return f"{commit} was partly undone by {via}"
        case History.PARTIAL:
            return f"only part of {commit} is in the tag, as {via}"
    return f"{commit} is not in the tag"


def details(graph: Graph, fix: Fix, state: FixState, target: str) -> list[str]:
    lines = [f"fix: {_named(fix.commit)}"]
    if state.pick:
        lines.append(_pick_line("picked", state.pick))
    events = [(each.commit, _revert_line(each, state.weight)) for each in state.reverts]
    events += [(pick.commit, _pick_line("restored", pick)) for pick in state.relands]
    lines += [text for _, text in sorted(events, key=lambda event: graph.position[event[0].oid])]
    if state.history == History.ANCESTOR:
        lines.append(f"no later commit undoes its change to {_files(fix.changes)}")
    if state.history == History.ABSENT:
        lines.append(f"no commit in the tag makes its change to {_files(fix.changes)}")
        lines += _missed_by(graph, fix.commit, target)
    return lines


def follow_ups(index: CommitIndex, fix: Fix, target: str, known: Collection[str]) -> list[str]:
    """A notice for each later commit that says it fixes or follows up the fix. Those in `known` are
    reported already: the patch's own commits, its picks and its reverts."""
    graph = index.graph
    by_title: dict[str, list[Commit]] = {}
    for commit in index.citing(fix.names):
        title = messages.plain_title(messages.title_of(commit))
        is_copy = any(ours in title for ours in fix.names.titles) and not messages.mentions_revert(
            commit
        )
        is_later = graph.contains(commit.oid, fix.commit.oid) or commit.time > fix.commit.time
        if is_later and not is_copy and messages.follow_up_citation(commit, fix.names):
            by_title.setdefault(title, []).append(commit)
    notices = []
    for copies in by_title.values():
        if not any(commit.oid in known for commit in copies):
            is_in = any(graph.contains(target, commit.oid) for commit in copies)
            notices.append(
                f"{_named(copies[0])} says that it follows up {short(fix.commit.oid)}, "
                f"and is {'' if is_in else 'not '}in the tag"
            )
    return notices


def _named(commit: Commit) -> str:
    return f'{short(commit.oid)} "{commit.subject}"'


def _pick_line(verb: str, pick: Pick) -> str:
    claim = f"{pick.citation} and " if pick.citation else ""
    left_out = f"; it leaves out a change to {_paths(pick.left_out)}" if pick.left_out else ""
    return f"{verb}: {_named(pick.commit)} {claim}has {pick.share:.0%} of the change{left_out}"


def _revert_line(revert: Revert, weight: int) -> str:
    claim = f"says revert, {revert.citation}, and" if revert.citation else "does not name it, but"
    share = min(1, revert.weight / weight)
    damage = f"takes out {share:.0%} of the change, in {_paths(revert.hunks)}"
    return f"undone: {_named(revert.commit)} {claim} {damage}"


def _missed_by(graph: Graph, fix: Commit, target: str) -> list[str]:
    """How long after the tag's branch was cut the fix was committed, if it was."""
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
    more = f" and {len(listed) - _FILES_NAMED} more" if len(listed) > _FILES_NAMED else ""
    return ", ".join(listed[:_FILES_NAMED]) + more if listed else "any file"
