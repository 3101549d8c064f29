"""`fork export`: a checkout's commits back into the series."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fork.errors import BadInput, Refused
from fork.git.patch_branch import PatchBranch
from fork.git.repository import Repository
from fork.git.upstream import open_clone
from fork.ledger.ledger import Ledger
from fork.operations.export_record import ExportedPatch, ExportRow, record
from fork.overlay.overlay import Overlay
from fork.patching.model import Patch, paths_of
from fork.patching.parse.patch import read_patch
from fork.patching.rebase.series import steps_on
from fork.patching.write import diff_trees
from fork.series.branch.commits import (
    Footprint,
    Work,
    advance,
    footprint,
    holds_all,
    match_commits,
    new_patch,
    read_series,
    read_work,
    revised_patch,
    squashed_into,
)
from fork.series.branch.state import (
    NEXT_STATE_FILE,
    CheckoutState,
    confirm_state,
    fingerprint,
    known_as,
    prepare_state,
    read_state,
    require_committed,
    require_readable,
    rescue,
)
from fork.series.patches import next_name, patches_of


class Exported(NamedTuple):
    rows: list[ExportRow]
    files: list[str]
    untracked: list[str]


def export(overlay: Overlay, folder: Path, *, reason: str | None) -> Exported:
    """`reason` is why any patch whose commit is gone was given up."""
    workspace, ledger = PatchBranch(folder), Ledger(overlay)
    old = {patch.name: patch for patch in patches_of(overlay, overlay.series.carried)}
    state = _agreed_state(workspace, overlay, old)
    untracked = require_committed(workspace, folder)
    repository = open_clone(folder, offline=True)
    head = workspace.commit_of("HEAD")
    entries, leaving = _plan(overlay, ledger, repository, state, old, head, folder)
    rows = record(overlay, ledger, state.pin, entries, leaving, reason)
    known = [known_as(entry.patch, entry.commit) for entry in entries]
    prepare_state(workspace, CheckoutState(state.tag, state.pin, known))
    written = overlay.publish()
    confirm_state(workspace)
    return Exported(rows, written, untracked)


def _plan(
    overlay: Overlay,
    ledger: Ledger,
    repository: Repository,
    state: CheckoutState,
    old: Mapping[str, Patch],
    head: str,
    folder: Path,
) -> tuple[list[ExportedPatch], dict[str, str | None]]:
    """The new series, and the patches that leave, each with the one that took it in."""
    commits = read_series(repository, state.pin, head, folder)
    files, works = read_work(repository, state.pin, commits, paths_of(old.values()))
    marks = _footprints(old, works)
    names = match_commits(commits, state.patches, marks)
    if gone := [name for name in names.values() if name not in old]:
        raise _stale(folder, [f"{name} is no longer carried" for name in gone])
    steps = {step.patch.name: step for step in steps_on(old.values(), files)}
    known = {each.name: each for each in state.patches}
    taken = {*overlay.series.entries, *ledger.departures()}
    entries = {}
    for work in works:
        commit = work.commit
        if name := names.get(commit.oid):
            patch = revised_patch(steps[name], known[name], work, files)
            entries[commit.oid] = ExportedPatch(patch, commit, old[name])
        else:
            taken.add(name := next_name(overlay, commit.subject, taken))
            patch = new_patch(repository, work, name, overlay.patch_path(name))
            sources = (source for source in old if holds_all(marks(source), marks(commit.oid)))
            entries[commit.oid] = ExportedPatch(patch, commit, None, next(sources, None))
        advance(files, work)
    hosts = {
        name: squashed_into(name, commits, marks) for name in old if name not in names.values()
    }
    leaving = {name: oid and entries[oid].patch.name for name, oid in hosts.items()}
    return list(entries.values()), leaving


def _footprints(old: Mapping[str, Patch], works: Sequence[Work]) -> Callable[[str], Footprint]:
    by_commit = {work.commit.oid: work for work in works}

    @cache
    def marks(key: str) -> Footprint:
        if work := by_commit.get(key):
            diff = diff_trees(work.before, work.after)
            return footprint(read_patch(diff, name=f"commit {key[:12]}").edits() if diff else {})
        return footprint(old[key].edits() if key in old else {})

    return marks


def _agreed_state(
    workspace: PatchBranch, overlay: Overlay, old: Mapping[str, Patch]
) -> CheckoutState:
    """What the checkout was made from, provided that the overlay has not moved on since."""
    if not (state := read_state(workspace)):
        require_readable(workspace)
        raise BadInput(
            f"{workspace.folder} was not made by `fork checkout`",
            hint="name the top folder of a checkout, or make one with `fork checkout DIR`",
        )
    now = [(name, fingerprint(patch)) for name, patch in old.items()]
    unconfirmed = read_state(workspace, NEXT_STATE_FILE)
    if unconfirmed and [known[:2] for known in unconfirmed.patches] == now:
        state = unconfirmed
    pin = overlay.config.upstream
    if pin.tag != state.tag or not state.pin.startswith((pin.commit or "").lower()):
        was = f"{state.tag} ({state.pin[:12]})"
        raise _stale(workspace.folder, [f"the pin was {was}, and is now {pin.tag}"])
    then = {known.name: known.fingerprint for known in state.patches}
    changes = [
        f"{name} {'has changed' if name in then else 'is new'}"
        for name, digest in now
        if then.get(name) != digest
    ]
    if changes or [name for name in then if name in old] != list(old):
        raise _stale(workspace.folder, changes or ["the series has another order"])
    return state


def _stale(folder: Path, changes: list[str]) -> Refused:
    return Refused(
        f"the overlay has changed since {folder} was checked out; exporting would undo that",
        details=changes[:10],
        hint=rescue(folder),
    )
