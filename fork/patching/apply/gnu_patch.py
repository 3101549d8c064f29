"""Runs GNU patch on a scratch folder, for the round trip to compare our own results with."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from fork.git.files import File, Tree
from fork.patching.apply.on_disk import create_file, read_file
from fork.patching.model import Patch

_MEMORY = "/dev/shm"
_PAGE_BYTES = 4096  # the least that a file takes up there
_HEADROOM = 16  # GNU patch writes copies, and other programs share the space
_OPTIONS = ("--batch", "--forward", "--fuzz=0", "--no-backup-if-mismatch", "--get=0")


def find_program() -> str | None:
    return shutil.which("gpatch") or shutil.which("patch")


def is_gnu(program: str) -> bool:
    return b"GNU patch" in _run([program, "--version"], None, b"").stdout


def result_of(
    program: str, patches: Sequence[Patch], files: Tree, *, undo: bool
) -> tuple[str | None, Tree]:
    """Any complaint, and what `files` become when the patches are applied, or taken off."""
    contents = [file.data for file in files.values()] + [patch.text for patch in patches]
    size = sum(len(data) + _PAGE_BYTES for data in contents)
    with _scratch_folder(files, size) as folder:
        return run_patches(program, folder, patches, undo=undo), read_back(str(folder))


@contextmanager
def _scratch_folder(files: Tree, size: int) -> Iterator[Path]:
    """A folder that holds `files`; in memory if there is room, which halves the time."""
    has_room = os.access(_MEMORY, os.W_OK) and shutil.disk_usage(_MEMORY).free > _HEADROOM * size
    place = _MEMORY if has_room and "TMPDIR" not in os.environ else None
    with tempfile.TemporaryDirectory(prefix="forkgate-", dir=place) as scratch:
        folder = Path(scratch, "tree")
        folder.mkdir()
        lay_out(folder, files)
        yield folder


def run_patches(program: str, folder: Path, patches: Sequence[Patch], *, undo: bool) -> str | None:
    """Apply the patches, or take them off, in as few runs as can be. Returns any complaint."""
    for strip, reverse, data in _batches(patches, undo):
        command = [program, *_OPTIONS, f"--strip={strip}", *(["--reverse"] * reverse)]
        done = _run(command, folder, data)
        if done.returncode != 0:
            said = (done.stderr or done.stdout).decode(errors="replace").strip().split("\n")
            news = (line for line in said if not re.match(r"patching|\(|Hunk .* succeeded", line))
            return next(news, "no reason given").rpartition("**** ")[2].rstrip(".: ")
    return None


def lay_out(folder: Path, files: Mapping[str, File]) -> None:
    for parent in sorted({path.rpartition("/")[0] for path in files}):
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for path, file in files.items():
        create_file(f"{folder}/{path}", file)


def read_back(folder: str, prefix: str = "") -> Tree:
    """Every file and link under `folder`."""
    files: Tree = {}
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            files |= read_back(entry.path, f"{prefix}{entry.name}/")
        else:
            files[prefix + entry.name] = read_file(entry.path)
    return files


def _batches(patches: Sequence[Patch], undo: bool) -> Iterator[tuple[int, bool, bytes]]:
    """The -p, the -R and the input of each run. Neighbours with the same options share a run."""
    texts: list[bytes] = []
    ordered = patches[::-1] if undo else patches
    for patch, after in zip(ordered, [*ordered[1:], None], strict=True):
        if undo:
            parts = (patch.text[slice(*diff.span)] for diff in patch.reversed_diffs)
            texts += [part if part.endswith(b"\n") else part + b"\n" for part in parts]
        else:
            texts.append(patch.data)
        is_alike = after and after.strip == patch.strip and after.reverse == patch.reverse
        is_encoded = patch.encodings or (after and after.encodings)
        if not is_alike or is_encoded or not texts[-1].endswith(b"\n"):
            yield patch.strip, patch.reverse != undo, b"".join(texts)
            texts = []


def _run(
    command: list[str], folder: Path | None, data: bytes
) -> subprocess.CompletedProcess[bytes]:
    # POSIXLY_CORRECT, PATCH_GET and the like would change what it does.
    environment = {"LC_ALL": "C", "TMPDIR": str(folder.parent)} if folder else {"LC_ALL": "C"}
    return subprocess.run(
        command, cwd=folder, input=data, env=environment, capture_output=True, check=False
    )
