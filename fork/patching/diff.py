"""Diffs files held in memory, with git."""

import os
import zlib
from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from fork.git.files import SUBMODULE, File
from fork.git.runner import Sandbox
from fork.patching.apply import changes_between, part_of


@cache
def scratch() -> Sandbox:
    return Sandbox()


def diff_trees(before: Mapping[str, File], after: Mapping[str, File], *, strip: int = 1) -> bytes:
    """A git diff that applies with -p`strip`; empty if nothing differs."""
    if not (changed := changes_between(before, after)):
        return b""
    return (
        scratch()
        .run(
            *("diff-tree", "-p", "--binary", "--abbrev=12"),
            # The names in a rename have no prefix, so a deeper strip would eat into them.
            "--find-renames" if strip <= 1 else "--no-renames",
            *(f"--src-prefix={'a/' * strip}", f"--dst-prefix={'b/' * strip}"),
            *(_store_tree(part_of(side, changed)).hex() for side in (before, after)),
        )
        .stdout
    )


def _store_tree(files: Mapping[str, File]) -> bytes:
    entries: dict[bytes, tuple[int, bytes]] = {}
    folders: dict[str, dict[str, File]] = defaultdict(dict)
    for path, file in files.items():
        name, _, rest = path.partition("/")
        if rest:
            folders[name][rest] = file
        elif file.mode == SUBMODULE:
            entries[os.fsencode(name)] = (file.mode, bytes.fromhex(file.data[:40].decode()))
        else:
            entries[os.fsencode(name)] = (file.mode, _store(b"blob", file.data))
    for name, inside in folders.items():
        entries[os.fsencode(name) + b"/"] = (0o40000, _store_tree(inside))  # git sorts it so
    rows = (
        b"%o %s\0%s" % (mode, key.rstrip(b"/"), oid) for key, (mode, oid) in sorted(entries.items())
    )
    return _store(b"tree", b"".join(rows))


def _store(kind: bytes, data: bytes) -> bytes:
    """Write a loose object ourselves, which saves two git processes a diff."""
    import hashlib

    stored = b"%s %d\0%s" % (kind, len(data), data)
    oid = hashlib.sha1(stored, usedforsecurity=False).digest()
    path = scratch().git_dir / "objects" / oid[:1].hex() / oid[1:].hex()
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(zlib.compress(stored, level=0))
    return oid
