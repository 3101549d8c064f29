"""`fork refresh`: regenerates the series against the pin."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from fork.context import Context
from fork.git.files import Tree
from fork.ledger.events import Event
from fork.patching.apply.in_memory import apply_patch, update
from fork.patching.model import paths_of
from fork.patching.parse.patch import reread
from fork.patching.rebase.series import PatchWithBase, RebaseResult
from fork.patching.rebase.without_base import FuzzedHunk, fuzzed_hunks
from fork.series.conflicts import ConflictSession
from fork.series.fixes import entry_for
from fork.series.patches import patches_of
from fork.series.rewrite import (
    RebasedSeries,
    carry_all,
    merge_bases,
    merger_onto,
    merges_detail,
    write_patches,
)


class Refreshed(NamedTuple):
    tag: str
    carried: RebasedSeries
    fuzzed: dict[str, list[FuzzedHunk]]  # for every patch


def refresh(context: Context, *, fuzz: bool = False, resume: bool = False) -> Refreshed:
    with context.editing() as context:
        overlay = context.overlay
        session = ConflictSession.open(context, "refresh", {}, resume=resume)
        session.arguments["fuzz"] = fuzz = fuzz or bool(session.arguments.get("fuzz"))
        ledger = context.ledger
        patches = patches_of(overlay, overlay.series.carried)
        tree = context.upstream.read_files(context.pin, paths_of(patches) | session.edited_paths)
        steps = merge_bases(overlay, ledger, context.upstream, patches, tree).steps
        steps = [_allowing_fuzz(step) for step in steps] if fuzz else steps
        merger = merger_onto(context.upstream, ledger, context.pin)
        carried = write_patches(
            overlay, ledger, carry_all(session, steps, tree, merger=merger), tree
        )
        if detail := merges_detail(carried.outcomes):
            # On the record as a bump to the pin, of these patches alone.
            entries = [entry_for(overlay, name, action="keep") for name in detail["merges"]]
            tag, detail = overlay.config.upstream.tag, detail | {"refresh": True}
            ledger.append(Event("bumped", tag, context.pin, patches=entries, detail=detail))
        fuzzed = _fuzzed(carried.outcomes, tree)
        session.publish()
        return Refreshed(overlay.config.upstream.tag, carried, fuzzed)


def _allowing_fuzz(step: PatchWithBase) -> PatchWithBase:
    """Allows fuzz only if the patch's base is unknown: otherwise a merge does better."""
    return step._replace(patch=replace(step.patch, allows_fuzz=step.base is None))


def _fuzzed(outcomes: Sequence[RebaseResult], pin: Tree) -> dict[str, list[FuzzedHunk]]:
    files, fuzzed = dict(pin), {}
    for outcome in outcomes:
        patch = outcome.patch
        fuzzed[patch.name] = fuzzed_hunks(patch, files) if patch.allows_fuzz else []
        update(files, apply_patch(reread(patch, outcome.data), files).changes)
    return fuzzed
