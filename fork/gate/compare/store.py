"""Keeps captured replies on the disk until they are compared."""

import hashlib
import os
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import IO

from fork.errors import writing
from fork.overlay.transaction import work_folder

_BLOCK_BYTES = 48 * 1024


class ReplyStore:
    """Bytes by their digest. Replies may hold users' data, so they go in a file with no name, which
    not even a kill leaves behind. Safe from any thread."""

    def __init__(self, overlay_root: Path) -> None:
        self._root = overlay_root
        self._places: dict[str, range] = {}
        self._lock = threading.Lock()

    def __contains__(self, digest: object) -> bool:
        return digest in self._places

    def add(self, blocks: Iterable[bytes]) -> str:
        hashed = hashlib.sha256()
        with self._lock, writing(self.folder):
            start = self._file.seek(0, os.SEEK_END)
            for block in blocks:
                hashed.update(block)
                self._file.write(block)
            self._file.flush()
            self._places[hashed.hexdigest()] = range(start, self._file.tell())
        return hashed.hexdigest()

    def read(self, digest: str) -> Iterator[bytes]:
        place = self._places[digest]
        for start in place[::_BLOCK_BYTES]:
            yield os.pread(self._file.fileno(), min(_BLOCK_BYTES, place.stop - start), start)

    @property
    def folder(self) -> Path:
        """Not the system's temporary folder, which may be memory."""
        return work_folder(self._root)

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(dir=self.folder)  # noqa: SIM115 (it lives as long as this)
        weakref.finalize(self, file.close)
        return file
