"""Finds the files that each patch was written for, from which it can be merged forward."""

from collections.abc import Sequence
from typing import NamedTuple

from fork.git.files import Tree
from fork.git.repository import Repository
from fork.ledger.events import Snapshot
from fork.ledger.ledger import Ledger
from fork.operations.series_patches import stored_patches
from fork.overlay.overlay import Overlay
from fork.patching.model import Patch, paths_of
from fork.patching.rebase.series import PatchWithBase, steps_on


class MergeBases(NamedTuple):
    steps: list[PatchWithBase]
    misfits: list[str]  # listed as carried, yet they do not apply to the pin


def merge_bases(
    overlay: Overlay, ledger: Ledger, repository: Repository, patches: Sequence[Patch], pin: Tree
) -> MergeBases:
    """A patch that is retiring, or does not fit the pin, gets its base from the ledger."""
    retiring = {entry.name for entry in overlay.series.retiring}
    carried = steps_on([patch for patch in patches if patch.name not in retiring], pin)
    bases = {step.patch.name: step.base for step in carried}
    past = PastPins(ledger, repository)
    steps = [
        PatchWithBase(
            patch, past.base_of(patch) if (base := bases.get(patch.name)) is None else base
        )
        for patch in patches
    ]
    return MergeBases(steps, [name for name, base in bases.items() if base is None])


class PastPins:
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
