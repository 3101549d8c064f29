"""Three-way merges of whole trees, renames included. All that they make stays in the sandbox."""

import os
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from fork.git.files import File, TreeEntry
from fork.git.repository import Repository
from fork.git.user.commit import index_info

_NOBODY = "forkgate <forkgate@invalid> 0 +0000"
_BASE, _OURS, _THEIRS = "1", "2", "3"  # git's stages

# A file in conflict: its versions in the base, on our side and on theirs.
Stages = tuple[TreeEntry | None, TreeEntry | None, TreeEntry | None]


class MergedTree(NamedTuple):
    tree: str  # it holds conflict markers, until each conflict is replaced
    conflicts: dict[str, Stages]


class TreeMerger:
    """Trees are named by their ids. `fetch` gets the contents that a partial clone lacks."""

    def __init__(
        self, repository: Repository, fetch: Callable[[Collection[str]], None] | None
    ) -> None:
        self.repository, self._fetch = repository, fetch
        self._commits: dict[str, str] = {}  # by their text; a tree is merged many times

    def trees_of(self, commits: Collection[str]) -> dict[str, str]:
        queries = "".join(f"{commit}^{{tree}}\n" for commit in commits).encode()
        answers = self.repository.run("cat-file", "--batch-check=%(objectname)", stdin=queries)
        return dict(zip(commits, answers.decode().splitlines(), strict=True))

    def empty_tree(self) -> str:
        return self._store("tree", b"")

    def commit(self, tree: str, parent: str | None = None) -> str:
        above = f"parent {parent}\n" if parent else ""
        text = f"tree {tree}\n{above}author {_NOBODY}\ncommitter {_NOBODY}\n\n"
        if text not in self._commits:
            self._commits[text] = self._store("commit", text.encode())
        return self._commits[text]

    def store(self, file: File) -> TreeEntry:
        return TreeEntry(file.mode, self._store("blob", file.data))

    def merge(self, base: str, ours: str, theirs: str) -> MergedTree:
        if base == ours or theirs in (base, ours):
            return MergedTree(theirs if base == ours else ours, {})
        if self._fetch:
            self._fetch(self._read_in_merging(base, ours, theirs))
        root = self.commit(base)  # git 2.39 has no --merge-base
        done = self.repository.sandbox.run(
            *("-c", "merge.directoryRenames=false", "merge-tree", "--write-tree", "-z"),
            *("--no-messages", self.commit(ours, root), self.commit(theirs, root)),
            ok=(0, 1),
        )
        tree, *rows = filter(None, os.fsdecode(done.stdout).split("\0"))
        found: dict[str, dict[str, TreeEntry]] = {}
        for facts, _, path in (row.partition("\t") for row in rows):
            mode, oid, stage = facts.split()
            found.setdefault(path, {})[stage] = TreeEntry(int(mode, 8), oid)
        conflicts = {p: (s.get(_BASE), s.get(_OURS), s.get(_THEIRS)) for p, s in found.items()}
        return MergedTree(tree, conflicts)

    def replace(self, tree: str, edits: Mapping[str, TreeEntry | None]) -> str:
        if not edits:
            return tree
        run = self.repository.sandbox.run
        run("read-tree", tree)
        run("update-index", "-z", "--index-info", stdin=index_info(edits, len(tree)))
        return run("write-tree", "--missing-ok").stdout.decode().strip()

    def take(self, tree: str, source: str, paths: Collection[str]) -> str:
        """`tree`, with these paths as `source` has them."""
        return self.replace(tree, dict.fromkeys(paths) | self.repository.list_tree(source, paths))

    def _read_in_merging(self, *trees: str) -> set[str]:
        """Each version of what their side changes, and whatever we may have renamed it to."""
        base, ours, theirs = map(self.repository.list_tree, trees)
        paths = {path for path, _ in base.items() ^ theirs.items()}
        if paths & (base.keys() - ours.keys()):
            paths |= base.keys() ^ ours.keys()
        entries = (side.get(path) for side in (base, ours, theirs) for path in paths)
        return {entry.oid for entry in entries if entry and entry.is_blob}

    def _store(self, kind: str, data: bytes) -> str:
        stored = self.repository.run("hash-object", "-w", "-t", kind, "--stdin", stdin=data)
        return stored.decode().strip()
