"""Follows upstream's renames between two commits, and points patches at the new names."""

import os
import posixpath
import tempfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple

from fork.git.files import SUBMODULE, Tree, TreeEntry
from fork.git.repository import Repository, blob_ids
from fork.patching.apply.in_memory import try_patch, updated
from fork.patching.model import Patch, paths_of
from fork.patching.parse.patch import reread
from fork.patching.paths import parents
from fork.patching.write import regenerate

_Listing = dict[str, TreeEntry]
_MOST_LINES = 0.8  # a file with less of the old one is a part that was split off
_FOLDER_MODE = 0o40000


class Move(NamedTuple):
    """The files that a series touches, at the old commit and at the new, and their renames."""

    old: Tree
    new: Tree
    renames: dict[str, str]


class _Listings(NamedTuple):
    """The tree entries, by path, whose blobs `read_move` has to read."""

    old: _Listing
    new: _Listing
    lost: _Listing  # gone from the new commit, and the series needs to know where to
    deleted: _Listing  # with `added`, what must be compared to find that out
    added: _Listing


def expect_move(
    repository: Repository, patches: Sequence[Patch], old_commit: str, new_commit: str
) -> None:
    """Let the blobs that `read_move` will need ride along with an earlier fetch."""
    listings, _ = _list(repository, paths_of(patches), old_commit, new_commit)
    repository.expect_blobs(blob_ids(listings))


def read_move(
    repository: Repository, patches: Sequence[Patch], old_commit: str, new_commit: str
) -> Move:
    """Read the files that `patches` touch at both commits, following renames to the new one."""
    paths = paths_of(patches)
    listings, gone_folders = _list(repository, paths, old_commit, new_commit)
    renames: dict[str, str] = {}
    if listings.lost and listings.added:
        repository.fetch_blobs(blob_ids(listings))
        found = _find_renames(repository, listings)
        renames = {path: found[path] for path in paths if path in found}
        for path in _contested(repository, listings, renames, found):
            del renames[path]
        carried = _with_their_folders(paths - found.keys(), gone_folders, found)
        taken = {*paths, *found.values()}
        renames |= {
            path: target
            for path, target in carried.items()
            # A file of upstream's own has moved only if it has arrived.
            if path not in listings.old or (target in listings.added and target not in taken)
        }
    arrived = listings.new
    if renames:
        arrived = repository.list_with_obstacles(new_commit, paths.union(renames.values()))
    old, new = repository.read_entries([listings.old, arrived])
    return Move(old, new, renames)


def follow(
    patch: Patch, base: Tree | None, renames: Mapping[str, str], has_landed: bool
) -> tuple[Patch, Tree | None]:
    """The patch and its base under upstream's new file names.

    A file that the patch itself renames is left alone. So is one that a landed patch deletes: that
    deletion may be half of the very rename that upstream took.
    """
    deleted = {d.old.path for d in patch.diffs if d.new.path is None} if has_landed else set()
    moves = {
        old: renames[old]
        for old in patch.paths
        if old in renames and renames[old] not in patch.paths and old not in deleted
    }
    if not moves or base is None or not (applied := try_patch(patch, base, wary=False)):
        return patch, base
    trees = base, updated(base, applied.changes)
    before, after = ({moves.get(path, path): file for path, file in t.items()} for t in trees)
    if before == after:
        return patch, base
    return reread(patch, regenerate(patch, before, after)), before


@lru_cache(maxsize=2)
def _list(
    repository: Repository, paths: frozenset[str], old_commit: str, new_commit: str
) -> tuple[_Listings, set[str]]:
    """What there is to read, and the folders of `paths` that the new commit lacks."""
    old = repository.list_with_obstacles(old_commit, paths)
    new = old if new_commit == old_commit else repository.list_with_obstacles(new_commit, paths)
    if new is old or not (absent := paths - new.keys()):
        return _Listings(old, new, {}, {}, {}), set()
    deleted, added, gone_folders = _deleted_and_added(repository, old_commit, new_commit)
    gone_folders &= {folder for path in absent for folder in parents(path)}
    lost = {
        path: entry
        for path, entry in deleted.items()
        if path in paths or not gone_folders.isdisjoint(parents(path))
    }
    return _Listings(old, new, lost, deleted if lost else {}, added if lost else {}), gone_folders


