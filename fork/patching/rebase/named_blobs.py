"""Finds the files that a patch's `index` lines name, which serve as its base for a merge."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from fork.git.files import File
from fork.git.repository import Repository
from fork.patching.apply.in_memory import try_patch
from fork.patching.model import FileDiff, Patch, paths_of
from fork.patching.parse.binary import is_blob

_SHORTEST_ID = 7


def with_named_blobs(
    repository: Repository, patches: Sequence[Patch], wanted: Collection[str]
) -> list[Patch]:
    """The patches, of which those `wanted` now hold each old file that can be found: upstream's
    blob, or what an earlier diff of the series makes of one."""
    paths = paths_of(patch for patch in patches if patch.name in wanted)
    diffs = [d for p in patches for d in p.diffs if d.old.path in paths and _names_a_blob(d)]
    known = _read(repository, diffs) if diffs else {}
    if not known:
        return list(patches)
    made: dict[str | None, bytes] = {}  # by path, the result of its last diff

    def completed(patch: Patch, diff: FileDiff) -> FileDiff:
        old = known.get(diff.old.blob, made.get(diff.old.path))
        if old is None or not (diff.old.path and is_blob(old, diff.old.blob)):
            return diff
        applied = try_patch(replace(patch, diffs=[diff]), {diff.old.path: File(old)})
        if applied and (new := applied.changes.get(diff.paths[0])):
            made[diff.new.path] = new.data
        return diff._replace(old=diff.old._replace(contents=old))

    filled = [replace(p, diffs=[completed(p, diff) for diff in p.diffs]) for p in patches]
    return [new if old.name in wanted else old for old, new in zip(patches, filled, strict=True)]


def _names_a_blob(diff: FileDiff) -> bool:
    return len(diff.old.blob) >= _SHORTEST_ID and bool(diff.old.blob.strip("0"))


def _read(repository: Repository, diffs: Sequence[FileDiff]) -> dict[str, bytes]:
    """By the id as a patch spells it."""
    ids = sorted({diff.old.blob for diff in diffs})
    queries = "".join(f"{short}^{{blob}}\n" for short in ids).encode()
    answers = repository.run("cat-file", "--batch-check=%(objectname)", stdin=queries).decode()
    pairs = zip(ids, answers.splitlines(), strict=True)
    found = {short: oid for short, oid in pairs if " " not in oid}
    if repository.remote and (unseen := [diff for diff in diffs if diff.old.blob not in found]):
        # A blobless copy knows most ids only from its trees.
        history = _history_of(repository, {diff.old.path or "" for diff in unseen})
        for short in {diff.old.blob for diff in unseen}:
            if whole := re.search(rf"^:\d+ 100\d+ \w+ ({short}\w*) ", history, re.MULTILINE):
                found[short] = whole[1]
    blobs = repository.read_blobs(found.values(), missing_ok=True)
    return {short: blobs[oid] for short, oid in found.items() if oid in blobs}


def _history_of(repository: Repository, paths: Collection[str]) -> str:
    tips = {*repository.branches.values(), *repository.tags.values()}
    lines = [*tips, "--", *(path for path in paths if "\n" not in path)]
    options = "--raw", "--no-abbrev", "--no-renames", "--full-history", "-m", "--format="
    stdin = "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")
    return repository.run("log", *options, "--stdin", stdin=stdin).decode(errors="replace")
