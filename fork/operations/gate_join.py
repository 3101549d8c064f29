"""Gathers the results that `fork gate --arm` wrote elsewhere, and takes only those that count."""

from collections.abc import Sequence
from pathlib import Path

from fork.errors import BadInput
from fork.gate import result_files, sightings
from fork.gate.receipt import CANDIDATE, ArmResult, digest
from fork.operations.gate_plan import Planned


def collect(planned: Planned, places: Sequence[Path]) -> tuple[dict[str, ArmResult], list[str]]:
    """The results by arm, and why each of the others was left out."""
    offered: list[ArmResult] = []
    ignored = []
    for path in result_files.files_in(places):
        try:
            record = result_files.read(path)
        except BadInput as error:
            # A job that died leaves no file, or half of one: its arm is missing, on the record.
            ignored.append(str(error))
            continue
        for arm in record.arms:
            sightings.note(planned.setup.overlay.root, arm)
            if objection := _objection(planned, record.binding, arm):
                ignored.append(f"{path}: {arm.name} {objection}")
            else:
                offered.append(arm)
    # Of several attempts the last counts, but no later pass makes up for a failed candidate.
    offered.sort(key=lambda arm: (_is_failed_candidate(arm), arm.finished))
    return {arm.name: arm for arm in offered}, ignored


def _objection(planned: Planned, binding: str, result: ArmResult) -> str | None:
    arm = planned.plan.arms.get(result.name)
    if binding != digest(planned.binding):
        return "ran for another overlay or runtime, or before this one changed"
    if arm is None:
        return "is not an arm that this gate needs"
    if arm.key != result.key:
        return "was built or probed otherwise than this gate needs"
    recorded = (each for _, receipt in planned.receipts for each in receipt.arms)
    if any(each.key == result.key and each.finished > result.finished for each in recorded):
        return "is older than a run of the same arm that the ledger holds"
    return None


def _is_failed_candidate(arm: ArmResult) -> bool:
    return arm.role == CANDIDATE and arm.state == "ran" and bool(arm.failures)
