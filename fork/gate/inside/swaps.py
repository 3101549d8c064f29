"""Changes a box's files for one arm, and puts them back.

An original is renamed to a hidden name beside it, and a new file is announced by a hidden marker.
So the notes live exactly as long as the changes do, and whoever comes next can undo them.
"""

import os
import shutil
import threading
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from fork.git.files import File
from fork.patching.apply.on_disk import create_file

_ORIGINAL, _NEW = ".forkgate-original", ".forkgate-new"
_LONG_AGO = 500_000_000  # seconds after 1970


class Swaps:
    """`layer` names the notes, so that a test's files can be laid over an arm's."""

    def __init__(self, layer: int) -> None:
        self._layer = layer
        self._notes: list[Path] = []
        self._lock = threading.Lock()  # an interrupted run is wound up by another thread

    def make(self, files: Mapping[Path, File | None]) -> None:
        with self._lock:
            for path, file in files.items():
                for old in filter(os.path.lexists, (*_compiled(path), path)):
                    self._notes.append(note := self._note(old, _ORIGINAL))
                    old.rename(note)
                if file is not None:
                    self._create(path, file)

    def undo(self) -> None:
        """Last first, so a source comes back before its compiled modules."""
        with self._lock:
            while self._notes:
                _undo(self._notes[-1])
                self._notes.pop()

    def _create(self, path: Path, file: File) -> None:
        if not os.path.lexists(self._note(path, _ORIGINAL)):
            first = next((up for up in reversed(path.parents) if not up.exists()), path)
            self._notes.append(note := self._note(first, _NEW))
            note.touch()
        path.parent.mkdir(parents=True, exist_ok=True)
        create_file(path, file)
        if not path.is_symlink():
            path.chmod(file.mode & 0o777)  # the server's user may be another, whatever our umask
        # Python may keep compiled modules anywhere, and knows a source by its size and its time.
        second = _LONG_AGO + zlib.crc32(file.data) % _LONG_AGO
        os.utime(path, (second, second), follow_symlinks=False)

    def _note(self, path: Path, kind: str) -> Path:
        return path.with_name(f".{path.name}.{self._layer}{kind}")


def put_back(places: Iterable[str]) -> int:
    """Undoes what a killed run left in and beside these. Returns how many files that was."""
    notes = {note for place in places for note in _notes_in(Path(place))}
    # The upper layer first, and in each the sources, which take their compiled modules with them.
    for note in sorted(notes, key=lambda n: (-int(n.stem[-1]), "__pycache__" in n.parts)):
        _undo(note)
    return len(notes)


def can_change(path: Path) -> bool:
    folders = [next(up for up in path.parents if up.exists()), *(c.parent for c in _compiled(path))]
    return all(os.access(folder, os.W_OK | os.X_OK) for folder in folders)


def _notes_in(place: Path) -> Iterator[Path]:
    found = [*place.parent.glob(".*"), *place.parent.glob("__pycache__/.*")]
    found += (Path(parent, name) for parent, _, names in os.walk(place) for name in names)
    is_note = (each for each in found if each.suffix in (_ORIGINAL, _NEW))
    return (note for note in is_note if note.stem[-1].isdigit())


def _undo(note: Path) -> None:
    """May be cut short, and done again."""
    if not os.path.lexists(note):
        return
    path = note.with_name(note.stem[1:].rpartition(".")[0])
    for cache in _compiled(path):
        cache.unlink()
    if note.suffix == _ORIGINAL:
        note.replace(path)
        return
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    note.unlink()


def _compiled(path: Path) -> list[Path]:
    if path.suffix != ".py" or not (folder := path.parent / "__pycache__").is_dir():
        return []
    return [each for each in folder.iterdir() if each.name.startswith(f"{path.stem}.")]
