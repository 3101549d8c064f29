"""Finds the overlays below a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from fork.git.runner import run_git
from fork.git.user.ignore_rules import ignored_without_git
from fork.git.user.repo import top_folder
from fork.overlay.config.model import Paths
from fork.overlay.overlay import CONFIG_NAME, EVENT_FILES, has_lost_config
from fork.overlay.transaction import WORK

_TOOL_FOLDERS = frozenset((".git", WORK, "node_modules"))
_MARKS = (CONFIG_NAME, Paths().map)
# Not `test`, which is as often the name of a deployment.
FIXTURE_FOLDERS = frozenset(("tests", "testdata", "fixtures"))


def find_overlays(folder: Path, *, with_fixtures: bool = False) -> list[str]:
    """Each folder at or below `folder` that has a fork.yaml, or has lost it: sorted, relative,
    with slashes, and "." for `folder` itself. One overlay may lie inside another.

    Left out: what git ignores, virtual environments, repositories inside a repository, and
    whatever lies behind a symbolic link.
    """
    folder = folder.absolute()
    in_git = top_folder(folder) is not None and not _is_ignored(folder)
    roots = _listed_by_git(folder) if in_git else None
    found = {
        root.relative_to(folder)
        for root in set(_walk(folder, folder) if roots is None else roots)
        if _may_have_config(root) or has_lost_config(root)
    }
    return [
        path.as_posix()
        for path in sorted(found)
        if not any(_belongs_to_a_tool(folder / each) for each in (path, *path.parents)[:-1])
        and (with_fixtures or not is_fixture(path.as_posix()))
    ]


def is_fixture(path: str) -> bool:
    return not FIXTURE_FOLDERS.isdisjoint(path.split("/")[:-1])


def _listed_by_git(folder: Path) -> list[Path] | None:
    """None if git cannot say, as in a repository of another user's."""
    listing = run_git(
        *("ls-files", "-z", "--cached", "--others", "--exclude-standard"),
        *("--", *(f":(glob)**/{name}" for name in (*_MARKS, EVENT_FILES))),
        cwd=folder,
        env={"GIT_LITERAL_PATHSPECS": "0"},
        ok=None,
        user_config=True,
    )
    files = [folder / name for name in os.fsdecode(listing.stdout).split("\0")[:-1]]
    roots = [file.parent for file in files if file.name in _MARKS]
    roots += (file.parent.parent for file in files if file.match(EVENT_FILES))
    return None if listing.status else [root for root in roots if root.is_relative_to(folder)]


def _is_ignored(folder: Path) -> bool:
    """Then git would list nothing, though the user asked about this very folder."""
    query = ("check-ignore", "-q", ".")
    env = {"GIT_LITERAL_PATHSPECS": "0"}
    is_top = (folder / ".git").exists()
    return not is_top and not run_git(*query, cwd=folder, env=env, ok=None, user_config=True).status


def _walk(folder: Path, top: Path) -> Iterator[Path]:
    """The folders that may be overlays, where no repository holds them all."""
    if os.path.lexists(folder / ".git") and (listed := _listed_by_git(folder)) is not None:
        yield from listed
        return
    yield folder
    try:
        with os.scandir(folder) as entries:
            below = [Path(entry) for entry in entries if entry.is_dir(follow_symlinks=False)]
        names = {each.relative_to(top).as_posix() for each in below if not _belongs_to_a_tool(each)}
        names -= ignored_without_git(top, names)
    except PermissionError:
        return
    for name in names:
        yield from _walk(top / name, top)


def _belongs_to_a_tool(folder: Path) -> bool:
    marks = ("pyvenv.cfg", "conda-meta")
    return folder.name in _TOOL_FOLDERS or any(os.path.lexists(folder / mark) for mark in marks)


def _may_have_config(folder: Path) -> bool:
    """A broken link counts, and a folder that we may not read: to pass over it would pass it."""
    try:
        (folder / CONFIG_NAME).lstat()
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
