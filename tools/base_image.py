#!/usr/bin/env python3
"""Makes a small base image from this Linux machine's own programs, so that nothing is pulled.

The image holds `python3` with its standard library, `sh`, GNU `patch` and a few file tools.
Run it to print the image's tag, or import it and call `ensure()`.
"""

import fcntl
import functools
import hashlib
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

REPOSITORY = "forkgate-base"
LABEL = "dev.forkgate.base-image"
PROGRAMS = "sh patch cat chmod cp env grep ls mkdir mv rm sed sleep tr"
SETTINGS = (
    "ENV PATH=/usr/local/bin:/bin",
    "ENV LD_LIBRARY_PATH=/usr/local/lib",
    "ENV PYTHONUNBUFFERED=1",
    f"LABEL {LABEL}=1",
)
_LEFT_OUT = re.compile(
    r"(site|dist)-packages|config-.*|tests?|idlelib|tkinter|turtledemo|ensurepip|lib2to3|distutils"
    r"|pydoc_data|.*\.opt-[12]\.pyc|_(test|tkinter|curses|dbm|gdbm|codecs_).*\.so"
)


class Unavailable(RuntimeError):
    """This machine cannot make the image."""


@functools.cache
def ensure() -> str:
    """The image's tag. It names the contents, so the image is made only when they change."""
    files = _contents()
    tag = f"{REPOSITORY}:{_fingerprint(files)}"
    with Path(tempfile.gettempdir(), f"{REPOSITORY}-{os.getuid()}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if subprocess.run(["docker", "image", "inspect", tag], capture_output=True).returncode:
            _import(files, tag)
    return tag


def _contents() -> dict[str, Path]:
    """Each path in the image, and the file here that it copies."""
    if sys.platform != "linux":
        raise Unavailable("the image is made of this machine's programs, so it needs Linux")
    files = {f"bin/{name}": _program(name) for name in PROGRAMS.split()}
    files["usr/local/bin/python3"] = Path(sys.executable).resolve()
    library = Path(sysconfig.get_path("stdlib"))
    for path in _walk(library):
        files[f"usr/local/{sys.platlibdir}/{library.name}/{path.relative_to(library)}"] = path
    linked = [path for name, path in files.items() if "bin/" in name or name.endswith(".so")]
    return files | shared_libraries(linked)


def _program(name: str) -> Path:
    if found := shutil.which(name):
        return Path(found)
    raise Unavailable(f"the image needs `{name}`, which is not installed")


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if not _LEFT_OUT.fullmatch(path.name):
            yield from _walk(path) if path.is_dir() else [path] if path.is_file() else []


def shared_libraries(programs: Iterable[Path]) -> dict[str, Path]:
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    found = {}
    for name, path in re.findall(r"^\s+(?:(\S+) => )?(/.*) \(0x", listing, re.MULTILINE):
        # The loader is asked for by its full path, and the others by name.
        wanted = name or path
        found[wanted[1:] if wanted.startswith("/") else f"usr/local/lib/{wanted}"] = Path(path)
    return found


def _fingerprint(files: dict[str, Path]) -> str:
    # Compiled modules come and go as Python runs, and change nothing but the start-up time.
    sources = [(name, path) for name, path in files.items() if path.suffix != ".pyc"]
    facts = sorted((name, path.stat().st_size, path.stat().st_mtime) for name, path in sources)
    return hashlib.sha256(repr((SETTINGS, facts)).encode()).hexdigest()[:12]


def _import(files: dict[str, Path], tag: str) -> None:
    with tempfile.TemporaryFile() as archive:
        with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
            scratch = tarfile.TarInfo("tmp")
            scratch.type, scratch.mode = tarfile.DIRTYPE, 0o1777
            tar.addfile(scratch)
            for name, path in files.items():
                tar.add(path, name, filter=_owned_by_root)
        archive.seek(0)
        changes = [f"--change={setting}" for setting in SETTINGS]
        done = subprocess.run(
            ["docker", "import", *changes, "-", tag], stdin=archive, capture_output=True, text=True
        )
    if done.returncode:
        raise Unavailable(f"docker import failed: {done.stderr.strip()}")


def _owned_by_root(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    member.mtime = int(member.mtime)
    return member


if __name__ == "__main__":
    try:
        print(ensure())
    except (Unavailable, FileNotFoundError) as error:
        sys.exit(f"error: {error}")
