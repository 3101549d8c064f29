"""Objects read one at a time from a single git process, when each read decides the next."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, lru_cache
from subprocess import Popen
from typing import Self

from fork.errors import Undetermined
from fork.git.files import TreeEntry
from fork.git.repository import Repository

_FOLDERS_KEPT = 64  # a fix's files lie in a few folders, looked at in a few commits at a time


class ObjectReader:
    """Reads blobs and tree entries. A blob that is not here is noted in `missed`, for `fetch`."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self.missed: set[str] = set()
        id_length = 32 if repository.object_format == "sha256" else 20
        self._tree_row = re.compile(rb"(\d+) ([^\0]+)\0(.{%d})" % id_length, re.DOTALL)
        self._folder = lru_cache(maxsize=_FOLDERS_KEPT)(self._read_folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()

    def blob(self, oid: str) -> bytes | None:
        recent = self._repository.recent_blobs
        if (data := recent.get(oid)) is not None:
            return data
        if (data := self._read(oid.encode())) is None:
            self.missed.add(oid)
        else:
            recent.add({oid: data})
        return data

    def entry(self, commit: str, path: str) -> TreeEntry | None:
        """The file at `path` in `commit`, whether or not its contents are here."""
        folder, _, name = os.fsencode(path).rpartition(b"/")
        mode, oid = self._folder(commit, folder).get(name, (b"40000", b""))
        return None if mode == b"40000" else TreeEntry(int(mode, 8), oid.hex())

    def fetch(self, also: Iterable[str] = ()) -> bool:
        """Fetch what was missed, and `also`. False if there is nowhere to fetch from."""
        if self._repository.remote is None:
            return False
        self._repository.fetch_blobs(self.missed.union(also))
        self.missed.clear()
        self._stop()  # a running git does not see a newly borrowed object store
        return True

    def _read_folder(self, commit: str, folder: bytes) -> dict[bytes, tuple[bytes, bytes]]:
        rows = self._tree_row.findall(self._read(commit.encode() + b":" + folder, b"tree") or b"")
        return {name: (mode, oid) for mode, name, oid in rows}

    def _read(self, name: bytes, kind: bytes = b"blob") -> bytes | None:
        questions, answers = self._git.stdin, self._git.stdout
        assert questions and answers
        with suppress(BrokenPipeError):
            questions.write(name + b"\0")
            questions.flush()
        header = answers.readline()
        if not (found := re.fullmatch(rb"[0-9a-f]+ (\w+) (\d+)\n", header)):
            if not header:
                raise self._damaged(name)
            for _ in range(name.count(b"\n")):  # "NAME missing" repeats the name
                answers.readline()
            return None
        data = answers.read(int(found[2]))
        if answers.read(1) != b"\n":
            raise self._damaged(name)
        return data if found[1] == kind else None

    def _damaged(self, name: bytes) -> Undetermined:
        return Undetermined(
            f"git could not read {os.fsdecode(name)} from {self._repository.url}",
            hint=f"run `git fsck` in {self._repository.git_dir}",
        )

    @cached_property
    def _git(self) -> Popen[bytes]:
        return self._repository.sandbox.start("cat-file", "--batch", "-z")

    def _stop(self) -> None:
        if git := vars(self).pop("_git", None):
            git.kill()
            git.communicate()
