"""Which commit to try next, given the results so far. A pure function of those and the graph.

The search halves one line of commits: from OLD back to where it left NEW's history, and from there
on to NEW. If that ends at a merge, it halves the merged branch in the same way. So a commit is
named only once a parent of it was seen to give the other result.
"""

from collections.abc import Mapping, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from fork.history.index.graph import Graph

# Whether the probe passes at each commit that was tried; None where that could not be judged.
Results = Mapping[str, bool | None]


class Try(NamedTuple):
    commit: str
    steps_left: int  # with this one, roughly


class Suspects(NamedTuple):
    """The result changes at one of `commits`, which come oldest first."""

    commits: list[str]
    before: str  # the nearest commit that gives the other result


def search(graph: Graph, old: str, new: str, results: Results) -> Try | Suspects:
    """`results` differ at the two ends. `graph` reaches back to a commit that both hold."""
    base = _merge_base(graph, old, new)
    found = _halve(graph, _line(graph, base, old)[::-1] + _line(graph, base, new)[1:], results)
    if isinstance(found, Try):
        return found
    first, last = found[0], found[-1]
    if graph.contains(last, first):
        return _search_merges(graph, found, results)
    if graph.contains(first, last):
        return _search_merges(graph, found[::-1], results)
    sides = (*graph.between(first, last), *graph.between(last, first))
    return Suspects([commit.oid for commit in graph.in_order(c.oid for c in sides)], first)


def _halve(graph: Graph, line: Sequence[str], results: Results) -> Try | list[str]:
    """Or else the stretch in which the result changes: two results, with only skips between."""
    end = next(at for at, commit in enumerate(line) if results.get(commit) == results[line[-1]])
    start = max(at for at in range(end) if results.get(line[at]) is not None)
    stretch = list(line[start : end + 1])
    runs = [list(run) for tried, run in groupby(stretch, results.__contains__) if not tried]
    if not runs:
        return stretch
    # Broken commits come in runs, so what lies between two skips is tried last.
    outer = [run for run in runs if run[0] == stretch[1] or run[-1] == stretch[-2]]
    run = max(outer or runs, key=len)
    has_merges = any(len(_parents(graph, commit)) > 1 for commit in stretch[1:])
    return Try(run[len(run) // 2], sum(map(len, runs)).bit_length() + has_merges)


def _search_merges(graph: Graph, stretch: Sequence[str], results: Results) -> Try | Suspects:
    """`stretch` is as `_halve` gives it, parents first."""
    first, last = stretch[0], stretch[-1]
    cleared = [first]
    for previous, merge in pairwise(stretch):
        others = (parent for parent in _parents(graph, merge) if parent != previous)
        for tip in (parent for parent in others if not graph.contains(first, parent)):
            branch = _line(graph, _merge_base(graph, previous, tip), tip)
            found = _halve(graph, list(dict.fromkeys([first, *branch, last])), results)
            if isinstance(found, Try):
                return found
            if found[-1] == last:
                cleared.append(found[0])
            elif found[-1] == branch[0]:
                cleared.append(tip)  # it had that result from its start, so the merge has to do
            else:
                return _search_merges(graph, found, results)
    between = (commit.oid for commit in graph.between(first, last))
    return Suspects([c for c in between if not any(graph.contains(x, c) for x in cleared)], first)


def _line(graph: Graph, base: str | None, tip: str) -> list[str]:
    """From `base` to `tip`, by first parents where they lead there. With no `base`, from the first
    commit that is beyond the graph."""
    line = [tip]
    while line[-1] != base and (parents := _parents(graph, line[-1])):
        line.append(next((p for p in parents if base and graph.contains(p, base)), parents[0]))
    return line[::-1]


def _merge_base(graph: Graph, one: str, other: str) -> str | None:
    newest_first = reversed(graph.commits)
    return next(
        (c for c in newest_first if graph.contains(one, c) and graph.contains(other, c)), None
    )


def _parents(graph: Graph, commit: str) -> list[str]:
    return graph.commits[commit].parents if commit in graph.commits else []
