"""`incremental: true`: an arm's build starts from a copy of the candidate's built tree."""

import os
import shutil
import time
from pathlib import Path

from fork.gate.plan.arms import BuildSpec
from fork.gate.runtimes.source_tree import Trees, put_file
from fork.limits import MIB

# Some builders and file systems keep times in whole seconds.
_TICK_NS = 10**9
_TEXT_BYTES = 64 * MIB


def names_itself(tree: Path) -> bool:
    """Whether a build wrote its folder into a text file or a link, as `configure` and CMake do. A
    copy of it would then build from, or into, the original."""
    own = os.fsencode(tree)
    for path in (Path(top, name) for top, dirs, files in os.walk(tree) for name in (*dirs, *files)):
        if path.is_symlink():
            text = os.fsencode(path.readlink())
        else:
            text = (
                path.read_bytes() if path.is_file() and path.stat().st_size < _TEXT_BYTES else b""
            )
        # In a binary the folder is only for a debugger.
        if own in text and b"\0" not in text:
            return True
    return False


def start_from(built: Path, base: BuildSpec, spec: BuildSpec, tree: Path, trees: Trees) -> None:
    """Copy `built`, and make it `spec`'s tree, with the differing files newer than all else."""
    shutil.copytree(built, tree, symlinks=True)
    times = (
        Path(top, name).lstat().st_mtime_ns for top, _, names in os.walk(tree) for name in names
    )
    newer = max(time.time_ns(), max(times, default=0) + _TICK_NS)
    # A time in the future would make the builder's own outputs look stale.
    time.sleep(min(max(newer - time.time_ns(), 0), _TICK_NS) / 10**9)
    had, wanted = trees.entries(base), trees.entries(spec)
    for path in had.keys() - wanted.keys():
        put_file(tree, path, None)
    for path, file in trees.files(spec, lambda path: had.get(path) != wanted[path]).items():
        put_file(tree, path, file)
        os.utime(tree / path, ns=(newer, newer), follow_symlinks=False)
