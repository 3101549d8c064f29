"""`fork checkout`: the series as git commits on the pin."""

import os
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from fork import locks
from fork.context import Context
from fork.errors import BadInput, Refused
from fork.git.commits import read_commits
from fork.git.repository import Repository, blob_ids
from fork.git.upstream import open_clone
from fork.git.user.patch_branch import BRANCH, INCOMING, PIN_BRANCH, PatchBranch
from fork.overlay.overlay import EVENTS_FOLDER, Overlay
from fork.patching.model import Patch
from fork.series.branch.state import (
    CheckoutState,
    confirm_state,
    fingerprint,
    known_as,
    prepare_state,
    read_state,
    require_committed,
    require_readable,
)
from fork.series.branch.written import commits_for
from fork.series.patches import patches_of

_UNFINISHED = ".fork-unfinished"


class CheckedOut(NamedTuple):
    state: CheckoutState
    retiring: list[str]
    kept: list[str]  # new branches, for commits that would otherwise have been lost


def check_out(context: Context, folder: Path) -> CheckedOut:
    overlay, progress = context.overlay, context.progress
    if read_state(PatchBranch(folder / _UNFINISHED)):
        with locks.on_folder(folder, shared=False):
            _move_up(folder)
    _is_ours(folder)  # refuse before any fetch
    patches = patches_of(overlay, overlay.series.carried)
    repository = context.upstream
    pin, tag = context.pin, overlay.config.upstream.tag
    repository.expect_blobs(blob_ids([repository.list_tree(pin)]))  # all in one fetch
    commits = commits_for(patches, repository, pin, int(time.time()) - len(patches))

    kept: list[str] = []

    def fill(checkout: PatchBranch) -> CheckoutState:
        kept.extend(map(checkout.keep, _only_copies(checkout, overlay, patches, pin)))
        checkout.copy_commit(repository, pin)
        oids = checkout.check_out(pin, tag if tag in repository.tags else None, commits)
        made = read_commits(open_clone(checkout.folder, offline=True, progress=progress), oids)
        known = [known_as(patch, made[oid]) for patch, oid in zip(patches, oids, strict=True)]
        state = CheckoutState(tag, pin, known)
        prepare_state(checkout, state)
        confirm_state(checkout)
        checkout.forget_incoming()
        return state

    folder.mkdir(parents=True, exist_ok=True)
    with locks.on_folder(folder, shared=False), progress(f"checking out {tag} in {folder}"):
        state = fill(PatchBranch(folder)) if _is_ours(folder) else _start(folder, repository, fill)
    return CheckedOut(state, [entry.name for entry in overlay.series.retiring], kept)


def _only_copies(
    checkout: PatchBranch, overlay: Overlay, patches: Sequence[Patch], pin: str
) -> list[str]:
    """The tips that checking out again would move away from work which the overlay lacks.

    An export proves nothing: its changes may have been discarded, or be on another branch.
    """
    if not (state := read_state(checkout)):
        return []
    carried = set(map(fingerprint, patches))
    is_held = all(
        known.fingerprint in carried
        or (overlay.root / EVENTS_FOLDER / "patches" / known.digest).is_file()
        for known in state.patches
    )
    refs = f"refs/heads/{PIN_BRANCH}", f"refs/tags/{overlay.config.upstream.tag}"
    tips = {*map(checkout.commit_of, refs), "" if is_held else checkout.commit_of(state.head)}
    return sorted(tips - {"", state.pin, pin})


def _start(
    folder: Path, repository: Repository, fill: Callable[[PatchBranch], CheckoutState]
) -> CheckoutState:
    """Work one level down, so that a killed run leaves nothing that could be the user's."""
    unfinished = folder / _UNFINISHED
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir()
    try:
        checkout = PatchBranch(unfinished)
        checkout.create(repository.object_format, repository.url)
        state = fill(checkout)
    except BaseException:
        shutil.rmtree(unfinished, ignore_errors=True)
        raise
    _move_up(folder)
    return state


def _move_up(folder: Path) -> None:
    """.git goes last, so that the next run can tell what a killed one had left to move."""
    unfinished = folder / _UNFINISHED
    for entry in sorted(unfinished.iterdir(), key=lambda entry: entry.name == ".git"):
        if os.path.lexists(folder / entry.name):
            hint = "move it aside, and run the command again"
            raise Refused("is in the way of the checkout", hint=hint, file=folder / entry.name)
        entry.rename(folder / entry.name)
    unfinished.rmdir()


def _is_ours(folder: Path) -> bool:
    """True for an earlier checkout with nothing to lose, False for a free place; else refuses."""
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is not a folder", hint="name a new or empty folder")
    if not folder.exists() or all(entry.name == _UNFINISHED for entry in folder.iterdir()):
        return False
    checkout = PatchBranch(folder)
    if not (state := read_state(checkout)):
        require_readable(checkout)
        raise Refused(
            f"{folder} is not empty, and `fork checkout` did not make it",
            hint="name a new or empty folder",
        )
    if untracked := require_committed(checkout, folder):
        hint = "commit them and run `fork export`, or move them away"
        raise Refused(f"{folder} has untracked files", details=untracked[:10], hint=hint)
    exported = state.head, checkout.commit_of(INCOMING), ""
    if checkout.commit_of("HEAD") not in exported:
        raise Refused(
            f"{folder} has commits that were not exported",
            hint=f"keep them with `fork export {folder}`, or name another folder",
        )
    if checkout.commit_of(f"refs/heads/{BRANCH}") not in exported:  # export reads only HEAD
        raise Refused(
            f"the branch `{BRANCH}` in {folder} has commits that were not exported",
            hint=f"there, set it aside with `git branch -m {BRANCH} NAME`, or switch to it and "
            f"run `fork export {folder}`",
        )
    return True
