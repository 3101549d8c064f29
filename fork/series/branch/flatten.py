"""Lays a branch with merges out as one straight line of changes that ends in the same tree.

Each commit is replayed on the pin. Where it conflicts, it takes the version that the branch's
merges settled on. What a merge changed by hand is a change of its own, and the last merge also
gets whatever is then still missing, so the line cannot end anywhere else.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fork.git.commits import Commit, common_ancestor
from fork.git.files import TreeEntry
from fork.git.tree_merge import Stages, TreeMerger
from fork.patching.rebase.merge import Merge, merge_file


class TreeChange(NamedTuple):
    """What a commit itself did. For a merge, `before` is what git would have made alone."""

    commit: Commit
    before: str
    after: str


def own_changes(merger: TreeMerger, commits: Sequence[Commit], head: str) -> list[TreeChange]:
    """Parents before children, and the branch's own line before what it merges."""
    by_id = {commit.oid: commit for commit in commits}
    trees = merger.trees_of({oid for commit in commits for oid in (commit.oid, *commit.parents)})
    changes, seen = [], set()
    waiting = [(head, False)]
    while waiting:
        oid, is_ready = waiting.pop()
        if is_ready:
            changes.append(TreeChange(by_id[oid], _before(merger, by_id[oid], trees), trees[oid]))
        elif oid in by_id and oid not in seen:
            seen.add(oid)
            parents = by_id[oid].parents
            # A merge that took nothing from the fork's other lines leaves their commits behind.
            whole = [p for p in parents if p in by_id and trees[p] == trees[oid]][:1]
            waiting += [(oid, True), *((parent, False) for parent in (whole or parents)[::-1])]
    return changes


def flatten(merger: TreeMerger, changes: Sequence[TreeChange], start: str) -> list[TreeChange]:
    """The same commits, each `before` being the last one's `after`. The first is `start`."""
    merges = [number for number, change in enumerate(changes) if len(change.commit.parents) > 1]
    tangled = changes[: merges[-1] + 1] if merges else []
    settled = _settled(merger, tangled)
    line, tree = [], start
    unsettled: set[str] = set()
    for number, (commit, before, after) in enumerate(changes):
        if number < len(tangled) - 1:
            merged = merger.merge(before, tree, after)
            unsettled |= merged.conflicts.keys()
            final, not_undone = settled[number]
            ready = unsettled - not_undone
            left = {path: stages for path, stages in merged.conflicts.items() if path not in ready}
            after = merger.replace(merged.tree, _commit_wins(merger, left))
            after = merger.take(after, final, ready)
            unsettled -= ready
        line.append(TreeChange(commit, tree, after))
        tree = after
    return line


def _before(merger: TreeMerger, commit: Commit, trees: Mapping[str, str]) -> str:
    if not commit.parents:
        return merger.empty_tree()
    first, *others = commit.parents
    tree = trees[first]
    for other in others:
        shared = common_ancestor(merger.repository, [first, other])
        base = merger.trees_of([shared])[shared] if shared else merger.empty_tree()
        merged = merger.merge(base, tree, trees[other])
        tree = merger.take(merged.tree, trees[commit.oid], merged.conflicts)
    return tree


def _settled(merger: TreeMerger, changes: Sequence[TreeChange]) -> list[tuple[str, set[str]]]:
    """For each change, the last tree with all later changes undone, and the paths at which they
    could not be."""
    if not changes:
        return []
    found = [(changes[-1].after, set[str]())]
    for change in changes[:0:-1]:
        tree, not_undone = found[-1]
        undone = merger.merge(change.after, tree, change.before)
        tree = merger.take(undone.tree, tree, undone.conflicts)
        found.append((tree, not_undone | undone.conflicts.keys()))
    return found[::-1]


def _commit_wins(
    merger: TreeMerger, conflicts: Mapping[str, Stages]
) -> dict[str, TreeEntry | None]:
    """Settles conflicts in the commit's favour, so that a later commit finds its lines."""
    edits: dict[str, TreeEntry | None] = {}
    for path, stages in conflicts.items():
        if not all(entry.is_blob for entry in stages if entry):
            edits[path] = stages[-1]
            continue
        sides = merger.repository.read_entries([{path: e} if e else {} for e in stages])
        merged = Merge()
        merge_file(merged, path, "branch", *(side.get(path) for side in sides))
        edits[path] = merger.store(merged.result[path]) if path in merged.result else None
    return edits
