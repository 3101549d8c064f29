"""An arm's whole source tree: its git id, and its files in a folder."""

import hashlib
import os
import shutil
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from fork.errors import Refused, Undetermined
from fork.gate.plan.arms import BuildSpec
from fork.git.files import SUBMODULE, SYMLINK, File, Tree, TreeEntry
from fork.git.repository import Repository, blob_ids
from fork.patching.apply.on_disk import create_file, obstacle_above

_BLOBS_AT_ONCE = 2000


class Trees:
    """Safe from any thread."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._lock = threading.Lock()

    def entries(self, spec: BuildSpec) -> dict[str, TreeEntry]:
        return self._untouched(spec) | {
            path: TreeEntry(file.mode, self._hash("blob", file.data))
            for path, file in spec.patched.items()
        }

    def files(self, spec: BuildSpec, is_wanted: Callable[[str], bool]) -> Tree:
        return dict(self._files(spec, is_wanted))

    def id_of(self, spec: BuildSpec) -> str:
        """What `git write-tree` would say."""
        top: dict[bytes, Any] = {}
        for path, entry in self.entries(spec).items():
            *folders, name = os.fsencode(path).split(b"/")
            level = top
            for folder in folders:
                level = level.setdefault(folder + b"/", {})
            level[name] = entry
        return self._tree_id(top)

    def write(self, spec: BuildSpec, folder: Path) -> None:
        folder.mkdir(parents=True)
        links = []
        for path, file in self._files(spec, bool):
            if {"", ".", ".."} & set(path.split("/")):
                raise Refused(f"upstream's tree holds the path {path}", hint="tell upstream")
            if file.mode == SYMLINK:
                links.append((path, file))  # last, so that nothing is written through one
            else:
                _create(folder / path, file)
        for path, file in links:
            if not obstacle_above(folder, path):
                _create(folder / path, file)

    def _files(
        self, spec: BuildSpec, is_wanted: Callable[[str], bool]
    ) -> Iterator[tuple[str, File]]:
        yield from ((path, file) for path, file in spec.patched.items() if is_wanted(path))
        untouched = {p: entry for p, entry in self._untouched(spec).items() if is_wanted(p)}
        with self._lock:
            self._repository.fetch_blobs(blob_ids([untouched]))
        entries = list(untouched.items())
        for start in range(0, len(entries), _BLOBS_AT_ONCE):
            with self._lock:
                batch = self._repository.read_entries([dict(entries[start:][:_BLOBS_AT_ONCE])])
            yield from batch[0].items()

    def _untouched(self, spec: BuildSpec) -> dict[str, TreeEntry]:
        with self._lock:
            listing = self._repository.list_tree(spec.commit)
        return {path: entry for path, entry in listing.items() if path not in spec.stock}

    def _tree_id(self, level: dict[bytes, Any]) -> str:
        rows = []
        for name, item in sorted(level.items()):
            mode, oid = (0o40000, self._tree_id(item)) if isinstance(item, dict) else item
            rows.append(b"%o %s\0%s" % (mode, name.rstrip(b"/"), bytes.fromhex(oid)))
        return self._hash("tree", b"".join(rows))

    def _hash(self, kind: str, data: bytes) -> str:
        header = f"{kind} {len(data)}\0".encode()
        return hashlib.new(self._repository.object_format, header + data).hexdigest()


def put_file(tree: Path, path: str, file: File | None) -> None:
    """Write, replace or remove one file of a tree, and never through a link."""
    if link := obstacle_above(tree, path):
        raise Undetermined(
            f"{path} cannot be written, since {link} is no folder", hint="tell upstream"
        )
    if (tree / path).is_dir() and not (tree / path).is_symlink():
        shutil.rmtree(tree / path)
    (tree / path).unlink(missing_ok=True)
    if file is not None:
        _create(tree / path, file)


def _create(path: Path, file: File) -> None:
    (path if file.mode == SUBMODULE else path.parent).mkdir(parents=True, exist_ok=True)
    if file.mode != SUBMODULE:
        create_file(path, file)
