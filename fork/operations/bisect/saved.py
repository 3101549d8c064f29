"""The answers of a bisect that has not ended, for the run that takes it up."""

import time
from contextlib import suppress
from pathlib import Path

import msgspec

from fork.errors import writing
from fork.operations.bisect.answers import Answer
from fork.overlay.transaction import work_folder

_RESUME_SECONDS = 7 * 24 * 3600  # the machine is not in an answer's key, and does change


class SavedAnswers:
    """A key is the digest of all that shaped the answer, so no other question can find it."""

    def __init__(self, root: Path, *, fresh: bool) -> None:
        self._folder, self._fresh = work_folder(root) / "bisect", fresh
        self._used: set[Path] = set()
        self._folder.mkdir(exist_ok=True)
        for path in self._folder.iterdir():
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > _RESUME_SECONDS:
                    path.unlink()

    def get(self, key: str) -> Answer | None:
        self._used.add(path := self._folder / key)
        with suppress(FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
            return None if self._fresh else msgspec.json.decode(path.read_bytes(), type=Answer)
        return None

    def put(self, key: str, answer: Answer) -> None:
        """A file that a kill cuts short is no JSON, and so is not taken up."""
        with writing(path := self._folder / key):
            path.write_bytes(msgspec.json.encode(answer))

    def forget(self) -> None:
        for path in self._used:
            path.unlink(missing_ok=True)
