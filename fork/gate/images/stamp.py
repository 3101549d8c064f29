"""The file that `fork build` adds to an image, so that a box can tell that it is that image.

A process cannot ask for its own image's id or settings, so the stamp holds them, with a digest of
every file. The ledger holds the stamp's own digest.
"""

import hashlib
import io
import posixpath
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from typing import IO, Any

import msgspec

from fork.errors import Undetermined
from fork.ledger.events import as_unicode
from fork.limits import MIB

STAMP_PATH = "/.forkgate-stamp"
_USUAL_PORT = 8000
_BLOCK = 64 * 1024
_LARGEST_READ = 64 * MIB  # a model's weights, say: reading them would hold up the box


class Stamp(msgspec.Struct, frozen=True):
    image: str  # the id of the image below the stamp, so that no two builds share one
    entrypoint: list[str]
    command: list[str]
    env: dict[str, str]
    workdir: str
    user: str
    port: int
    files: dict[str, str]  # for each absolute path, its `fingerprint` or `link_to`


def make_stamp(facts: Mapping[str, Any], exported: Iterator[bytes]) -> bytes:
    """The stamp's bytes, from the output of `docker inspect` and `docker export`."""
    config = facts.get("Config") or {}
    try:
        files = _files_in(io.BufferedReader(_Chunks(exported)))
    except tarfile.TarError as error:
        raise Undetermined(f"could not read its files: {error}", hint="build again") from None
    stamp = Stamp(
        facts["Id"],
        config.get("Entrypoint") or [],
        config.get("Cmd") or [],
        {name: value for name, _, value in (e.partition("=") for e in config.get("Env") or ())},
        config.get("WorkingDir") or "/",
        config.get("User") or "",
        usual_port(facts),
        files,
    )
    return zlib.compress(msgspec.json.encode(stamp, order="deterministic"))


def read_stamp(data: bytes) -> Stamp:
    return msgspec.json.decode(zlib.decompress(data), type=Stamp)


def usual_port(facts: Mapping[str, Any]) -> int:
    exposed = (facts.get("Config") or {}).get("ExposedPorts") or {}
    ports = [int(name.removesuffix("/tcp")) for name in exposed if name.endswith("/tcp")]
    return ports[0] if len(ports) == 1 else _USUAL_PORT


def fingerprint(file: IO[bytes], size: int, mode: int) -> str:
    """The mode counts, or a `chmod +x` in the box would pass an image that cannot start."""
    mark = "x " if mode & 0o111 else ""
    if size > _LARGEST_READ:
        return f"{mark}{size} bytes"
    digest = hashlib.sha256()
    while block := file.read(_BLOCK):
        digest.update(block)
    return mark + digest.hexdigest()[:20]


def link_to(target: str) -> str:
    return f"-> {as_unicode(target)}"


class _Chunks(io.RawIOBase):
    """A stream as a file, since an image may be too large to keep a copy of."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


def _files_in(exported: IO[bytes]) -> dict[str, str]:
    files = {}
    with tarfile.open(fileobj=exported, mode="r|", encoding="utf-8", bufsize=_BLOCK) as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # it would keep every header
            path = _absolute(member.name)
            if member.issym():
                files[path] = link_to(member.linkname)
            elif member.islnk() and (first := files.get(_absolute(member.linkname))):
                files[path] = first
            elif member.isfile() and (file := archive.extractfile(member)):
                files[path] = fingerprint(file, member.size, member.mode)
    files.pop(STAMP_PATH, None)  # a base's own, which ours replaces
    return files


def _absolute(name: str) -> str:
    return as_unicode(posixpath.normpath(f"/{name.lstrip('/')}"))
