"""Builds a commit in the user's repository, then moves their branch to it. Destroys nothing."""

import os
import shutil
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from fork.errors import Refused
from fork.git.files import EXECUTABLE, REGULAR, SYMLINK, File, TreeEntry
from fork.git.runner import Result
from fork.git.user.patch_branch import quoted
from fork.git.user.repo import UserRepo

_UNMERGED = TreeEntry(0, "")


Edits = Mapping[str, TreeEntry | None]

# CRLF that a checkout made is no edit, whether or not this user's git is the one that made it.
AS_CHECKED_IN = ("-c", "core.autocrlf=input", "-c", "core.safecrlf=false")
_ANONYMOUS = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "forkgate"), ("EMAIL", "forkgate@invalid"))
}


class Staging:
    """Builds trees and commits with an index of our own, in the empty folder `scratch`."""

    def __init__(self, repo: UserRepo, scratch: Path) -> None:
        self._repo = repo
        self._scratch = scratch

    def store(self, file: File) -> TreeEntry:
        stored = self._repo.git.run("hash-object", "-w", "--stdin", stdin=file.data)
        return TreeEntry(file.mode, stored.stdout.decode().strip())

    def store_files(self, paths: Sequence[str], tracked: Mapping[str, TreeEntry]) -> Edits:
        """Work-tree files. A new one is stored byte for byte, as no checkout has converted it."""
        top = self._repo.top
        entries: dict[str, TreeEntry | None] = dict.fromkeys(paths)
        for path in paths:
            if (top / path).is_symlink():
                entries[path] = self.store(File(os.fsencode((top / path).readlink()), SYMLINK))
        files = [path for path in paths if not entries[path] and (top / path).is_file()]
        old, new = [p for p in files if p in tracked], [p for p in files if p not in tracked]
        ids = hash_files(self._repo, new, "-w", "--no-filters")
        # As in `git add`, a file that was committed with CRLF keeps it.
        blobs = self._repo.repository.read_blobs(tracked[path].oid for path in old)
        crlf = [path for path in old if b"\r\n" in blobs[tracked[path].oid]]
        ids |= hash_files(self._repo, crlf, "-w", "--no-filters")
        ids |= hash_files(self._repo, [path for path in old if path not in crlf], "-w")
        for path, oid in ids.items():
            runs = (top / path).stat().st_mode & stat.S_IXUSR
            entries[path] = TreeEntry(EXECUTABLE if runs else REGULAR, oid)
        return entries

    def write_tree(self, start: str, listing: Mapping[str, TreeEntry]) -> str:
        """The tree that holds exactly `listing`, built from the commit nearest to it."""
        repository = self._repo.repository
        self._run("read-tree", start)
        edits = edits_between(repository.list_tree(start), listing)
        self._run("update-index", "-z", "--index-info", stdin=index_info(edits, len(start)))
        tree = self._run("write-tree").stdout.decode().strip()
        if lost := edits_between(repository.list_tree(tree), listing):
            raise Refused(
                "one side has a file where the other has a folder",
                details=sorted(lost)[:10],
                hint="rename the fork's own, commit, and run the command again",
            )
        return tree

    def commit(self, tree: str, parents: Sequence[str], message: str) -> str:
        run = self._repo.git.run
        is_known = run("var", "GIT_COMMITTER_IDENT", ok=None).status == 0
        made = run(
            *("-c", "i18n.commitEncoding=UTF-8", "commit-tree", "--no-gpg-sign", tree),
            *(word for parent in parents for word in ("-p", parent)),
            stdin=message.encode(errors="replace"),
            env=None if is_known else _ANONYMOUS,
        )
        return made.stdout.decode().strip()

    def export(self, paths: Sequence[str]) -> Path:
        """Check these files out into a folder of their own."""
        folder = self._scratch / "files"
        names = b"".join(os.fsencode(path) + b"\0" for path in paths)
        self._run("checkout-index", "-z", "--stdin", f"--prefix={folder}/", stdin=names)
        return folder

    def _run(self, *arguments: str, stdin: bytes = b"") -> Result:
        whole = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")
        env = {"GIT_INDEX_FILE": str(self._scratch / "index")}
        return self._repo.git.run(*whole, *arguments, stdin=stdin, env=env)


