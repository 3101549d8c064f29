"""Proves that a series goes on exactly, comes off cleanly, and means the same to GNU patch."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

from fork.git.files import File, Tree
from fork.patching.apply.in_memory import (
    Applied,
    Rejected,
    apply_patch,
    changes_between,
    part_of,
    try_patch,
    update,
    updated,
)
from fork.patching.apply.on_disk import create_file, read_file
from fork.patching.model import Patch
from fork.patching.paths import parents

_MEMORY = "/dev/shm"
_OPTIONS = ("--batch", "--forward", "--fuzz=0", "--no-backup-if-mismatch", "--get=0")


def find_program() -> str | None:
    return shutil.which("gpatch") or shutil.which("patch")


def is_gnu(program: str) -> bool:
    return b"GNU patch" in _run([program, "--version"], None, b"").stdout


@contextmanager
def scratch_folder(files: Tree, to_become: Tree) -> Iterator[Path]:
    """A folder that holds `files`; in memory if there is room, which halves the time."""
    size = sum(len(file.data) + 4096 for tree in (files, to_become) for file in tree.values())
    has_room = os.access(_MEMORY, os.W_OK) and shutil.disk_usage(_MEMORY).free > 8 * size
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
    for parent in {path.rpartition("/")[0] for path in files}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for path, file in files.items():
        create_file(folder / path, file)


def read_back(folder: str, prefix: str = "") -> Tree:
    files: Tree = {}
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            files |= read_back(entry.path, f"{prefix}{entry.name}/")
        else:
            files[prefix + entry.name] = read_file(
                Path(entry.path), entry.stat(follow_symlinks=False).st_mode
            )
    return files


def _batches(patches: Sequence[Patch], undo: bool) -> Iterator[tuple[int, bool, bytes]]:
    texts: list[bytes] = []
    ordered = patches[::-1] if undo else patches
    for patch, following in zip(ordered, [*ordered[1:], None], strict=True):
        if undo:
            parts = (patch.data[slice(*diff.span)] for diff in patch.reversed_diffs)
            texts += [part if part.endswith(b"\n") else part + b"\n" for part in parts]
        else:
            texts.append(patch.data)
        is_alike = following and (following.strip, following.reverse) == (
            patch.strip,
            patch.reverse,
        )
        if not is_alike or not texts[-1].endswith(b"\n"):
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


ProblemKind = Literal[
    "rejected", "offset", "no-change", "irreversible", "gnu-differs", "not-portable"
]
_REWRITE = "make the patch again with `git diff`"


class Problem(NamedTuple):
    patch: Patch
    kind: ProblemKind  # "not-portable" is a warning; the others are errors
    message: str
    hint: str
    line: int | None = None


class _AppliedPatch(NamedTuple):
    patch: Patch
    before: Tree
    after: Tree


def round_trip(patches: Sequence[Patch], tree: Mapping[str, File]) -> list[Problem]:
    """Every problem, in the order of the series. A rejected patch is skipped."""
    files = dict(tree)
    problems, stages = [], []
    for patch in patches:
        before = part_of(files, patch.paths)
        try:
            applied = apply_patch(patch, files)
        except Rejected as rejected:
            hint = "`fork refresh` opens the patch for repair"
            if rejected.already:
                hint = "give it up with `fork drop`, if the pin or an earlier patch has this change"
            problems.append(Problem(patch, "rejected", rejected.message, hint, rejected.line))
            continue
        update(files, applied.changes)
        stages.append(_AppliedPatch(patch, before, updated(before, applied.changes)))
        if problem := _fault_in(stages[-1], applied):
            problems.append(problem)
    if stages and (program := find_program()):
        flawed = {problem.patch.name for problem in problems}
        disputes = _compare_with_gnu(program, stages, flawed)
        problems += disputes if disputes and is_gnu(program) else []
    order = {patch.name: index for index, patch in enumerate(patches)}
    return sorted(problems, key=lambda problem: order[problem.patch.name])


def _fault_in(stage: _AppliedPatch, applied: Applied) -> Problem | None:
    patch = stage.patch
    if not applied.changes:
        return Problem(patch, "no-change", "changes nothing", "give it up with `fork drop`")
    if applied.offsets:
        path, hunk, lines, line = applied.offsets[0]
        distance = f"{abs(lines)} line{'s' * (abs(lines) > 1)} {'below' if lines > 0 else 'above'}"
        message = f"hunk {hunk} of {path} applies at an offset, {distance} its stated line"
        return Problem(patch, "offset", message, "run `fork refresh`", line)
    reverted = try_patch(patch, stage.after, reverse=True, wary=False)
    restored = updated(stage.after, reverted.changes if reverted else {})
    if differing := changes_between(stage.before, restored):
        message = f"reverting it does not restore {next(iter(differing))} as it was"
        return Problem(
            patch, "irreversible", message, f"{_REWRITE}, which records modes and empty files"
        )
    return None


def _compare_with_gnu(
    program: str, stages: Sequence[_AppliedPatch], flawed: set[str]
) -> list[Problem]:
    """One run each way; only on failure, halves, until the patches to blame stand alone."""
    if not (problem := _try_gnu(program, stages, flawed)):
        return []
    if len(stages) == 1:
        return [problem]
    halves = stages[: len(stages) // 2], stages[len(stages) // 2 :]
    return [found for half in halves for found in _compare_with_gnu(program, half, flawed)]


def _try_gnu(program: str, stages: Sequence[_AppliedPatch], flawed: set[str]) -> Problem | None:
    patches = [stage.patch for stage in stages]
    first: dict[str, File | None] = {}
    last: dict[str, File | None] = {}
    for patch, before, after in stages:
        for path in patch.paths:
            first.setdefault(path, before.get(path))
            last[path] = after.get(path)
    before, after = updated({}, first), updated({}, last)
    if clash := _file_used_as_folder(before) or _file_used_as_folder(after):
        message = f"{clash} would be both a file and a folder"
        return Problem(patches[0], "rejected", message, _REWRITE)
    with scratch_folder(before, after) as folder:
        if (complaint := run_patches(program, folder, patches, undo=False)) is not None:
            message = f"not portable: GNU patch cannot apply it ({complaint})"
            hint = "have the Dockerfile use `fork apply` or `git apply`, or make the patch plainer"
            return Problem(patches[0], "not-portable", message, hint)
        if differing := changes_between(after, read_back(str(folder))):
            message = f"GNU patch gives a different {next(iter(differing))}, and reports no error"
            hint = f"take any quoted diff out of its header, or {_REWRITE}"
            return Problem(patches[0], "gnu-differs", message, hint)
        if any(patch.name in flawed for patch in patches):
            return None
        complaint = run_patches(program, folder, patches, undo=True)
        if complaint is not None or read_back(str(folder)) != before:
            message = f"not portable: GNU patch cannot revert it ({complaint or 'files differ'})"
            return Problem(patches[0], "not-portable", message, "take it off with `fork revert`")
    return None


def _file_used_as_folder(files: Tree) -> str | None:
    return next((parent for path in files for parent in parents(path) if parent in files), None)
