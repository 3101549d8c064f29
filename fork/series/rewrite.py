"""What every command that rewrites patches does: find their bases, rebase, round-trip, write."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from fork.errors import Refused, located
from fork.git.files import Tree
from fork.git.repository import Repository
from fork.ledger.events import Snapshot
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import Overlay
from fork.patching.apply.round_trip import Problem, round_trip
from fork.patching.model import Patch, paths_of
from fork.patching.parse.patch import reread
from fork.patching.paths import parents
from fork.patching.rebase.close import CloseMerger
from fork.patching.rebase.named_blobs import with_named_blobs
from fork.patching.rebase.series import PatchWithBase, RebaseResult, rebase_series, steps_on
from fork.series.conflicts import ConflictSession
from fork.series.patches import stored_patches


class MergeBases(NamedTuple):
    """Each patch with the files that it was written against, for a three-way merge."""

    steps: list[PatchWithBase]
    not_applying: list[str]  # listed as carried, yet they do not apply to the pin


def merge_bases(
    overlay: Overlay, ledger: Ledger, repository: Repository, patches: Sequence[Patch], pin: Tree
) -> MergeBases:
    """A patch that is retiring, or does not fit the pin, gets its base from the ledger. Failing
    that, it gets the blobs that its `index` lines name."""
    retiring = {entry.name for entry in overlay.series.retiring}
    carried = steps_on([patch for patch in patches if patch.name not in retiring], pin)
    bases = {step.patch.name: step.base for step in carried}
    past = PastPins(ledger, repository)
    not_applying = [name for name, base in bases.items() if base is None]
    bases |= {p.name: past.base_of(p) for p in patches if bases.get(p.name) is None}
    # One that was marked as retiring by hand is not in the ledger, but may still fit the pin.
    unknown = (p for p in patches if p.name in retiring and bases[p.name] is None)
    bases |= {patch.name: steps_on([patch], pin)[0].base for patch in unknown}
    if lacking := {name for name, base in bases.items() if base is None}:
        patches = with_named_blobs(repository, patches, lacking)
    return MergeBases([PatchWithBase(p, bases[p.name]) for p in patches], not_applying)


class PastPins:
    """Finds the files that a patch applied to at an earlier pin, from the ledger's snapshots."""

    def __init__(self, ledger: Ledger, repository: Repository) -> None:
        self._ledger = ledger
        self._repository = repository
        self._steps: dict[int, dict[str, PatchWithBase]] = {}

    def base_of(self, patch: Patch) -> Tree | None:
        """None unless the last pin that carried it carried these very bytes."""
        snapshot = self._ledger.last_carried(patch.name)
        step = self._steps_at(snapshot).get(patch.name) if snapshot else None
        return step.base if step and step.patch.data == patch.data else None

    def _steps_at(self, snapshot: Snapshot) -> dict[str, PatchWithBase]:
        if id(snapshot) not in self._steps:
            steps = []
            if self._repository.find_commits([snapshot.commit]):
                patches = stored_patches(self._ledger, snapshot.series)
                paths = paths_of(patches)
                steps = steps_on(patches, self._repository.read_files(snapshot.commit, paths))
            self._steps[id(snapshot)] = {step.patch.name: step for step in steps}
        return self._steps[id(snapshot)]


class RebasedSeries(NamedTuple):
    """How each patch was rebased, and what in the result other patch tools may not take."""

    outcomes: list[RebaseResult]
    unportable: list[Problem]


def carry_all(
    session: ConflictSession,
    steps: Sequence[PatchWithBase],
    tree: Tree,
    *,
    renames: Mapping[str, str] | None = None,
    explain: Callable[[RebaseResult], Sequence[str]] = lambda _: (),
    merger: CloseMerger | None = None,
    without: str | None = None,
) -> list[RebaseResult]:
    """Rebase every patch onto `tree`, stopping at a conflict for a person to resolve.
    `without` names a patch that is leaving the series."""
    rebase = partial(rebase_series, carry=lambda *_: True, renames=renames or {}, merger=merger)
    return session.replay(
        lambda resolved: rebase(steps, tree, resolved=resolved), explain, without=without
    )


def merger_onto(repository: Repository, ledger: Ledger, commit: str) -> CloseMerger:
    """For patches that were written for the last pin that carried them."""

    def written_for(name: str) -> str | None:
        snapshot = ledger.last_carried(name)
        return snapshot.commit if snapshot and repository.find_commits([snapshot.commit]) else None

    return CloseMerger(repository, commit, written_for)


def merges_detail(outcomes: Iterable[RebaseResult]) -> dict[str, Any]:
    """For an event: the close merges of each patch."""
    merges = {
        outcome.patch.name: [merge._asdict() for merge in outcome.close_merges]
        for outcome in outcomes
        if outcome.close_merges
    }
    return {"merges": merges} if merges else {}


def write_patches(
    overlay: Overlay, ledger: Ledger, outcomes: list[RebaseResult], tree: Tree
) -> RebasedSeries:
    """Stage the rebased patches. Refuses unless they apply to `tree` exactly, and revert."""
    if emptied := [outcome.patch.name for outcome in outcomes if outcome.how == "empty"]:
        raise Refused(
            f"nothing would be left of {', '.join(emptied)}: the change is already there",
            hint=f"nothing was changed; give it up with `fork drop {emptied[0]} --reason TEXT`",
        )
    problems = round_trip([reread(o.patch, o.data) for o in outcomes if o.carried], tree)
    if faults := [problem for problem in problems if problem.kind != "not-portable"]:
        raise Refused(
            "the series would not make an exact round trip, so nothing was changed",
            details=[located(fault.message, fault.patch.file, fault.line) for fault in faults],
            hint=faults[0].hint,
        )
    for outcome in (outcome for outcome in outcomes if outcome.carried):
        path = overlay.patch_path(outcome.patch.name)
        if (old := overlay.read(path)) != outcome.data:
            if old is not None:
                ledger.keep(old)
            overlay.write(path, outcome.data)
    return RebasedSeries(outcomes, problems)


def sharing_files(patches: Sequence[Patch], paths: frozenset[str]) -> list[Patch]:
    """The patches that share a file with `paths`, directly or through one another. A file counts
    as shared with those in a folder of the same name."""
    names = paths | paths_of(patches)

    def outermost(path: str) -> str:
        return next((folder for folder in parents(path) if folder in names), path)

    users = defaultdict(list)
    for patch in patches:
        for path in patch.paths:
            users[outermost(path)].append(patch)
    found, waiting = set(), list(paths)
    while waiting:
        for patch in users.pop(outermost(waiting.pop()), []):
            if patch not in found:
                found.add(patch)
                waiting += patch.paths
    return [patch for patch in patches if patch in found]
