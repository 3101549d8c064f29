"""Puts a standing into words that a person can check with git."""

from collections.abc import Iterable

from fork.git.commits import Commit
from fork.history.fix import Fix
from fork.history.graph import Graph
from fork.history.hunks import TrackedChange
from fork.history.model import History, short
from fork.history.picks import Pick
from fork.history.standing import FixState
from fork.history.undoing import Undo

_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60))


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
