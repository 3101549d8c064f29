"""Makes the conflict's folder a git work tree in the middle of a merge, for git's own tools."""

import hashlib
import os
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fork.context import Context
from fork.errors import BadInput, Undetermined
from fork.git.files import File
from fork.git.repository import Repository, blob_ids
from fork.git.runner import Result, run_git
from fork.git.user.patch_branch import AS_COMMITTED, INCOMING, NewCommit, import_text
from fork.patching.apply.in_memory import FileEdits, changes_between, try_patch, update
from fork.patching.model import paths_of
from fork.patching.parse.patch import reread
from fork.patching.rebase.merge import Sides
from fork.patching.rebase.series import RebaseResult
from fork.series.patches import patches_of

_AUTHOR = "forkgate <forkgate@localhost>"
_BRANCH = "conflict"
_SETTINGS = "[core]\nautocrlf = false\n[gc]\nauto = 0\n[mergetool]\nkeepBackup = false\n"


class TargetTree(NamedTuple):
    """The whole tree that a patch is to go on."""

    repository: Repository
    commit: str
    earlier: FileEdits  # what the patches before it do


def release_before(
    context: Context, commit: str, outcomes: Sequence[RebaseResult], name: str, without: str | None
) -> TargetTree | None:
    """The tree before the patch `name`. None if upstream's files cannot all be had."""
    repository, rebased = context.upstream, {each.patch.name: each for each in outcomes}
    patches = []
    for entry in context.overlay.series.entries.values():
        if entry.name == name:
            break
        if outcome := rebased.get(entry.name):
            is_kept = outcome.carried and outcome.how != "empty"
            patches += [reread(outcome.patch, outcome.data)] if is_kept else []
        elif not entry.retiring and entry.name != without:
            with suppress(BadInput):  # `drop` goes on past a patch that cannot be read
                patches += patches_of(context.overlay, [entry])
    try:
        repository.fetch_blobs(blobs := blob_ids([repository.list_tree(commit)]))
        if repository.lacking(blobs):
            return None
    except Undetermined:
        return None
    stock = repository.read_files(commit, paths_of(patches))
    files = dict(stock)
    for patch in patches:
        update(files, applied.changes if (applied := try_patch(patch, files)) else {})
    return TargetTree(repository, commit, changes_between(stock, files))


def write_work_tree(
    folder: Path, release: TargetTree | None, files: FileEdits, sides: Mapping[str, Sides]
) -> None:
    """HEAD is the `release`, and `files` are its uncommitted changes. With no release, the folder
    holds `files` alone."""
    object_format = release.repository.object_format if release else "sha1"
    run_git(
        "init", "-q", "--template=", f"--object-format={object_format}", "-b", _BRANCH, cwd=folder
    )
    git_dir = folder / ".git"
    (git_dir / "info").mkdir(exist_ok=True)
    (git_dir / "info" / "attributes").write_text(AS_COMMITTED)
    with (git_dir / "config").open("a") as config:
        config.write(_SETTINGS)
    stream = [f"reset {INCOMING}\n".encode()]
    if release:
        stream.append(f"from {release.commit}\n\n".encode())
        for name in ("objects/info/alternates", "shallow"):  # so that `git log` works too
            if (source := release.repository.sandbox.git_dir / name).exists():
                shutil.copyfile(source, git_dir / name)
    now, earlier = int(time.time()), release.earlier if release else {}
    stream += [
        import_text(NewCommit(_AUTHOR, now, "The patches before the conflict\n", earlier)),
        f"reset refs/heads/{_BRANCH}\nfrom {INCOMING}\n\n".encode(),
        import_text(NewCommit(_AUTHOR, now, "The conflict\n", files)),
    ]
    rows = []
    for path, each in sides.items():
        rows.append(f"0 {'0' * len(_oid(File(b''), object_format))} 0\t{path}\0")
        for stage, file in enumerate(each, 1):
            if file:
                stream.append(b"blob\ndata %d\n%s\n" % (len(file.data), file.data))
                rows.append(f"{file.mode:o} {_oid(file, object_format)} {stage}\t{path}\0")
    _git(folder, "fast-import", "--quiet", stdin=b"".join(stream))
    _git(folder, "read-tree", "--reset", "-u", INCOMING)
    _git(folder, "update-index", "-z", "--index-info", stdin=os.fsencode("".join(rows)))


def known_to_git(folder: Path) -> tuple[set[str], set[str]] | None:
    """The files that git tracks, and the others that it does not ignore. None if it cannot say."""
    listed = _git(folder, "ls-files", "-zt", "--cached", "--others", "--exclude-standard", ok=None)
    if listed.status != 0:
        return None
    rows = os.fsdecode(listed.stdout).split("\0")[:-1]
    untracked = {row[2:] for row in rows if row.startswith("?")}
    return {row[2:] for row in rows} - untracked, untracked


def has_stash(folder: Path) -> bool:
    return (folder / ".git/refs/stash").exists()


def shelved_work(folder: Path) -> bytes:
    """As diffs: the stashes, and the commits that are not checked out."""
    if not (folder / ".git").is_dir():
        return b""
    shown = "--patch", "--binary", "--no-ext-diff", "--diff-merges=first-parent"
    stashes = _git(folder, "stash", "list", *shown, ok=None).stdout if has_stash(folder) else b""
    return (
        stashes
        + _git(folder, "log", *shown, "--branches", "--not", "HEAD", INCOMING, ok=None).stdout
    )


def _git(folder: Path, *arguments: str, stdin: bytes = b"", ok: tuple[int] | None = (0,)) -> Result:
    return run_git("--git-dir=.git", "--work-tree=.", *arguments, cwd=folder, stdin=stdin, ok=ok)


def _oid(file: File, object_format: str) -> str:
    stored = b"blob %d\0%s" % (len(file.data), file.data)
    return hashlib.new(object_format, stored, usedforsecurity=False).hexdigest()
