"""Changes several files as one step.

New contents are staged under `.fork/`. Moving the journal into place commits the change; what is
left then is renames and deletions, which need no space and which the next command can finish.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from fork import locks
from fork.errors import BadInput, Refused

WORK = ".fork"


def work_folder(root: Path) -> Path:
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
    try:
        steps = [
            _stage(root, path, data, staging / str(number))
            for number, (path, data) in enumerate(changes.items())
        ]
        (staging / "draft").write_text(json.dumps(steps))
        flush(staging)
    except BaseException:
        shutil.rmtree(staging, ignore_errors=True)
        raise
    with locks.on_folder(root, shared=False):
        (staging / "draft").rename(_journal(root))
        _carry_out(root)


def finish(root: Path) -> None:
    """Complete a change that a killed command had committed. The caller holds the write lock."""
    if is_unfinished(root):
        with locks.on_folder(root, shared=False):
            _carry_out(root)


def _journal(root: Path) -> Path:
    return root / WORK / "staging" / "journal"


def _stage(root: Path, path: str, data: bytes | None, staged: Path) -> tuple[str, bool, str | None]:
    target = _target(root, path, data is not None)
    if data is not None:
        staged.write_bytes(data)
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.is_file():
            shutil.copymode(target, staged)
    if target.is_dir() or not os.access(target.parent, os.W_OK):
        raise BadInput("cannot be written", hint="check what it is and who owns it", file=path)
    return path, data is not None, _digest(target)


def _target(root: Path, path: str, writes: bool) -> Path:
    """A write goes through a link, so the link survives, but never out of the overlay."""
    named = root / path
    target = named.resolve() if writes else named.parent.resolve() / named.name
    if not target.is_relative_to(root.resolve()):
        raise BadInput("leads out of the overlay", hint="replace the link by a copy", file=path)
    return target


def _carry_out(root: Path) -> None:
    staging = _journal(root).parent
    pending = []
    for number, (path, writes, before) in enumerate(json.loads(_journal(root).read_bytes())):
        target, staged = _target(root, path, writes), staging / str(number)
        if staged.exists() if writes else os.path.lexists(target):
            if _digest(target) not in (before, None):
                raise Refused(
                    "was edited after a command was killed while changing it",
                    hint="move it aside, run the command again to finish, then redo your edit",
                    file=path,
                )
            pending.append((staged if writes else None, target))
    for source, target in pending:
        if source is None:
            target.unlink()
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(source, target)
    _journal(root).unlink()
    shutil.rmtree(staging)


def flush(folder: Path) -> None:
    for path in (*(entry for entry in folder.iterdir() if not entry.is_symlink()), folder):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None
