"""Reads the files that a series touches at two commits, following upstream's renames."""

import os
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from fork.git.files import SUBMODULE, File, Tree, TreeEntry
from fork.git.repository import Repository, blob_ids
from fork.patching.apply import part_of
from fork.patching.diff import find_renames
from fork.patching.model import Patch, paths_of

Listing = dict[str, TreeEntry]
# Each file that upstream added could be a lost one under a new name. Only the likeliest are
# fetched and compared, so that one deleted file does not cost a release's worth of blobs.
_MOST_CANDIDATES = 200
_WORD = re.compile(r"[^\W_]+")


class Move(NamedTuple):
    old: Tree
    new: Tree
    renames: dict[str, str]


class _Survey(NamedTuple):
    old: Listing
    new: Listing
    lost: Listing  # touched by the series, and gone from the new commit
    candidates: Listing


def expect_move(
    repository: Repository, patches: Sequence[Patch], old_commit: str, new_commit: str
) -> None:
    """Let the blobs that `read_move` will need ride along with an earlier fetch."""
    survey = _survey(repository, paths_of(patches), old_commit, new_commit)
    repository.expect_blobs(blob_ids(survey))


def read_move(
    repository: Repository, patches: Sequence[Patch], old_commit: str, new_commit: str
) -> Move:
    survey = _survey(repository, paths_of(patches), old_commit, new_commit)
    repository.expect_blobs(blob_ids([survey.candidates]))
    old, new = repository.read_entries([survey.old, survey.new])
    if not survey.candidates:
        return Move(old, new, {})
    blobs = repository.read_blobs(blob_ids([survey.candidates]), missing_ok=True)
    found = {
        path: File(blobs[oid], mode)
        for path, (mode, oid) in survey.candidates.items()
        if oid in blobs
    }
    renames = find_renames(part_of(old, survey.lost), found)
    return Move(old, new | part_of(found, renames.values()), renames)


@lru_cache(maxsize=2)
def _survey(
    repository: Repository, paths: frozenset[str], old_commit: str, new_commit: str
) -> _Survey:
    old = repository.list_tree(old_commit, paths)
    new = old if new_commit == old_commit else repository.list_tree(new_commit, paths)
    lost = {path: entry for path, entry in old.items() if path not in new}
    added = _added(repository, old_commit, new_commit) if lost else {}
    candidates: Listing = {}
    for path, entry in lost.items():
        ranked = sorted(added, key=lambda other: _unlikeness(path, entry, other, added[other]))
        most = max(_MOST_CANDIDATES // len(lost), 10)
        candidates |= {other: added[other] for other in ranked[:most]}
    return _Survey(old, new, lost, candidates)


def _added(repository: Repository, old_commit: str, new_commit: str) -> Listing:
    options = ("-r", "-z", "--no-renames", "--diff-filter=A")
    fields = repository.run("diff-tree", *options, old_commit, new_commit).split(b"\0")
    added = {}
    for facts, path in zip(fields[:-1:2], fields[1::2], strict=True):
        _, mode, _, oid, _ = facts.split()
        if int(mode, 8) != SUBMODULE:
            added[os.fsdecode(path)] = TreeEntry(int(mode, 8), oid.decode())
    return added


def _unlikeness(path: str, entry: TreeEntry, other: str, other_entry: TreeEntry) -> tuple[int, ...]:
    return (
        entry.oid != other_entry.oid,
        path.rpartition("/")[2] != other.rpartition("/")[2],
        path.rpartition(".")[2] != other.rpartition(".")[2],
        -len(set(_WORD.findall(path)) & set(_WORD.findall(other))),
    )
