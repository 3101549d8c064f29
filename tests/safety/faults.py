"""Runs a command in a child process, and strikes at its changes to a folder."""

import errno
import itertools
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.support.cli import fork

_CHANGES = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "os.symlink"}
_NEED_SPACE = {"open", "os.mkdir", "os.rename"}
_SCRATCH = ("/.fork/lock", "/.fork/arms", "/.fork/logs")
_FINISHED_FIRST = 100


def kill(path):
    os.kill(os.getpid(), signal.SIGKILL)


def disk_full(path):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)


def _is_real(event, path, folder):
    """Leaves out what changes nothing that a later command could read."""
    if event == "os.mkdir" and Path(path).is_dir():
        return False
    return path.startswith(folder) and not any(part in path for part in _SCRATCH)


def _run_with_fault(folder, arguments, fault, nth):
    """The exit code (negative for a signal), or _FINISHED_FIRST if there was no Nth change."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    changes = 0

    def watch(event, details):
        nonlocal changes
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        can_fail = (writes or event in _CHANGES) and (fault != disk_full or event in _NEED_SPACE)
        if can_fail and _is_real(event, str(details[0]), str(folder)):
            changes += 1
            if changes >= nth:
                fault(details[0])

    code = 99
    try:
        sys.addaudithook(watch)
        code = fork(folder, *arguments, expect=None).code
    finally:
        os._exit(code if changes >= nth else _FINISHED_FIRST)


def after_each_fault(folder, arguments, fault):
    """Leaves the folder as the fault would at each change in turn, and yields the exit code."""
    with tempfile.TemporaryDirectory() as aside:
        start = shutil.copytree(folder, Path(aside, "start"), symlinks=True)
        for nth in itertools.count(1):
            if (code := _run_with_fault(folder, arguments, fault, nth)) == _FINISHED_FIRST:
                return
            yield code
            shutil.rmtree(folder)
            shutil.copytree(start, folder, symlinks=True)


def after_each_kill(folder, arguments, expect=0):
    """The same for a kill. That leaves the folder as it is at that moment, so one run is enough."""
    numbers = itertools.count(1)

    def keep_a_copy(_path):
        in_use = shutil.ignore_patterns("arms")
        shutil.copytree(folder, Path(aside, str(next(numbers))), symlinks=True, ignore=in_use)

    with tempfile.TemporaryDirectory() as aside:
        assert _run_with_fault(folder, arguments, keep_a_copy, 1) == expect
        for copy in sorted(Path(aside).iterdir(), key=lambda path: int(path.name)):
            shutil.rmtree(folder)
            shutil.move(copy, folder)
            yield -signal.SIGKILL
