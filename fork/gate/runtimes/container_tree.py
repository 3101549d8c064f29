"""The tree in which a job starts inside a container: the arm's tests, around the installed code.

It holds none of upstream's sources, only links to where the image has them, so that a test cannot
pass on a copy that is not the one that ships.
"""

import io
import os
import posixpath
import tarfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import Protocol

from fork.gate.images.release_files import installed_at
from fork.gate.plan.arms import BuildSpec
from fork.gate.runtimes.protocol import Job
from fork.git.files import SYMLINK, File, Tree
from fork.series.guards.fix_tests import is_code, is_test_file

_FOLDER = "/.forkgate"
REPORT = f"{_FOLDER}/junit.xml"


class TreeFiles(Protocol):
    def files(self, spec: BuildSpec, is_wanted: Callable[[str], bool]) -> Tree: ...


def top_of(spec: BuildSpec, folder: str = _FOLDER) -> str:
    """An image that holds the whole tree is used where it is. Else it is made in `folder`."""
    whole = (place for key, place in spec.installed.items() if _key(key) == ".")
    return next(whole, f"{folder}/tree").rstrip("/") or "/"


def archive(spec: BuildSpec, job: Job, trees: TreeFiles, test_paths: Sequence[str]) -> bytes:
    """A tar file to unpack at the container's root."""
    return _tar(files_for(spec, job, trees, test_paths, _FOLDER), top_of(spec))


def files_for(
    spec: BuildSpec, job: Job, trees: TreeFiles, test_paths: Sequence[str], folder: str
) -> Tree:
    """The files that a job needs in the container, by absolute path."""
    top, is_wanted = top_of(spec, folder), partial(is_needed, spec, job.tests, test_paths)
    files: Tree = {
        installed_at(path, spec.installed) or posixpath.join(top, path): file
        for path, file in {**trees.files(spec, is_wanted), **job.files}.items()
    }
    if top.startswith(folder):
        keys = [_key(key) for key in spec.installed]
        single_files = trees.files(spec, keys.__contains__)
        for key in (k for k in keys if not any(k.startswith(f"{other}/") for other in keys)):
            place = installed_at(key if key in single_files else f"{key}/", spec.installed) or ""
            files[f"{top}/{key}"] = File(os.fsencode(place), SYMLINK)
    return files


def is_needed(spec: BuildSpec, tests: Sequence[str], test_paths: Sequence[str], path: str) -> bool:
    """Tests, and the files beside and above them, such as the runner's settings."""
    if is_test_file(path, test_paths):
        return bool(tests)
    is_source = installed_at(path, spec.installed) or path in spec.paths
    is_source = is_source or (is_code(path) and "conf" not in posixpath.basename(path))
    folder = PurePosixPath(path).parent
    return not is_source and any(folder in PurePosixPath(test).parents for test in tests)


def _key(key: str) -> str:
    return posixpath.normpath(key).strip("/") or "."


def _tar(files: Tree, top: str) -> bytes:
    above = {
        str(folder)
        for path in (*files, f"{top}/x", REPORT)
        for folder in PurePosixPath(path).parents
    }
    return tar_of(files, sorted(folder for folder in above if folder.startswith(_FOLDER)))


def tar_of(files: Tree, folders: Sequence[str] = ()) -> bytes:
    """To unpack at a container's root. Both are given by their paths there."""
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w") as tar:
        for folder in folders:
            entry = tarfile.TarInfo(folder.lstrip("/"))
            entry.type, entry.mode = tarfile.DIRTYPE, 0o777  # the image's user need not be root
            tar.addfile(entry)
        for path, file in files.items():
            entry = tarfile.TarInfo(path.lstrip("/"))
            entry.mode, entry.mtime = file.mode & 0o777, int(time.time())
            if file.mode == SYMLINK:
                entry.type, entry.linkname = tarfile.SYMTYPE, os.fsdecode(file.data)
            else:
                entry.size = len(file.data)
            tar.addfile(entry, io.BytesIO(file.data))
    return data.getvalue()
