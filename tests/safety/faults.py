"""Runs a command in a child process, and strikes at its Nth change to a folder."""

import errno
import os
import signal
import sys
from pathlib import Path

from tests.support.cli import fork

_CHANGES = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.chmod", "os.symlink"}
_NEED_SPACE = {"open", "os.mkdir", "os.rename"}
_SCRATCH = ("/.fork/lock", "/.fork/arms", "/.fork/logs")
FINISHED_FIRST = 100


def kill(path):
    os.kill(os.getpid(), signal.SIGKILL)


def disk_full(path):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)


def _is_real(event, path, folder):
    """Leaves out what changes nothing that a later command could read."""
    if event == "os.mkdir" and Path(path).is_dir():
        return False
    return path.startswith(folder) and not any(part in path for part in _SCRATCH)


def run_with_fault(folder, arguments, fault, nth):
    """The exit code (negative for a signal), or FINISHED_FIRST if there was no Nth change."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    changes = 0

    def watch(event, details):
        nonlocal changes
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        can_fail = (writes or event in _CHANGES) and (fault is kill or event in _NEED_SPACE)
        if can_fail and _is_real(event, str(details[0]), str(folder)):
            changes += 1
            if changes >= nth:
                fault(details[0])

    code = 99
    try:
        sys.addaudithook(watch)
        code = fork(folder, *arguments, expect=None).code
    finally:
        os._exit(code if changes >= nth else FINISHED_FIRST)