def edits_between(old: Mapping[str, TreeEntry], new: Mapping[str, TreeEntry]) -> Edits:
    return {path: new.get(path) for path, _ in sorted(old.items() ^ new.items())}


def index_info(edits: Edits, id_length: int) -> bytes:
    """Deletions come first: a file may give way to a folder, or the reverse."""
    gone = TreeEntry(0, "0" * id_length)
    rows = sorted(((entry or gone), path) for path, entry in edits.items())
    return b"".join(os.fsencode(f"{mode:o} {oid}\t{path}\0") for (mode, oid), path in rows)


def hash_files(repo: UserRepo, paths: Sequence[str], *options: str) -> dict[str, str]:
    if not paths:
        return {}
    names = b"".join(quoted(path) + b"\n" for path in paths)
    ids = repo.git.run(*AS_CHECKED_IN, "hash-object", *options, "--stdin-paths", stdin=names)
    return dict(zip(paths, ids.stdout.decode().split(), strict=True))


def move_branch(
    repo: UserRepo, staging: Staging, old: str, new: str, *, taken: Collection[str], why: str
) -> None:
    """Move the checked-out branch, index and files from `old` to `new`, unless uncommitted work
    would be lost. `staging` holds the tree of `new`; the paths in `taken` came from the work
    tree."""
    before = repo.repository.list_tree(old)
    edits = edits_between(before, repo.repository.list_tree(new))
    incoming = {path: entry for path, entry in edits.items() if path not in taken}
    staged = staging.export([path for path, entry in incoming.items() if entry and entry.is_blob])
    if endangered := sorted(set(_endangered(repo, before, incoming))):
        raise Refused(
            "this would overwrite work that is not committed",
            details=endangered[:20],
            hint="nothing was changed; commit it, stash it or move it aside, then run this again",
        )
    # The index goes first: if another git holds its lock, nothing has changed yet.
    repo.git.run("update-index", "-z", "--index-info", stdin=index_info(edits, len(new)))
    for path, entry in incoming.items():
        if entry is None or not entry.is_blob:
            _remove(repo.top, path)
    for path, entry in incoming.items():
        if entry is not None:
            _put(repo.top / path, staged / path if entry.is_blob else None)
    repo.git.run("update-ref", "-m", why, "HEAD", new, old)
    repo.git.run("update-index", "-q", "--refresh", ok=None)


def _endangered(repo: UserRepo, before: Mapping[str, TreeEntry], edits: Edits) -> Iterator[str]:
    """The paths at which `edits` would overwrite something that is not committed."""
    top, index = repo.top, _index(repo)
    known = {path: {e for e in (before.get(path), entry) if e} for path, entry in edits.items()}
    yield from (path for path in edits if path in index and index[path] not in known[path])
    files = []
    for path, entry in edits.items():
        place = top / path
        if blocker := _non_folder_above(top, path):
            yield from [] if blocker in edits else [blocker]
        elif place.is_symlink():
            link = repo.git.run("hash-object", "--stdin", stdin=os.fsencode(place.readlink()))
            if TreeEntry(SYMLINK, link.stdout.decode().strip()) not in known[path]:
                yield path
        elif place.is_file():
            files.append(path)
        elif entry and entry.is_blob:
            inside = (p for p in place.rglob("*") if p.is_symlink() or not p.is_dir())
            yield from {str(p.relative_to(top)) for p in inside} - edits.keys()
    for options in (["--no-filters"], []):
        ids = hash_files(repo, files, *options)
        files = [path for path in files if all(ids[path] != e.oid for e in known[path])]
    yield from files


def _index(repo: UserRepo) -> dict[str, TreeEntry]:
    entries = {}
    for row in os.fsdecode(repo.git.run("ls-files", "-z", "--stage").stdout).split("\0")[:-1]:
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
