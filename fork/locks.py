"""Kernel locks, which vanish with their process and so are never stale."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fork.progress import Progress


@contextmanager
def exclusive(lock_file: Path, guarded: str, progress: Progress) -> Iterator[None]:
    """Hold `lock_file`, waiting for whoever has it."""
    with lock_file.open("ab") as held:
        try:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            with progress(f"waiting for another fork command to finish with {guarded}"):
                fcntl.flock(held, fcntl.LOCK_EX)
        yield


@contextmanager
def on_folder(folder: Path, *, shared: bool) -> Iterator[None]:
    """Lock the folder itself, so that a reader needs to create no file."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # NFS cannot lock a folder. Writers still exclude each other there, through `exclusive`.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
