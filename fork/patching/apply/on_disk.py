"""Changes a plain folder's files, all or nothing.

New files are staged in the folder itself, and a journal is put beside them. Then each old file is
moved aside and each new one moved in. Until the journal is removed the change can be undone by
renames alone: on an error at once, and after a kill by the next command.
"""

import hashlib
import json
import os
import shutil
import stat
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from io import BufferedWriter, FileIO
from pathlib import Path

import msgspec

from fork import locks
from fork.errors import BadInput, Refused
from fork.git.files import EXECUTABLE, REGULAR, SYMLINK, File, Tree
from fork.overlay.transaction import flush
from fork.patching.paths import parents

STAGING = ".fork-staging"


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
        mode = _mode_of(folder / path)
        if stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            tree[path] = read_file(folder / path)
        elif mode and not (stat.S_ISDIR(mode) and any(p.startswith(f"{path}/") for p in paths)):
            kind = "a folder" if stat.S_ISDIR(mode) else "a special file"
            raise Refused(f"{path} is {kind}, not a regular file", hint="check the folder's name")
    return tree


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """Keep other commands out, and first undo what a killed one had begun."""
    with locks.on_folder(folder, shared=False):
        _undo(folder)
        yield


def change_files(folder: Path, changes: Mapping[str, File | None]) -> None:
    """Write `changes`, in which None deletes a file. The caller must be `holding` the folder."""
    staging = folder / STAGING
    if any(path.partition("/")[0] == STAGING for path in changes):
        raise Refused(f"a patch writes to {STAGING}", hint="give that folder another name")
    staging.mkdir()
    try:
        for number, (path, file) in enumerate(changes.items()):
            if file:
                _stage(staging / f"{number}.new", file, folder, path)
        _date_alike(list(staging.iterdir()))
        journal = [(path, file and _digest(file)) for path, file in changes.items()]
        (staging / "draft").write_text(json.dumps(journal))
        flush(staging)
        (staging / "draft").rename(staging / "journal")
        _swap(folder, changes)
        (staging / "journal").unlink()
    finally:
        _undo(folder)


def read_file(path: Path | str) -> File:
    if stat.S_ISLNK(mode := os.lstat(path).st_mode):
        return File(os.readlink(os.fsencode(path)), SYMLINK)  # noqa: PTH115 (Path tidies the target)
    with FileIO(path) as file:
        return File(file.readall(), EXECUTABLE if mode & stat.S_IXUSR else REGULAR)


def create_file(path: Path | str, file: File) -> None:
    """Make a file or link where there is none; the umask decides who may read it."""
    if file.mode == SYMLINK:
        Path(path).symlink_to(os.fsdecode(file.data))
        return
    permissions = 0o777 if file.mode == EXECUTABLE else 0o666
    with BufferedWriter(FileIO(path, "x", opener=partial(os.open, mode=permissions))) as out:
        out.write(file.data)


def obstacle_above(folder: Path, path: str) -> str | None:
    """The first thing on the way to `path` that exists and is not a real folder."""
    for parent in parents(path):
        if not stat.S_ISDIR(mode := _mode_of(folder / parent)):
            return parent if mode else None
    return None


def _stage(staged: Path, file: File, folder: Path, path: str) -> None:
    """A file keeps its owner and permissions, but for a change in whether it may be run."""
    create_file(staged, file)
    if file.mode == SYMLINK or not _is_file(folder, path) or (folder / path).is_symlink():
        return
    old = (folder / path).stat()
    permissions = stat.S_IMODE(old.st_mode)
    if (file.mode == EXECUTABLE) != bool(permissions & stat.S_IXUSR):
        runnable = (permissions & 0o444) >> 2 if file.mode == EXECUTABLE else 0
        permissions = permissions & ~0o111 | runnable
    with suppress(PermissionError):
        os.chown(staged, old.st_uid, old.st_gid)
    staged.chmod(permissions)


def _date_alike(staged: list[Path]) -> None:
    """Or make would take a generated file for older than its source, by the order of writing."""
    newest = max((path.lstat().st_mtime_ns for path in staged), default=0)
    for path in staged:
        with suppress(PermissionError):  # it was given to another owner
            os.utime(path, ns=(newest, newest), follow_symlinks=False)


def _swap(folder: Path, changes: Mapping[str, File | None]) -> None:
    staging = folder / STAGING
    # Deletions first: a file may give way to a folder, or the reverse.
    for number, (path, file) in sorted(enumerate(changes.items()), key=lambda row: bool(row[1][1])):
        if _is_file(folder, path):
            (folder / path).rename(staging / f"{number}.old")
        if file:
            _move_in(staging / f"{number}.new", folder, path)
        else:
            _prune(folder, path)


def _undo(folder: Path) -> None:
    """Take back the change that the journal describes, if there is one, and clear the staging."""
    staging = folder / STAGING
    if not stat.S_ISDIR(_mode_of(staging)):
        return
    if (staging / "journal").is_file():
        journal = list(enumerate(_read_journal(staging / "journal")))
        for number, (path, digest) in journal:
            if digest and not _mode_of(staging / f"{number}.new") and _is_file(folder, path):
                if _digest(read_file(folder / path)) != digest:
                    raise _edited_since(path)
                (folder / path).rename(staging / f"{number}.new")
            if digest and not _mode_of(staging / f"{number}.old"):
                _prune(folder, path)
        for number, (path, _) in journal:
            if _mode_of(staging / f"{number}.old"):
                _move_in(staging / f"{number}.old", folder, path)
        (staging / "journal").unlink()
    shutil.rmtree(staging, ignore_errors=True)  # the change stands; a later command can tidy up


def _read_journal(path: Path) -> list[tuple[str, str | None]]:
    try:
        return msgspec.convert(json.loads(path.read_bytes()), list[tuple[str, str | None]])
    except (ValueError, RecursionError):
        hint = f"the folder may be half changed: reinstall or restore it, and delete {path.parent}"
        raise BadInput("is damaged", hint=hint, file=path) from None


def _move_in(staged: Path, folder: Path, path: str) -> None:
    if obstacle_above(folder, path) or _is_file(folder, path) or not _stays_inside(path):
        raise _edited_since(path)
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    staged.rename(folder / path)


def _prune(folder: Path, path: str) -> None:
    """Remove the folders that losing `path` has left empty, as git and GNU patch do."""
    if _stays_inside(path) and not obstacle_above(folder, path):
        for parent in reversed(parents(path)):
            with suppress(OSError):
                (folder / parent).rmdir()


def _mode_of(path: Path) -> int:
    """What lstat says of `path`; 0 where there is nothing."""
    try:
        return path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return 0


def _is_file(folder: Path, path: str) -> bool:
    mode = _stays_inside(path) and not obstacle_above(folder, path) and _mode_of(folder / path)
    return bool(mode) and not stat.S_ISDIR(mode)


def _stays_inside(path: str) -> bool:
    """A journal is only a file that was found in the folder, so its paths are checked too."""
    return not {"", "..", ".git"} & set(path.split("/"))


def _digest(file: File) -> str:
    return hashlib.sha256(file.data).hexdigest()


def _edited_since(path: str) -> Refused:
    return Refused(
        f"{path} was edited after a command had begun to change it",
        hint="move it aside and run the command again, which puts the old file back",
    )
