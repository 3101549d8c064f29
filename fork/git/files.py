"""Files as git sees them: bytes and one of four modes."""

from fnmatch import fnmatchcase
from typing import NamedTuple

REGULAR = 0o100644
EXECUTABLE = 0o100755
SYMLINK = 0o120000
SUBMODULE = 0o160000
LFS_POINTER = b"version https://git-lfs.github.com/spec/"  # how such a blob starts


class File(NamedTuple):
    """For a symlink `data` is its target; for a submodule, its commit id."""

    data: bytes
    mode: int = REGULAR


class TreeEntry(NamedTuple):
    mode: int
    oid: str

    @property
    def is_blob(self) -> bool:
        return self.mode != SUBMODULE


# Some of a source tree's files, by path. A path that was asked for and is not here does not exist.
Tree = dict[str, File]


def is_under(path: str, prefix: str) -> bool:
    """`prefix` is a folder, a file or a glob, as a user writes it."""
    prefix = prefix.removeprefix("./").strip("/")
    return prefix in ("", ".", path) or path.startswith(f"{prefix}/") or fnmatchcase(path, prefix)
