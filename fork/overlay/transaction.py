"""Changes several files as one step.

New contents are staged under `.fork/`. Moving the journal into place commits the change; what is
left then is renames and deletions, which need no space and which the next command can finish.
"""

import errno
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec

from fork import locks
from fork.errors import BadInput, Refused
from fork.git.user.repo import top_folder

WORK = ".fork"

# A path, whether it is written or deleted, and its old digest.
_JournalEntry = tuple[str, bool, str | None]


def work_folder(root: Path) -> Path:
    """Make `.fork/`, which git ignores, and return it."""
    folder = root / WORK
    folder.mkdir(exist_ok=True)
    ignore = folder / ".gitignore"
    if not ignore.is_file() or not ignore.stat().st_size:
        ignore.write_bytes(b"*\n")
    return folder


def is_unfinished(root: Path) -> bool:
    return _journal(root).is_file()


def publish(root: Path, changes: Mapping[str, bytes | None]) -> None:
    """Write (or, for None, delete) these files under `root`. The caller holds the write lock."""
    if not changes:
        return
    staging = work_folder(root) / "staging"
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    targets = _Targets(root)
    try:
        steps = [
            _stage(targets, path, data, staging / str(number))
            for number, (path, data) in enumerate(changes.items())
        ]
        (staging / "draft").write_text(json.dumps(steps))
        flush(staging)
    except BaseException:
        shutil.rmtree(staging, ignore_errors=True)
        raise
    with locks.on_folder(root, shared=False):
        (staging / "draft").rename(_journal(root))
        _carry_out(root, targets)


def finish(root: Path) -> None:
    """Complete a change that a killed command had committed. The caller holds the write lock."""
    if is_unfinished(root):
        with locks.on_folder(root, shared=False):
            _carry_out(root, _Targets(root))


def flush(folder: Path) -> None:
    """Wait until the folder and the files in it are on the disk."""
    with os.scandir(folder) as entries:
        paths = [entry.path for entry in entries if not entry.is_symlink()]
    # Starting every write before waiting for the first lets the disk take them together.
    for action in (_start_writing, os.fsync):
        for path in (*paths, str(folder)):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                action(descriptor)
            finally:
                os.close(descriptor)


def _journal(root: Path) -> Path:
    return root / WORK / "staging" / "journal"


def _read_journal(root: Path) -> list[_JournalEntry]:
    """Refuses a damaged journal: only a person can then tell how far the change got."""
    journal = _journal(root)
    with suppress(ValueError, RecursionError, msgspec.ValidationError):
        steps = msgspec.convert(json.loads(journal.read_bytes()), list[_JournalEntry])
        if all(path and "\0" not in path for path, _, _ in steps):
            return steps
    raise BadInput(
        "is damaged, so the change that a killed command began cannot be finished",
        hint=f"delete {journal.parent}, then look for half a change with `git status` and "
        "`fork check`",
        file=journal.relative_to(root),
    )


class _Targets:
    """Where paths lead. A write goes through a link, so the link survives, but never out of the
    overlay or into git's own files. A path that starts with `..` may be anywhere in the overlay's
    repository. Each folder is looked up, and made, only once."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._folder = cache(lambda name: self._inside(self._root / name, name))
        self.make_folder = cache(self._make_folder)

    def of(self, path: str, writes: bool) -> Path:
        folder, _, name = path.rpartition("/")
        target = self._folder(folder) / name
        return self._inside(target, path) if writes and target.is_symlink() else target

    def _inside(self, named: Path, label: str) -> Path:
        real = named.resolve()
        bound = (label.split("/")[0] == ".." and top_folder(self._root)) or self._root
        if not real.is_relative_to(bound) or ".git" in real.relative_to(bound).parts:
            raise BadInput(
                "leads out of the overlay", hint="replace the link by a copy", file=label
            )
        return real

    def _make_folder(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(folder))


def _stage(targets: _Targets, path: str, data: bytes | None, staged: Path) -> _JournalEntry:
    target = targets.of(path, data is not None)
    targets.make_folder(target.parent)
    before = _digest(target)
    if data is not None:
        staged.write_bytes(data)
        if before:
            shutil.copymode(target, staged)
    return path, data is not None, before


def _carry_out(root: Path, targets: _Targets) -> None:
    """Make the journal's changes that are not yet made, unless a file was edited since."""
    staging = _journal(root).parent
    waiting = {entry.name for entry in staging.iterdir()}
    pending = []
    for number, (path, writes, before) in enumerate(_read_journal(root)):
        target = targets.of(path, writes)
        if str(number) in waiting if writes else os.path.lexists(target):
            if _digest(target) not in (before, None):
                raise Refused(
                    "was edited after a command was killed while changing it",
                    hint="move it aside, run the command again to finish, then redo your edit",
                    file=path,
                )
            pending.append((f"{staging}/{number}" if writes else None, target))
    for source, target in pending:
        if source is None:
            target.unlink()
        else:
            targets.make_folder(target.parent)
            shutil.move(source, target)
    _journal(root).unlink()
    shutil.rmtree(staging)


def _start_writing(descriptor: int) -> None:
    if sys.platform == "linux":
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def _digest(path: Path) -> str | None:
    try:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    except FileNotFoundError:
        return None
