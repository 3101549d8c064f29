"""`fork refresh`: regenerates the series against the pin."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from fork.context import Context
from fork.git.files import Tree
from fork.patching.apply.in_memory import apply_patch, update
from fork.patching.model import paths_of
from fork.patching.parse.patch import reread
from fork.patching.rebase.series import PatchWithBase, RebaseResult
from fork.patching.rebase.without_base import FuzzedHunk, fuzzed_hunks
from fork.series.conflicts import ConflictSession
from fork.series.patches import patches_of
from fork.series.rewrite import Carried, carry_all, merge_bases, write_patches


class Refreshed(NamedTuple):
    tag: str
    carried: Carried
    fuzzed: dict[str, list[FuzzedHunk]]  # for every patch


def refresh(context: Context, *, fuzz: bool = False, resume: bool = False) -> Refreshed:
    with context.editing() as context:
        overlay = context.overlay
        session = ConflictSession.open(context, "refresh", {}, resume=resume)
        session.arguments["fuzz"] = fuzz = fuzz or bool(session.arguments.get("fuzz"))
        ledger = context.ledger
        patches = patches_of(overlay, overlay.series.carried)
        tree = context.upstream.read_files(context.pin, paths_of(patches))
        steps = merge_bases(overlay, ledger, context.upstream, patches, tree).steps
        steps = [_allowing_fuzz(step) for step in steps] if fuzz else steps
        carried = write_patches(overlay, ledger, carry_all(session, steps, tree), tree)
        fuzzed = _fuzzed(carried.outcomes, tree)
        session.publish()
        return Refreshed(overlay.config.upstream.tag, carried, fuzzed)


def _allowing_fuzz(step: PatchWithBase) -> PatchWithBase:
    """Where the base is known, a merge tells more than fuzz could."""
    return step._replace(patch=replace(step.patch, allows_fuzz=step.base is None))


def _fuzzed(outcomes: Sequence[RebaseResult], pin: Tree) -> dict[str, list[FuzzedHunk]]:
    files, fuzzed = dict(pin), {}
    for outcome in outcomes:
        patch = outcome.patch
        fuzzed[patch.name] = fuzzed_hunks(patch, files) if patch.allows_fuzz else []
        update(files, apply_patch(reread(patch, outcome.data), files).changes)
    return fuzzed
