"""Moves the user's branch, index and files to a new commit, and destroys nothing on the way.

Each file is replaced whole, and the branch moves last. A file that already has its new contents
is no obstacle, so after a kill the same command simply finishes the work.
"""

import os
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from fork.errors import Refused
from fork.git.files import SYMLINK, TreeEntry
from fork.git.staging import Edits, Staging, edits_between, hash_files, index_info
from fork.git.worktree import UserRepo

_UNMERGED = TreeEntry(0, "")


def move_branch(
    checkout: UserRepo, staging: Staging, old: str, new: str, *, taken: Collection[str], why: str
) -> None:
    """`staging` holds the tree of `new`. The paths in `taken` came from the work tree."""
    before = checkout.repository.list_tree(old)
    edits = edits_between(before, checkout.repository.list_tree(new))
    incoming = {path: entry for path, entry in edits.items() if path not in taken}
    staged = staging.export([path for path, entry in incoming.items() if entry and entry.is_blob])
    if endangered := sorted(set(_endangered(checkout, before, incoming))):
        raise Refused(
            "this would overwrite work that is not committed",
            details=endangered[:20],
            hint="nothing was changed; commit it, stash it or move it aside, then run this again",
        )
    # The index goes first: if another git holds its lock, nothing has changed yet.
    checkout.run("update-index", "-z", "--index-info", stdin=index_info(edits, len(new)))
    for path, entry in incoming.items():
        if entry is None or not entry.is_blob:
            _remove(checkout.top, path)
    for path, entry in incoming.items():
        if entry is not None:
            _put(checkout.top / path, staged / path if entry.is_blob else None)
    checkout.run("update-ref", "-m", why, "HEAD", new, old)
    checkout.run("update-index", "-q", "--refresh", ok=None)


def _endangered(checkout: UserRepo, before: Mapping[str, TreeEntry], edits: Edits) -> Iterator[str]:
    top, index = checkout.top, _index(checkout)
    known = {path: {e for e in (before.get(path), entry) if e} for path, entry in edits.items()}
    yield from (path for path in edits if path in index and index[path] not in known[path])
    files = []
    for path, entry in edits.items():
        place = top / path
        if blocker := _non_folder_above(top, path):
            yield from [] if blocker in edits else [blocker]
        elif place.is_symlink():
            link = checkout.run("hash-object", "--stdin", stdin=os.fsencode(place.readlink()))
            if TreeEntry(SYMLINK, link.stdout.decode().strip()) not in known[path]:
                yield path
        elif place.is_file():
            files.append(path)
        elif entry and entry.is_blob:
            inside = (p for p in place.rglob("*") if p.is_symlink() or not p.is_dir())
            yield from {str(p.relative_to(top)) for p in inside} - edits.keys()
    for options in (["--no-filters"], []):
        ids = hash_files(checkout, files, *options)
        files = [path for path in files if all(ids[path] != e.oid for e in known[path])]
    yield from files


def _index(checkout: UserRepo) -> dict[str, TreeEntry]:
    entries = {}
    for row in os.fsdecode(checkout.run("ls-files", "-z", "--stage").stdout).split("\0")[:-1]:
        facts, _, path = row.partition("\t")
        mode, oid, stage = facts.split()
        entries[path] = TreeEntry(int(mode, 8), oid) if stage == "0" else _UNMERGED
    return entries


def _non_folder_above(top: Path, path: str) -> str | None:
    for parent in map(str, reversed(PurePosixPath(path).parents[:-1])):
        if (top / parent).is_symlink() or (top / parent).is_file():
            return parent
    return None


def _remove(top: Path, path: str) -> None:
    place = top / path
    if _non_folder_above(top, path):
        return
    if place.is_symlink() or place.is_file():
        place.unlink()
    with suppress(OSError):
        for folder in (PurePosixPath(path), *PurePosixPath(path).parents[:-1]):
            with suppress(FileNotFoundError):
                (top / folder).rmdir()


def _put(place: Path, staged: Path | None) -> None:
    """A submodule gets an empty folder, as from git."""
    (place.parent if staged else place).mkdir(parents=True, exist_ok=True)
    if staged:
        if place.is_dir() and not place.is_symlink():
            shutil.rmtree(place)  # only empty folders are left in it
        staged.replace(place)
