"""`fork drop`: gives a patch or a workaround up on the record, without calling it retired."""

from contextlib import suppress
from typing import NamedTuple

import msgspec

from fork.context import Context
from fork.errors import BadInput
from fork.ledger.events import Event
from fork.overlay.overlay import Overlay
from fork.overlay.series import find_name
from fork.patching.model import Patch, paths_of
from fork.patching.rebase.series import steps_on
from fork.series.conflicts import ConflictSession
from fork.series.fixes import entry_for
from fork.series.patches import patches_of, remove_patch
from fork.series.rewrite import RebasedSeries, carry_all, sharing_files, write_patches


class Dropped(NamedTuple):
    event: Event
    carried: RebasedSeries  # what became of the patches that share files with this one
    was_retired: bool  # then it had left already, and only the watch ends


def drop(context: Context, text: str, reason: str, *, resume: bool = False) -> Dropped:
    with context.editing() as context:
        overlay = context.overlay
        session = ConflictSession.open(
            context, "drop", {"patch": text, "reason": reason}, resume=resume
        )
        text, reason = session.arguments["patch"], reason or session.arguments["reason"]
        if not reason.strip():
            raise BadInput("a drop needs a reason", hint="say why, with --reason TEXT")
        ledger = context.ledger
        retired = {name: e for name, e in ledger.removed_patches().items() if e.kind == "retired"}
        name = find_name(text, [*overlay.inventory, *retired])
        pin = overlay.config.upstream
        commit, before, carried = pin.commit, None, RebasedSeries([], [])
        if name in retired:
            event = ledger.append(_unwatch(retired[name], pin.tag, commit, reason))
        else:
            if not overlay.inventory[name].retiring:
                commit, before = context.pin, ledger.keep_snapshot(context.pin)
                carried = _carry_without(context, session, name)
            entry = entry_for(overlay, name)
            event = remove_patch(
                overlay, ledger, "dropped", entry, commit=commit, reason=reason, before=before
            )
        session.publish()
        return Dropped(event, carried, name in retired)


def _unwatch(retirement: Event, tag: str, commit: str | None, reason: str) -> Event:
    """The event that drops a retired patch, so that its fix is not looked for in later tags."""
    patch_entries = [
        msgspec.structs.replace(patch_entry, history=None, verdict=None, reason=None, via=None)
        for patch_entry in retirement.patches
    ]
    return Event(
        "dropped",
        tag,
        commit,
        patch=retirement.patch,
        reason=reason,
        patches=patch_entries,
        removed=retirement.removed,
        detail={k: v for k, v in retirement.detail.items() if k in ("comments", "workaround")},
    )


def _carry_without(context: Context, session: ConflictSession, name: str) -> RebasedSeries:
    affected = _sharing_files(context.overlay, name, session.edited_paths)
    tree = context.upstream.read_files(context.pin, paths_of(affected) | session.edited_paths)
    # One that did not apply before is left as it is, or two such could never be dropped.
    steps = [s for s in steps_on(affected, tree) if s.patch.name != name and s.base is not None]
    outcomes = carry_all(
        session, steps, tree, explain=lambda _: [f"it builds on {name}"], without=name
    )
    return write_patches(context.overlay, context.ledger, outcomes, tree)


def _sharing_files(overlay: Overlay, name: str, edited: frozenset[str]) -> list[Patch]:
    """The patches that dropping this one may disturb. Unreadable ones are passed over, since
    being unreadable is a good reason to be dropped."""
    readable = {}
    for entry in overlay.series.carried:
        with suppress(BadInput):
            readable[entry.name] = patches_of(overlay, [entry])[0]
    return (
        sharing_files(list(readable.values()), readable[name].paths | edited)
        if name in readable
        else []
    )
