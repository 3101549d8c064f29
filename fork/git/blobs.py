"""Reads many blobs at once, and keeps the latest: several steps of a command read the same."""

from collections.abc import Mapping, Sequence
from tempfile import TemporaryFile
from threading import Lock

from fork.git.runner import GitFailed, Sandbox

_MOST_BYTES = 32 * 2**20  # every version that a hundred fixes need, in a large Python project


def read_batch(sandbox: Sandbox, oids: Sequence[str]) -> dict[str, bytes]:
    """Those of the blobs that are here. Read as git writes them, each is in memory only once."""
    blobs = {}
    with TemporaryFile(dir=sandbox.git_dir) as questions:
        questions.write("".join(f"{oid}\n" for oid in oids).encode())
        questions.seek(0)
        with sandbox.start("cat-file", "--batch", "--buffer", stdin=questions) as git:
            assert git.stdout
            for oid in oids:
                if len(header := git.stdout.readline().split()) == 3:
                    blobs[oid] = git.stdout.read(int(header[2]))
                    git.stdout.read(1)
    if git.returncode:
        hint = "run `git fsck` in the clone, or delete the mirror"
        raise GitFailed("git could not read upstream's files", hint=hint)
    return blobs


class BlobCache:
    """Forgets the oldest first. Threads may share it."""

    def __init__(self) -> None:
        self._blobs: dict[str, bytes] = {}
        self._bytes = 0
        self._lock = Lock()

    def get(self, oid: str) -> bytes | None:
        return self._blobs.get(oid)

    def add(self, blobs: Mapping[str, bytes]) -> None:
        with self._lock:
            for oid, data in blobs.items():
                if oid not in self._blobs:
                    self._blobs[oid] = data
                    self._bytes += len(data)
            while self._bytes > _MOST_BYTES:
                self._bytes -= len(self._blobs.pop(next(iter(self._blobs))))