def _deleted_and_added(
    repository: Repository, old_commit: str, new_commit: str
) -> tuple[_Listing, _Listing, set[str]]:
    """The files deleted, the files added, and the folders deleted."""
    options = ("-r", "-t", "-z", "--no-renames", "--diff-filter=AD")
    fields = os.fsdecode(repository.run("diff-tree", *options, old_commit, new_commit)).split("\0")
    deleted: _Listing = {}
    added: _Listing = {}
    folders = set()
    for facts, path in zip(fields[:-1:2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, status = facts[1:].split()
        mode, oid = (int(new_mode, 8), new_id) if status == "A" else (int(old_mode, 8), old_id)
        if mode not in (_FOLDER_MODE, SUBMODULE):
            (added if status == "A" else deleted)[path] = TreeEntry(mode, oid)
        elif mode == _FOLDER_MODE and status == "D":
            folders.add(path)
    return deleted, added, folders


def _contested(
    repository: Repository, listings: _Listings, renames: dict[str, str], found: dict[str, str]
) -> set[str]:
    """Files that git pairs with one of another name, though a new file with their name, or in the
    folder that they left, holds most of them too. Either may be a copy, so a person must choose."""

    def is_nearer(old: str, new: str) -> bool:
        parts = (posixpath.basename, posixpath.dirname)
        return any(part(new) == part(old) != part(renames[old]) for part in parts)

    name, taken = posixpath.basename, set(found.values())
    renamed = {old: listings.lost[old] for old, new in renames.items() if name(old) != name(new)}
    rivals = {
        new: entry
        for new, entry in listings.added.items()
        if new not in taken and any(is_nearer(old, new) for old in renamed)
    }
    if not rivals or repository.lacking(blob_ids([rivals])):
        return set()
    pairs = {a: b for a, b in _pair(repository, renamed, rivals).items() if is_nearer(a, b)}
    was, now = repository.read_entries([renamed, {new: rivals[new] for new in pairs.values()}])
    lines = {old: set(was[old].data.splitlines()) for old in pairs}
    return {
        old
        for old, new in pairs.items()
        if len(lines[old].intersection(now[new].data.splitlines())) >= _MOST_LINES * len(lines[old])
    }


def _find_renames(repository: Repository, listings: _Listings) -> dict[str, str]:
    """Compares the lost files with all that were added, and what they match with all that were
    deleted, since one of those may be the true source. All with all would be quadratic."""
    lacking = set(repository.lacking(blob_ids(listings)))  # offline, some may not be here
    lost, deleted, added = (
        {path: entry for path, entry in listing.items() if entry.oid not in lacking}
        for listing in (listings.lost, listings.deleted, listings.added)
    )
    found: dict[str, str] = {}
    while matched := _pair(repository, lost, added):
        targets = {path: added.pop(path) for path in matched.values()}
        pairs = matched if deleted.keys() == lost.keys() else _pair(repository, deleted, targets)
        found |= pairs
        if pairs == matched:
            break
        for source in pairs:
            del deleted[source]
            lost.pop(source, None)
    return found


def _pair(repository: Repository, sources: _Listing, targets: _Listing) -> dict[str, str]:
    """git's renames from `sources` to `targets`, with no limit on how many it compares."""
    if not (sources and targets):
        return {}
    # Writing trees costs more than comparing them, so the larger side stays an index.
    smaller, larger = sorted((sources, targets), key=len)
    direction = () if smaller is sources else ("-R",)
    options = ("-z", "--name-status", "--find-renames", "-l0", "--no-rename-empty", *direction)
    run = repository.sandbox.run
    with _as_index(repository, smaller) as index:
        tree = run("write-tree", "--missing-ok", env=index).stdout.decode().strip()
    with _as_index(repository, larger) as index:
        output = run("diff-index", "--cached", *options, "--diff-filter=R", tree, env=index).stdout
    fields = os.fsdecode(output).split("\0")
    return dict(zip(fields[1::3], fields[2::3], strict=False))


@contextmanager
def _as_index(repository: Repository, listing: _Listing) -> Iterator[dict[str, str]]:
    """The variables with which git finds these files in its index."""
    rows = "".join(f"{mode:o} {oid}\t{path}\0" for path, (mode, oid) in listing.items())
    sandbox = repository.sandbox
    with tempfile.TemporaryDirectory(dir=sandbox.git_dir) as folder:
        index = {"GIT_INDEX_FILE": f"{folder}/index"}
        sandbox.run("update-index", "-z", "--index-info", stdin=os.fsencode(rows), env=index)
        yield index


def _with_their_folders(
    paths: Collection[str], gone_folders: Collection[str], renames: Mapping[str, str]
) -> dict[str, str]:
    """Where each path goes if the nearest folder above it that is gone was renamed: that is, if
    most of the files that left it under their own names went to one place."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for source, target in renames.items():
        for folder in parents(source):
            rest = source[len(folder) :]
            if folder in gone_folders and f"/{target}".endswith(rest):
                votes[folder][target.removesuffix(rest[1:])] += 1
    moved = {}
    for path in paths:
        gone = [folder for folder in parents(path) if folder in gone_folders]
        if gone and (places := votes[gone[-1]]):
            [(place, count)] = places.most_common(1)
            if 2 * count > places.total():
                moved[path] = place + path[len(gone[-1]) + 1 :]
    return moved
