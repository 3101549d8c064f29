"""`fork export DIR`: takes the series from what `fork checkout` made."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from fork.context import Context
from fork.errors import BadInput, Refused
from fork.git.upstream import open_clone
from fork.git.user.patch_branch import PatchBranch
from fork.operations.export.plan import Exported, plan, record
from fork.overlay.overlay import Overlay
from fork.patching.model import Patch, paths_of
from fork.series.branch.commits import (
    read_series,
    read_work,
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
from fork.series.patches import patches_of
from fork.series.publish import publish


def export(context: Context, folder: Path, *, reason: str | None = None) -> Exported:
    """`reason` is why any patch whose commit is gone was given up."""
    with context.editing() as context:
        overlay, checkout = context.overlay, PatchBranch(folder)
        old = {patch.name: patch for patch in patches_of(overlay, overlay.series.carried)}
        state = _agreed_state(checkout, overlay, old)
        untracked = require_committed(checkout, folder)
        repository = open_clone(folder, offline=True, progress=context.progress)
        commits = read_series(repository, state.pin, checkout.commit_of("HEAD"), folder)
        files, works = read_work(repository, state.pin, commits, paths_of(old.values()))
        stale = partial(_stale, folder)
        entries, leaving = plan(context, repository, files, works, old, state.patches, stale)
        rows = record(overlay, context.ledger, state.pin, entries, leaving, reason)
        known = [known_as(entry.patch, entry.commit) for entry in entries]
        prepare_state(checkout, CheckoutState(state.tag, state.pin, known))
        written = publish(overlay)
        confirm_state(checkout)
        return Exported(rows, written, untracked)


def _agreed_state(
    checkout: PatchBranch, overlay: Overlay, old: Mapping[str, Patch]
) -> CheckoutState:
    """What the checkout was made from, provided that the overlay has not moved on since."""
    if not (state := read_state(checkout)):
        require_readable(checkout)
        raise BadInput(
            f"{checkout.folder} was not made by `fork checkout`",
            hint="name the top folder of a checkout; for any other clone, add `--branch NAME`",
        )
    now = [(name, fingerprint(patch)) for name, patch in old.items()]
    unconfirmed = read_state(checkout, NEXT_STATE_FILE)
    if unconfirmed and [known[:2] for known in unconfirmed.patches] == now:
        state = unconfirmed
    pin = overlay.config.upstream
    if pin.tag != state.tag or not state.pin.startswith((pin.commit or "").lower()):
        was = f"{state.tag} ({state.pin[:12]})"
        raise _stale(checkout.folder, [f"the pin was {was}, and is now {pin.tag}"])
    then = {known.name: known.fingerprint for known in state.patches}
    changes = [
        f"{name} {'has changed' if name in then else 'is new'}"
        for name, digest in now
        if then.get(name) != digest
    ]
    if changes or [name for name in then if name in old] != list(old):
        raise _stale(checkout.folder, changes or ["the series has another order"])
    return state


def _stale(folder: Path, changes: list[str]) -> Refused:
    return Refused(
        f"the overlay has changed since {folder} was checked out; exporting would undo that",
        details=changes[:10],
        hint=rescue(folder),
    )
