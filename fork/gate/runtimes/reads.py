"""Which of a tree's files were read, told by their access times.

A server or a test may well import an installed copy of the project instead of its arm's tree. Every
arm is then the same program, and a pass says nothing about the patch.
"""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fork.gate.plan.arms import BuildSpec
from fork.gate.runtimes.protocol import Unread
from fork.series.guards.fix_tests import is_test_file

_NEVER_NS = 86_400 * 10**9  # before any modification time, so `relatime` records the first read


def forget(tree: Path) -> None:
    for path in _files(tree):
        _age(path)


def unread(spec: BuildSpec, tree: Path) -> Unread:
    """The patched files that were never read. Empty if access times are not kept."""
    if not _keeps_access_times(tree.parent):
        return Unread()
    touched = [path for path in spec.paths if (tree / path).is_file()]
    return Unread(
        [path for path in touched if not _was_read(tree / path)],
        [patch.name for patch in spec.watched if not _reached(tree, patch.paths)],
        whole_tree=not any(map(_was_read, _files(tree))),
    )


def forget_like(
    tree: Path, sources: Sequence[str], built: Sequence[Path], but: Collection[Path]
) -> list[Path]:
    """Returns the files that are like `sources` (of their kinds, in their top folders, and no
    tests), and those that were `built`."""
    tops = {top if (top := tree / path.partition("/")[0]).is_dir() else tree for path in sources}
    kinds = {Path(path).suffix for path in sources}
    found = [path for top in tops for path in _files(top) if path.suffix in kinds]
    found = [path for path in found if not is_test_file(str(path.relative_to(tree)))]
    found += (path for path in built if sources and path.exists())
    for path in found:
        if path not in but:
            _age(path)
    return found


@contextmanager
def noting(tree: Path, read: set[Path]) -> Iterator[None]:
    """Adds the files that are first read meanwhile to `read`."""
    waiting = [path for path in _files(tree) if not _was_read(path)]
    yield
    read.update(path for path in waiting if path.exists() and _was_read(path))


def beyond(tree: Path, known: Collection[str]) -> list[Path]:
    return [path for path in _files(tree) if str(path.relative_to(tree)) not in known]


def none_read(tree: Path, files: Sequence[Path]) -> bool:
    known = bool(files) and _keeps_access_times(tree.parent)
    return known and not any(_was_read(path) for path in files if path.exists())


def _reached(tree: Path, paths: frozenset[str]) -> bool:
    """Whether any file in these paths' top folders was read: upstream may have moved the code."""
    tops = [tree / path.partition("/")[0] for path in paths]
    folders = {top if top.is_dir() else tree for top in tops}
    return any(_was_read(path) for folder in folders for path in _files(folder))


def _keeps_access_times(folder: Path) -> bool:
    canary = folder / "canary"
    canary.write_bytes(b".")
    _age(canary)
    canary.read_bytes()
    return _was_read(canary)


def _files(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from (path for name in names if not (path := Path(parent, name)).is_symlink())


def _age(path: Path) -> None:
    os.utime(path, ns=(_NEVER_NS, path.stat().st_mtime_ns))


def _was_read(path: Path) -> bool:
    return path.stat().st_atime_ns != _NEVER_NS
