"""Finds that a patch was cut from a pull request which changed before it was merged."""

from collections.abc import Collection, Sequence

from fork.git.commits import Commit, CommitChanges, read_changes, read_commits
from fork.history.audit.edits import EditReader
from fork.history.audit.followups import FollowUp
from fork.history.audit.holdings import Holdings, patch_lines
from fork.history.audit.model import AuditKind, Backport
from fork.history.content.file_versions import SignedLines
from fork.history.content.fix import rank
from fork.history.index import messages
from fork.history.index.commits import CommitIndex
from fork.history.refs.resolve import Resolved


def outdated(
    index: CommitIndex,
    edits: EditReader,
    holdings: Holdings,
    backport: Backport,
    resolved: Sequence[Resolved],
    tips: Collection[str],
) -> list[FollowUp]:
    """The merged version, if its code is not the patch's. Comments and spacing do not count."""
    versions = [_merged_version(index, found, tips) for found in resolved]
    merged = [commit for version in versions for commit in version]
    if not merged or {commit.oid for commit in merged} <= set(backport.cut_from):
        return []
    unchanged = (found for found, version in zip(resolved, versions, strict=True) if not version)
    others = [c for found in unchanged for c in found.commits if c.oid in index.changes]
    worst = min(map(rank, backport.edits), default=0)
    theirs = _net(edits, [holdings.concerning(commit, worst) for commit in (*others, *merged)])
    ours = patch_lines(backport, [path for path in backport.edits if rank(path) <= worst])
    if theirs == ours or _is_as_it_was_cut(index, edits, backport, merged, worst):
        return []
    if all(holdings.pin_has(holdings.as_fix(commit)) for commit in merged):
        return []
    count = ((theirs - ours) + (ours - theirs)).total()
    why = f"is the version that was merged, and differs from the patch in {count} line"
    return [FollowUp(AuditKind.OUTDATED, merged[-1], why + "s" * (count > 1), "update")]


def _merged_version(index: CommitIndex, found: Resolved, tips: Collection[str]) -> list[Commit]:
    """What upstream made of a pull request, or of a commit that only a pull request has."""
    if found.ref.kind == "pull":
        return [] if found.is_open else list(found.commits)
    graph, commit = index.graph, found.commits[0]
    if found.ref.kind != "commit" or any(graph.contains(tip, commit.oid) for tip in tips):
        return []
    if index.repository.run_on_refs("tag", "--contains", commit.oid).stdout:
        return []  # another release line's, whose copy on main may rightly differ
    names = messages.names_of([commit])
    return [
        other
        for other in index.citing(names)
        if other.oid in index.changes
        and messages.names_of([other]).titles == names.titles
        and not graph.contains(commit.oid, other.oid)
        and index.changes[other.oid].keys() & index.changes[commit.oid].keys()
    ][:1]


def _is_as_it_was_cut(
    index: CommitIndex, edits: EditReader, backport: Backport, merged: list[Commit], worst: int
) -> bool:
    """Whether upstream merged what `add` saw, so that the patch differs only as it was adapted."""
    repository = index.repository
    oids = list(repository.find_commits(backport.cut_from).values())
    if not oids or len(oids) < len(backport.cut_from):
        return False
    commits = read_commits(repository, oids)
    changes = read_changes(repository, commits.values())
    sides = (
        [changes[oid] for oid in oids if len(commits[oid].parents) == 1],
        [index.changes[commit.oid] for commit in merged],
    )
    then, now = (
        _net(edits, [{p: c for p, c in each.items() if rank(p) <= worst} for each in side])
        for side in sides
    )
    return then == now


def _net(edits: EditReader, commits: list[CommitChanges]) -> SignedLines:
    lines = sum(map(edits.lines, commits), SignedLines())
    return lines - SignedLines({(not is_added, line): n for (is_added, line), n in lines.items()})
