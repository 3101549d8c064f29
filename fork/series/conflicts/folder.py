"""The folder in which a person resolves a conflict. Nothing that they made there is deleted."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import msgspec

from fork.git.files import EXECUTABLE, REGULAR, SYMLINK, File
from fork.patching.apply.in_memory import FileEdits
from fork.series.conflicts.work_tree import shelved_work

_SHELVED = "stashes-and-commits.diff"
# What a tool writes unasked, and can write again.
_CACHE = r"(^|/)(__pycache__|\.(mypy|pytest|ruff)_cache|\.idea)/|(^|/)\.DS_Store$"
# What editors, sed and merge tools call their copies of a file. The groups give its name.
_BACKUP = (
    r"(.+?)(?:~|\.~\d+~|\.bak|\.orig|\.save)|\.(.+)\.(?:sw[a-p]|un~)|\#(.+)\#|\.\#(.+)"
    r"|(.+)_(?:BACKUP|BASE|LOCAL|REMOTE)_\d+(.*)"
)


class ConflictFolder:
    """Beside it lies a list of the files that we put there, by which we know a person's edits."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._list = path.with_name(f"{path.name}.files")

    def fill(self, write: Callable[[Path], None]) -> None:
        """The list describes what `write` left on disk, which some file systems alter. The folder
        itself stays, since a shell may be in it."""
        draft = self._draft()
        write(draft)
        self._list.write_bytes(msgspec.msgpack.encode(_encoded(_digests_in(draft, None))))
        self.path.mkdir(exist_ok=True)
        for entry in draft.iterdir():
            entry.rename(self.path / entry.name)
        draft.rmdir()

    def laid_out(self) -> dict[str, str]:
        """The digest of each file as we left it."""
        try:
            rows = msgspec.msgpack.decode(self._list.read_bytes(), type=dict[bytes, str])
        except (FileNotFoundError, msgspec.DecodeError):
            return {}
        return {os.fsdecode(path): digest for path, digest in rows.items()}

    def changed(self) -> list[str]:
        """The files that were edited, deleted or made since then."""
        now = _digests_in(self.path, then := self.laid_out())
        return sorted(path for path in then.keys() | now.keys() if then.get(path) != now.get(path))

    def read(self, path: str) -> File | None:
        return _read(self.path / path)

    def clear(self, *spare: FileEdits) -> Path | None:
        """Empty it. A person's files that are in none of `spare` are kept aside; returns where."""
        ours = self.laid_out()
        own = {
            path: digest
            for path, digest in _digests_in(self.path, ours).items()
            if digest != ours.get(path)
            and all(digest != digest_of(each.get(path)) for each in spare)
        }

        shelved = shelved_work(self.path)

        def copy(draft: Path) -> None:
            if shelved:
                (draft / _SHELVED).write_bytes(shelved)
            for path in own:
                (draft / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self.path / path, draft / path, follow_symlinks=False)

        kept = own | ({_SHELVED: digest_of(File(shelved))} if shelved else {})
        aside = self._aside(kept, copy) if kept else None
        for entry in self.path.iterdir() if self.path.is_dir() else ():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry, ignore_errors=True)
            else:
                entry.unlink()
        self._list.unlink(missing_ok=True)
        return aside

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def keep_aside(self, files: FileEdits) -> Path:
        digests = {path: digest_of(file) for path, file in files.items() if file}
        return self._aside(digests, lambda draft: write_files(draft, files))

    def _aside(self, digests: dict[str, str], write: Callable[[Path], None]) -> Path:
        """Keeps files in a folder beside this one, named by content so that none is replaced."""
        name = hashlib.sha256(ascii(sorted(digests.items())).encode()).hexdigest()[:8]
        aside = self.path.with_name(f"{self.path.name}-{name}")
        if not aside.exists():
            write(draft := self._draft())
            draft.rename(aside)
        return aside

    def _draft(self) -> Path:
        draft = self.path.with_name(f"{self.path.name}.new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        return draft


def digest_of(file: File | None) -> str:
    return f"{file.mode:o} {hashlib.sha256(file.data).hexdigest()}" if file else ""


def is_backup(path: str, originals: Collection[str]) -> bool:
    folder, slash, name = path.rpartition("/")
    found = re.fullmatch(_BACKUP, name)
    return found is not None and folder + slash + "".join(found.groups("")) in originals


def write_files(folder: Path, files: FileEdits) -> None:
    for name, file in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if file and file.mode == SYMLINK:
            path.symlink_to(os.fsdecode(file.data))
        elif file:
            path.write_bytes(file.data)
            path.chmod(file.mode & 0o777)


def _read(path: Path) -> File | None:
    if path.is_symlink():
        return File(os.fsencode(path.readlink()), SYMLINK)
    if not path.is_file():
        return None
    return File(path.read_bytes(), EXECUTABLE if path.stat().st_mode & 0o100 else REGULAR)


def _digests_in(folder: Path, ours: Collection[str] | None) -> dict[str, str]:
    """Each file's digest. Caches are left out, unless they are in `ours` or that is None."""
    is_cache = re.compile(_CACHE).search
    paths = (p for p in _paths_in(folder, "") if ours is None or p in ours or not is_cache(p))
    return {path: digest for path in paths if (digest := digest_of(_read(folder / path)))}


def _paths_in(folder: Path, prefix: str) -> Iterator[str]:
    for entry in list(os.scandir(folder)) if folder.is_dir() else ():
        if not entry.is_dir(follow_symlinks=False):
            yield prefix + entry.name
        elif prefix + entry.name != ".git":
            yield from _paths_in(Path(entry.path), f"{prefix}{entry.name}/")


def _encoded(digests: dict[str, str]) -> dict[bytes, str]:
    """A file's name need not be UTF-8."""
    return {os.fsencode(path): digest for path, digest in digests.items()}
