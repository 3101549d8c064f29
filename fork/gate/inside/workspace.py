"""Where a box works: in the overlay, or in a copy if that is read-only or lacks its repository."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fork.errors import Undetermined
from fork.gate.inside.record import BuildRecord
from fork.git.user.repo import top_folder
from fork.limits import MIB
from fork.overlay.transaction import WORK

_PREFIX = "forkgate-inside-"


@contextmanager
def workspace(root: Path, record: BuildRecord) -> Iterator[Path]:
    """The root of an overlay that can be written, and has above it the files that builds took."""
    root, depth = root.resolve(), len(record.folder)
    is_in_place = list(root.parts[len(root.parts) - depth :]) == record.folder
    has_repository = not depth or (is_in_place and top_folder(root.parents[depth - 1]))
    work = root / WORK if (root / WORK).exists() else root
    if has_repository and os.access(work, os.W_OK):
        yield root
        return
    try:
        scratch = tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True)
    except OSError:
        hint = "mount a writable folder at /tmp, or name one in TMPDIR"
        raise Undetermined("the file system is read-only, so nothing can run", hint=hint) from None
    with scratch as top:
        Path(top).chmod(0o755)  # the server's user may be another
        Path(top, ".git").mkdir()
        copy = Path(top, *(record.folder or [root.name]))
        litter = shutil.ignore_patterns(WORK, ".git", f"{_PREFIX}*")
        shutil.copytree(root, copy, symlinks=True, ignore=litter, copy_function=_copy)
        for folder, _, _ in os.walk(copy):
            Path(folder).chmod(0o755)
        for path, data in record.above.items():
            if (target := Path(os.path.normpath(copy / path))).is_relative_to(top):
                _supply(target, root / path if is_in_place else None, data)
        yield copy


def _supply(target: Path, own: Path | None, recorded: bytes | None) -> None:
    """The box's own file comes first, so that a change to it shows."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if own and own.is_file():
        _copy(own, target)
    elif recorded is not None:
        target.write_bytes(recorded)


def _copy(source: str | Path, target: str | Path) -> None:
    if Path(source).stat().st_size > MIB:
        Path(target).symlink_to(source)
    elif Path(source).is_file() and os.access(source, os.R_OK):
        shutil.copy(source, target)
