"""Reads a plain folder's files, and never through a symlink."""

import os
import stat
from collections.abc import Collection
from pathlib import Path

from fork.errors import Refused
from fork.git.files import EXECUTABLE, REGULAR, SYMLINK, File, Tree
from fork.patching.names import parents


def read_files(folder: Path, paths: Collection[str]) -> Tree:
    """Those of `paths` that are files or links. What blocks the way to one is refused, unless it
    is among `paths` itself, and so may be about to go."""
    tree = {}
    for path in paths:
        if obstacle := obstacle_above(folder, path):
            if obstacle in paths:
                continue
            kind = "a symlink" if (folder / obstacle).is_symlink() else "not a folder"
            raise Refused(
                f"{path} lies under {obstacle}, which is {kind}",
                hint="name the folder that really holds the files; nothing was changed",
            )
        mode = mode_of(folder / path)
        if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            tree[path] = read_file(folder / path, mode)
        elif mode and not (stat.S_ISDIR(mode) and any(p.startswith(f"{path}/") for p in paths)):
            kind = "a folder" if stat.S_ISDIR(mode) else "a special file"
            raise Refused(f"{path} is {kind}, not a regular file", hint="check the folder's name")
    return tree


def read_file(path: Path, mode: int) -> File:
    """`mode` is what lstat says of it."""
    if stat.S_ISLNK(mode):
        return File(os.readlink(bytes(path)), SYMLINK)  # noqa: PTH115 (Path tidies the target)
    return File(path.read_bytes(), EXECUTABLE if mode & stat.S_IXUSR else REGULAR)


def create_file(path: Path, file: File) -> None:
    """Make a file or link where there is none; the umask decides who may read it."""
    if file.mode == SYMLINK:
        path.symlink_to(os.fsdecode(file.data))
        return
    permissions = 0o777 if file.mode == EXECUTABLE else 0o666
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions), "wb") as out:
        out.write(file.data)


def obstacle_above(folder: Path, path: str) -> str | None:
    """The first thing on the way to `path` that exists and is not a real folder."""
    for parent in parents(path):
        if not stat.S_ISDIR(mode := mode_of(folder / parent)):
            return parent if mode else None
    return None


def mode_of(path: Path) -> int:
    """0 where there is nothing."""
    try:
        return path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return 0
