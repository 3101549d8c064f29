"""The overlay's files that a probe names. A receipt is bound to their digests."""

import hashlib
import os
import re
from pathlib import Path

from fork.errors import BadInput
from fork.git.user_repo import ignored
from fork.overlay.textfile import read_limited

_LITTER = re.compile(r"\..*|__pycache__|node_modules")


class NamedFiles:
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self.digests: dict[str, str] = {}

    def read(self, name: str, limit: int) -> bytes:
        inside = self._inside(name.removeprefix("{overlay}/"))
        if inside is None:
            raise BadInput(
                f"'{name}' is not inside the overlay", hint="keep the file beside fork.yaml"
            )
        data = read_limited(self.root / inside, limit, inside)
        if data is None:
            raise BadInput(f"'{name}' does not exist", hint="name it relative to fork.yaml")
        self.digests[inside] = hashlib.sha256(data).hexdigest()
        return data

    def note(self, word: str) -> None:
        """Take the digest of what a word of a command names, if it is a file in the overlay."""
        inside = self._inside(word)
        # Unlike Path.is_file, this takes a word too long to be a name for no file.
        if inside is not None and os.path.isfile(self.root / inside):  # noqa: PTH113
            with (self.root / inside).open("rb") as file:
                self.digests[inside] = hashlib.file_digest(file, "sha256").hexdigest()

    def note_folder(self, word: str) -> None:
        """The same for each file in a folder, as in `pytest tests/`, but for tools' litter."""
        inside = self._inside(word)
        if inside is None or inside == "." or inside.split("/")[0] in (".fork", ".git", "ledger"):
            return
        for folder, folders, names in os.walk(self.root / inside):
            folders[:] = sorted(name for name in folders if not _LITTER.fullmatch(name))
            for name in sorted(name for name in names if not _LITTER.fullmatch(name)):
                self.note(f"{folder}/{name}")

    def forget_ignored(self) -> None:
        """What git ignores, such as a virtual environment or a report, is one machine's own."""
        for path in ignored(self.root, self.digests):
            del self.digests[path]

    def _inside(self, name: str) -> str | None:
        path = Path(os.path.normpath(self.root / name))
        if "\0" in name or not path.is_relative_to(self.root):
            return None
        return path.relative_to(self.root).as_posix()
