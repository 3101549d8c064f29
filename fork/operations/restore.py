"""`fork restore`: cancels a proposal, or brings back what was retired or dropped."""

from collections.abc import Collection
from typing import NamedTuple

from fork.context import Context
from fork.errors import BadInput, Refused
from fork.ledger.events import Event
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import Overlay
from fork.overlay.series import SeriesEntry, find_name
from fork.overlay.upstream_map import parse_ref
from fork.patching.model import paths_of
from fork.patching.rebase.renames import read_move
from fork.patching.rebase.series import PatchWithBase, steps_on
from fork.series import workarounds
from fork.series.conflicts import ConflictSession
from fork.series.conflicts.blame import blame_conflicts, blame_lines
from fork.series.fixes import entry_for, find_fixes_by_name
from fork.series.patches import comments_in, patches_of
from fork.series.rewrite import (
    PastPins,
    RebasedSeries,
    carry_all,
    merger_onto,
    merges_detail,
    sharing_files,
    write_patches,
)


class Restored(NamedTuple):
    event: Event
    was: str  # "proposed", "retired" or "dropped"
    carried: RebasedSeries
    removal: Event | None  # that it undoes


def restore(
    context: Context, text: str, reason: str | None = None, *, resume: bool = False
) -> Restored:
    with context.editing() as context:
        overlay = context.overlay
        session = ConflictSession.open(
            context, "restore", {"patch": text, "reason": reason}, resume=resume
        )
        ledger = context.ledger
        gone = ledger.removed_patches()
        names = [*overlay.inventory, *gone]
        name = find_name(session.arguments["patch"], names, among="the series or the ledger")
        if name not in gone and not overlay.inventory[name].retiring:
            raise BadInput(f"{name} is already carried", hint="there is nothing to restore")
        undone = gone.get(name) or _proposal(ledger, name)
        if name in gone:
            _put_back(overlay, ledger, name, gone[name])
        workarounds.set_retiring(overlay, name, False)

        is_patch = name in overlay.series.entries
        carried = (
            _merge_onto_pin(context, session, name, gone) if is_patch else RebasedSeries([], [])
        )
        finding = find_fixes_by_name(overlay, context.upstream, [name], context.pin)[name]
        event = ledger.append(
            Event(
                "restored",
                overlay.config.upstream.tag,
                context.pin,
                patch=name,
                reason=reason or session.arguments["reason"],
                undoes=undone.id if undone else None,
                patches=[entry_for(overlay, name, finding)],
                detail=merges_detail(carried.outcomes),
            )
        )
        session.publish()
        removal = gone.get(name)
        return Restored(event, removal.kind if removal else "proposed", carried, removal)


def _proposal(ledger: Ledger, name: str) -> Event | None:
    bumps = (event for event in reversed(ledger.events) if event.kind == "bumped")
    return next(
        (e for e in bumps if (said := e.entry_for(name)) and said.action == "propose"), None
    )


def _put_back(overlay: Overlay, ledger: Ledger, name: str, removal: Event) -> None:
    if workaround := workarounds.removed_workaround(removal):
        workarounds.put_back(overlay, ledger, name, workaround)
        return
    stored, patch_entry = removal.removed, removal.entry_for(name)
    if stored is None or patch_entry is None:
        raise BadInput(f"event {removal.id} does not hold {name}", hint="get it back from git")
    path, data = overlay.patch_path(name), ledger.kept(stored.digest)
    if overlay.read(path) not in (None, data):
        raise Refused("is in the way of the restored patch", hint="move it aside", file=path)
    overlay.write(path, data)
    snapshot = ledger.last_carried(name)
    order = [patch.name for patch in snapshot.series] if snapshot else []
    later = set(order[order.index(name) + 1 :]) if name in order else set()
    before = next((other for other in overlay.series.entries if other in later), None)
    entry = SeriesEntry(name, stored.strip, stored.reverse)
    overlay.series.insert(entry, before=before, said=comments_in(removal, "series"))
    if patch_entry.refs and not overlay.map.refs(name):
        refs = [parse_ref(word) for word in patch_entry.refs]
        overlay.map.put_back(name, refs, comments_in(removal, "map"))
        overlay.map.add_fixes(name, patch_entry.fixes)


def _merge_onto_pin(
    context: Context, session: ConflictSession, name: str, gone: Collection[str]
) -> RebasedSeries:
    overlay, ledger, repository = context.overlay, context.ledger, context.upstream
    pin = context.pin
    series = patches_of(overlay, overlay.series.carried)
    patch = next(patch for patch in series if patch.name == name)
    snapshot = ledger.last_carried(name)
    then = snapshot.commit if snapshot and repository.find_commits([snapshot.commit]) else pin
    renames = read_move(repository, [patch], then, pin).renames
    paths = patch.paths.union(renames.values(), session.edited_paths)
    affected = sharing_files(series, paths)
    tree = repository.read_files(pin, paths | paths_of(affected))

    steps = steps_on([other for other in affected if other is not patch], tree)
    steps.insert(
        affected.index(patch), PatchWithBase(patch, PastPins(ledger, repository).base_of(patch))
    )
    outcomes = carry_all(
        session,
        steps,
        tree,
        renames=renames,
        merger=merger_onto(repository, ledger, pin),
        explain=lambda outcome: blame_lines(
            "caused by",
            blame_conflicts(repository, [outcome], f"{then}...{pin}")[outcome.patch.name],
        ),
    )
    if (own := outcomes[affected.index(patch)]).how == "empty":
        if name not in gone:  # cancelling a proposal removes only a marker, and is never refused
            return RebasedSeries([own], [])
        tag = overlay.config.upstream.tag
        raise Refused(
            f"{name} cannot be carried on {tag}: its change is already there",
            hint="nothing was changed; to carry it again, first `fork bump` to a tag without it",
        )
    # A neighbour that the pin already made needless is for `check` to report, and no obstacle.
    pairs = zip(outcomes, steps, strict=True)
    outcomes = [outcome for outcome, step in pairs if outcome.how != "empty" or step.base]
    return write_patches(overlay, ledger, outcomes, tree)
