"""The folder in which a person resolves a conflict. Nothing that they made there is deleted."""

import hashlib
import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from fork.git.files import EXECUTABLE, REGULAR, SYMLINK, File
from fork.patching.apply.in_memory import FileEdits

# What a tool writes unasked, and can write again.
_CACHE = re.compile(r"(^|/)(__pycache__|\.(mypy|pytest|ruff)_cache|\.idea)/|(^|/)\.DS_Store$")
# What editors, sed and merge tools call their copies of NAME.
_BACKUP = r"NAME(~|\.~\d+~|\.bak|\.orig|\.save)|\.NAME\.(sw[a-p]|un~)|\#NAME\#|\.\#NAME"


def lay_out(folder: Path, files: FileEdits) -> None:
    folder.mkdir(exist_ok=True)
    for path, file in files.items():
        _write(folder / path, file)


def read(path: Path) -> File | None:
    if path.is_symlink():
        return File(os.fsencode(path.readlink()), SYMLINK)
    if not path.is_file():
        return None
    return File(path.read_bytes(), EXECUTABLE if path.stat().st_mode & 0o100 else REGULAR)


def strays(folder: Path, paths: Collection[str]) -> list[str]:
    """Files that a person put there, besides `paths` and backups of them."""
    others = (path for path in _files_in(folder) if path not in paths)
    return [other for other in others if not any(_is_backup(other, path) for path in paths)]


def clear(folder: Path, *spare: FileEdits) -> Path | None:
    """Remove the folder. Files that are in none of `spare` are kept aside; returns where."""
    found = {path: read(folder / path) for path in _files_in(folder)}
    own = {p: file for p, file in found.items() if all(each.get(p) != file for each in spare)}
    aside = keep_aside(folder, own) if any(own.values()) else None
    shutil.rmtree(folder, ignore_errors=True)
    return aside


def keep_aside(folder: Path, files: FileEdits) -> Path:
    """Beside the folder, under a name made from the files, so that none replaces another."""
    digest = hashlib.sha256(repr(sorted(files.items())).encode()).hexdigest()
    aside = folder.with_name(f"{folder.name}-{digest[:8]}")
    if not aside.exists():
        draft = folder.with_name(f"{folder.name}.new")
        shutil.rmtree(draft, ignore_errors=True)
        lay_out(draft, files)
        draft.rename(aside)
    return aside


def _files_in(folder: Path) -> list[str]:
    files = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    paths = (path.relative_to(folder).as_posix() for path in files)
    return sorted(path for path in paths if not _CACHE.search(path))


def _is_backup(other: str, path: str) -> bool:
    copy, original = PurePosixPath(other), PurePosixPath(path)
    pattern = _BACKUP.replace("NAME", re.escape(original.name))
    return copy.parent == original.parent and bool(re.fullmatch(pattern, copy.name))


def _write(path: Path, file: File | None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if file and file.mode == SYMLINK:
        path.symlink_to(os.fsdecode(file.data))
    elif file:
        path.write_bytes(file.data)
        path.chmod(file.mode & 0o777)
