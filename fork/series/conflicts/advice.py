"""What upstream did to the code that a conflicting patch changes, and the command that follows."""

import re
import shlex
from collections.abc import Sequence

from fork.git.commits import read_changes, read_commits
from fork.git.repository import Repository
from fork.history.model import short
from fork.patching.rebase.series import RebaseResult
from fork.series.conflicts.blame import BlamedCommit, regions_of, worded

_MOVED = 0.8  # of the lines; with fewer, a file only shares some idioms
_MOST_FILES = 200  # of the commits to blame, so that a sweeping one costs no more than this


def advice_for(
    repository: Repository,
    conflict: RebaseResult,
    causes: Sequence[BlamedCommit],
    commit: str,
    fix: str | None,
) -> list[str]:
    """Advice for a conflicting patch whose `fix` has not landed. `causes` come oldest first."""
    if not causes:
        return []
    name, cause = shlex.quote(conflict.patch.name), short(causes[-1].commit)
    wanted = {path: _patched_code(conflict, path) for path in conflict.conflicts}
    if homes := _new_homes(repository, wanted, causes, commit):
        return [
            f"upstream moved this code from {path} to {home}: make the change there instead"
            for path, home in homes.items()
        ]
    if all(_is_deleted(conflict, path) for path in conflict.conflicts):
        drop = f'`fork drop {name} --reason "upstream deleted the code in {cause}"`'
        return [
            f"upstream deleted the code that it changes in {', '.join(conflict.conflicts)}",
            f"if nothing else of the patch is needed, run {drop}",
        ]
    if fix and not repository.run("rev-list", "-1", causes[-1].commit, f"^{fix}"):
        return [f"its fix came after these, and is still needed: resolve it as {short(fix)} does"]
    if any(_is_replaced(conflict, path) for path in conflict.conflicts):
        return [
            f"upstream changed this very code, and may have replaced the fix with its own, {cause}",
            f"if so, run `fork map {name} {cause}`, and bump or continue with "
            f"`--propose {name}`, so that the gate decides",
        ]
    return []


def _is_deleted(conflict: RebaseResult, path: str) -> bool:
    base, upstream, patched = conflict.sides[path]
    if base and patched and not upstream:
        return True
    regions = regions_of(conflict, path)
    is_empty = bool(regions) and not any(worded(ours) for ours, _ in regions)
    return is_empty and bool(_patched_code(conflict, path))


def _is_replaced(conflict: RebaseResult, path: str) -> bool:
    return any(worded(ours) for ours, _ in regions_of(conflict, path))


def _patched_code(conflict: RebaseResult, path: str) -> set[bytes]:
    """The lines in conflict as the patch found them, less those that its file still has."""
    base, upstream, _ = conflict.sides[path]
    if base is None:
        return set()
    lines = {line for _, theirs in regions_of(conflict, path) for line in worded(theirs)}
    for diff in conflict.patch.diffs:
        lines |= worded(b"".join(x for h in diff.hunks for x in (h.removed if upstream else h.old)))
    return (lines & worded(base.data)) - worded(upstream.data if upstream else b"")


def _new_homes(
    repository: Repository,
    wanted: dict[str, set[bytes]],
    causes: Sequence[BlamedCommit],
    commit: str,
) -> dict[str, str]:
    """For each file's lost lines, another file of the same commits that has them now."""
    commits = read_commits(repository, [cause.commit for cause in causes]).values()
    touched = {path for each in read_changes(repository, commits).values() for path in each}
    suffixes = {path.rpartition(".")[2] for path in wanted}
    others = sorted(p for p in touched - wanted.keys() if p.rpartition(".")[2] in suffixes)
    listing = repository.list_tree(commit, others[:_MOST_FILES])
    blobs = repository.read_blobs((e.oid for e in listing.values() if e.is_blob), missing_ok=True)
    files = {path: worded(blobs.get(entry.oid, b"")) for path, entry in listing.items()}
    homes = {}
    for path, lines in wanted.items():
        telling = {line for line in lines if len(re.findall(rb"\w+", line)) > 1}
        best = max(files, key=lambda other: len(files[other] & telling), default=None)
        if telling and best and len(files[best] & telling) >= _MOVED * len(telling):
            homes[path] = best
    return homes
