#!/usr/bin/env python3
"""Makes a small base image from this Linux machine's own programs, so that nothing is pulled.

The image holds `python3` with its standard library, `sh`, GNU `patch` and a few file tools.
Run it to print the image's tag, or import it and call `ensure()`.
"""

import fcntl
import functools
import hashlib
import os
import py_compile
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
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
    r"|pydoc_data|__pycache__|_(test|tkinter|curses|dbm|gdbm|codecs_).*\.so"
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
    facts = sorted(
        (name, path.stat().st_size, path.stat().st_mtime) for name, path in files.items()
    )
    return hashlib.sha256(Path(__file__).read_bytes() + repr(facts).encode()).hexdigest()[:12]


def _packed(files: dict[str, Path], scratch: Path) -> dict[str, Path]:
    """The same programs in few and small files. Some storage drivers read a whole image for each
    step of a build."""
    library = Path(sysconfig.get_path("stdlib"))
    packed = {}
    with zipfile.ZipFile(scratch / "stdlib.zip", "w") as modules:
        for name, path in files.items():
            if path.suffix == ".py":
                compiled = py_compile.compile(str(path), str(scratch / "module"), f"/{name}")
                modules.write(compiled, f"{path.relative_to(library)}c")
            elif ".so" in path.name or "bin/" in name:
                packed[name] = _stripped(path, scratch / str(len(packed)))
    folder = f"usr/local/{sys.platlibdir}"
    # Python finds its home by os.py, and looks for modules in the archive first.
    packed[f"{folder}/{library.name}/os.py"] = library / "os.py"
    return packed | {f"{folder}/{library.name.replace('.', '')}.zip": scratch / "stdlib.zip"}


def _stripped(program: Path, copy: Path) -> Path:
    command = ["strip", "--strip-debug", "-o", copy, program]
    is_done = shutil.which("strip") and not subprocess.run(command, capture_output=True).returncode
    return copy if is_done else program


def _import(files: dict[str, Path], tag: str) -> None:
    with tempfile.TemporaryFile() as archive, tempfile.TemporaryDirectory() as folder:
        with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
            scratch = tarfile.TarInfo("tmp")
            scratch.type, scratch.mode = tarfile.DIRTYPE, 0o1777
            tar.addfile(scratch)
            for name, path in _packed(files, Path(folder)).items():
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
