"""A plain folder's files, read without following a symlink."""

import os
import stat
from pathlib import Path

from fork.git.files import EXECUTABLE, REGULAR, SYMLINK, File


def read_file(path: Path, mode: int) -> File:
    """`mode` is what lstat says of it."""
    if stat.S_ISLNK(mode):
        return File(os.readlink(bytes(path)), SYMLINK)  # noqa: PTH115 (Path tidies the target)
    return File(path.read_bytes(), EXECUTABLE if mode & stat.S_IXUSR else REGULAR)
