"""The commit of the user's repository that an image is built from, for its label."""

import os
import posixpath
from collections.abc import Iterable

from fork.errors import ForkError
from fork.gate import copied_files
from fork.gate.setup import GateConfig
from fork.git.user_repo import UserRepo
from fork.overlay.overlay import CONFIG_NAME, EVENTS_FOLDER
from fork.overlay.transaction import WORK

# Every gate writes to these, and no build is made of them.
_RECORDS = (EVENTS_FOLDER, "FORK.md", WORK)


def overlay_commit(setup: GateConfig) -> str | None:
    """HEAD, if a fresh clone of it would give the same build. Else no commit can be claimed."""
    overlay, build_files = setup.overlay, setup.build_files()
    needed = [CONFIG_NAME, overlay.paths.series, *build_files]
    needed += map(overlay.patch_path, overlay.series.entries)
    copied = copied_files.paths(overlay, build_files.get(setup.dockerfile or "", b""))
    try:
        tree = UserRepo(overlay.root)
        commit = tree.head()
        tracked = _listed(tree, "ls-files", "-z")
        status = _listed(tree, "status", "-z", "--porcelain", "--no-renames", "-uall")
    except ForkError:
        return None
    if not {tree.prefix + posixpath.normpath(path) for path in needed} <= set(tracked):
        return None
    for row in status:
        path = row[3:].removeprefix(tree.prefix)
        is_stray = row.startswith("??") and not _is_in(path, [*copied, ".dockerignore"])
        if not is_stray and not _is_in(path, _RECORDS):
            return None
    return commit


def _listed(tree: UserRepo, *arguments: str) -> list[str]:
    return os.fsdecode(tree.run(*arguments, "--", tree.prefix or ".").stdout).split("\0")[:-1]


def _is_in(path: str, places: Iterable[str]) -> bool:
    return any(place in (".", path) or path.startswith(f"{place}/") for place in places)
