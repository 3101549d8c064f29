"""Gathers the results that `fork gate --arm` wrote elsewhere, and takes only those that count."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fork.errors import BadInput
from fork.gate.compare.store import ReplyStore
from fork.gate.decide import past_failures
from fork.gate.plan.builds import Planned
from fork.gate.plan.inputs import UNSET, fingerprints
from fork.gate.plan.side_images import contents_of
from fork.gate.run.results import result_files
from fork.gate.run.results.result_files import ResultFile
from fork.ledger.receipts import CANDIDATE, ArmResult, digest


class OfferedResults(NamedTuple):
    files: dict[Path, ResultFile]
    unreadable: list[str]

    def ran_with(self, environment: Mapping[str, str]) -> bool:
        """Whether every arm had the values that `environment` has, and this machine's images."""
        for record in self.files.values():
            had, images = record.inputs.variables, record.inputs.images
            unset = [name for name in had if had[name] == UNSET]
            if had != fingerprints(had, environment, record.binding, unset):
                return False
            if images != contents_of(images):
                return False
        return True


def read_results(places: Sequence[Path], replies: ReplyStore | None = None) -> OfferedResults:
    offered = OfferedResults({}, [])
    for path in result_files.files_in(places):
        try:
            offered.files[path] = result_files.read(path, replies)
        except BadInput as error:
            # A job that died leaves no file, or half of one: its arm is missing, on the record.
            offered.unreadable.append(str(error))
    return offered


def collect(planned: Planned, offered: OfferedResults) -> tuple[dict[str, ArmResult], list[str]]:
    """The results by arm, and why each of the others was left out."""
    usable: list[tuple[Path, ArmResult]] = []
    ignored = list(offered.unreadable)
    for path, record in offered.files.items():
        for arm in record.arms:
            past_failures.note(planned.gate.overlay.root, arm)
            if refusal := _refusal(planned, record.binding, arm):
                ignored.append(f"{path}: {arm.name} {refusal}")
            else:
                usable.append((path, arm))
    # Of several attempts the last counts, but no later pass makes up for a failed candidate.
    usable.sort(
        key=lambda each: (each[1].was_tried, _is_failed_candidate(each[1]), each[1].finished)
    )
    chosen = {arm.name: path for path, arm in usable}
    # A box's arms share its state, so they are compared only with one another.
    runs = {arm.name: arm.run for _, arm in usable}.values()
    results = {}
    for path, arm in usable:
        of_candidate = offered.files[chosen.get(CANDIDATE, path)].inputs
        if other := offered.files[path].inputs.difference(of_candidate):
            ignored.append(f"{path}: {arm.name} ran with another {other} than the candidate")
        elif arm.made_from not in (None, *runs):
            ignored.append(f"{path}: {arm.name} is from another run than the arm it is set against")
        else:
            results[arm.name] = arm
    return results, ignored


def superseded(
    planned: Planned, offered: OfferedResults, chosen: ArmResult | None
) -> list[ArmResult]:
    """The other attempts at the candidate. A comparison may yet fail one of them."""
    return [
        arm
        for record in offered.files.values()
        for arm in record.arms
        if chosen and arm.name == CANDIDATE and arm.run != chosen.run
        if not _refusal(planned, record.binding, arm)
    ]


def _refusal(planned: Planned, binding: str, result: ArmResult) -> str | None:
    arm = planned.plan.arms.get(result.name)
    if binding != digest(planned.binding):
        return "ran for another overlay or runtime, or before this one changed"
    if arm is None:
        return "is not an arm that this gate needs"
    if arm.key != result.key:
        return "was built or probed otherwise than this gate needs"
    recorded = (each for _, receipt in planned.receipts for each in receipt.arms if each.was_tried)
    if any(each.key == result.key and each.finished > result.finished for each in recorded):
        return "is older than a run of the same arm that the ledger holds"
    return None


def _is_failed_candidate(arm: ArmResult) -> bool:
    return arm.role == CANDIDATE and arm.state == "ran" and bool(arm.failures)
