"""What a commit's .gitattributes files do to a file on its way into a checkout or an archive."""

import os
import re
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path

from fork.git.files import SUBMODULE, SYMLINK
from fork.git.repository import Repository

_NAME = ".gitattributes"
_ASKED = (
    "text",
    "eol",
    "filter",
    "working-tree-encoding",
    "ident",
    "export-subst",
    "export-ignore",
)


def attributes_of(
    repository: Repository, commit: str, paths: Collection[str]
) -> dict[str, dict[str, str]]:
    """For each path, the attributes that it has, as `git check-attr` words their values."""
    folders = {path[: slash.end()] for path in paths for slash in re.finditer("/", path)}
    listing = repository.list_tree(commit, [f"{folder}{_NAME}" for folder in ("", *folders)])
    listing = {path: e for path, e in listing.items() if e.mode not in (SYMLINK, SUBMODULE)}
    if not listing:
        return {path: {} for path in paths}
    with tempfile.TemporaryDirectory(prefix="forkgate-") as tree:
        for path, file in repository.read_entries([listing])[0].items():
            Path(tree, path).parent.mkdir(parents=True, exist_ok=True)
            Path(tree, path).write_bytes(file.data)
        asked = b"".join(os.fsencode(path) + b"\0" for path in (*paths, *folders))
        command = (f"--work-tree={tree}", "check-attr", "-z", "--stdin", *_ASKED)
        fields = iter(os.fsdecode(repository.run(*command, stdin=asked)).split("\0")[:-1])
    found: dict[str, dict[str, str]] = {path: {} for path in (*paths, *folders)}
    for path, name, value in zip(fields, fields, fields, strict=True):
        if value != "unspecified":
            found[path][name] = value
    # Alone among them, export-ignore on a folder holds for all that is in it.
    ignored = tuple(folder for folder in folders if found[folder].get("export-ignore") == "set")
    return {
        p: found[p] | ({"export-ignore": "set"} if p.startswith(ignored) else {}) for p in paths
    }


def conversion_of(attributes: Mapping[str, str], blob: bytes) -> str | None:
    """How a release's copy of a file differs from its blob, in words for the user."""
    is_binary = b"\0" in blob or attributes.get("text") == "unset"
    encoding = attributes.get("working-tree-encoding", "UTF-8")
    conversions = {
        "is left out of release archives (export-ignore)": attributes.get("export-ignore") == "set",
        "is only a pointer in git (filter=lfs)": attributes.get("filter") == "lfs",
        f"is {encoding} in a release, and UTF-8 in git": encoding.upper() not in ("UTF-8", "UNSET"),
        "has CRLF in a release, and LF in git (eol=crlf)": (
            attributes.get("eol") == "crlf" and not is_binary and b"\r\n" not in blob
        ),
        "has $Format$ filled in by `git archive` (export-subst)": (
            attributes.get("export-subst") == "set" and b"$Format:" in blob
        ),
        "has $Id$ filled in in a release (ident)": (
            attributes.get("ident") == "set" and b"$Id$" in blob
        ),
    }
    return next((words for words, holds in conversions.items() if holds), None)
