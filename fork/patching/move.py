"""Reads the files that a series touches at two commits, following upstream's renames."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from fork.git.files import SUBMODULE, Tree, TreeEntry
from fork.git.repository import Repository, blob_ids
from fork.git.runner import Result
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
    renames = {}
    if survey.candidates:
        repository.fetch_blobs(blob_ids(survey))
        renames = _find_renames(repository, survey, old_commit, new_commit)
    moved = {path: survey.candidates[path] for path in renames.values()}
    old, new = repository.read_entries([survey.old, survey.new | moved])
    return Move(old, new, renames)


def _find_renames(
    repository: Repository, survey: _Survey, old_commit: str, new_commit: str
) -> dict[str, str]:
    def compare(candidates: Iterable[str]) -> Result:
        options = ("-r", "-z", "--name-status", "--find-renames", "-l0", "--diff-filter=R")
        paths = (*survey.lost, *candidates)
        return repository.sandbox.run(
            "diff-tree", *options, old_commit, new_commit, "--", *paths, ok=None
        )

    if (found := compare(survey.candidates)).status != 0:  # offline, some may not be here
        here = repository.read_blobs(blob_ids([survey.candidates]), missing_ok=True)
        found = compare(path for path, entry in survey.candidates.items() if entry.oid in here)
    fields = os.fsdecode(found.stdout).split("\0")
    pairs = zip(fields[1::3], fields[2::3], strict=False)
    return {old: new for old, new in pairs if old in survey.lost and new in survey.candidates}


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
