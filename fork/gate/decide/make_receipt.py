"""From the arms' results to a verdict for each patch, and the receipt that holds them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from fork import __version__
from fork.errors import Exit
from fork.gate.config.gate import GateConfig
from fork.gate.decide import past_failures
from fork.gate.decide.verdicts import Case, Judgement, exit_code, on_carried, on_proposed
from fork.gate.images.release_files import installed_at
from fork.gate.plan.comparisons import Plan
from fork.ledger.receipts import (
    CANDIDATE,
    ArmResult,
    Binding,
    Control,
    PastFailure,
    Receipt,
    Receipts,
    Verdict,
)

# Each says that the patch's bug can be probed, or is there, so neither can be waived away.
_AGAINST_A_WAIVER = (Verdict.STILL_BROKEN, Verdict.BLIND, Verdict.REQUIRED)


class Judged(NamedTuple):
    receipt: Receipt
    judgements: dict[str, Judgement]
    exit: Exit
    earlier_failure: str | None  # of the same build, in the ledger

    @property
    def summary(self) -> str:
        receipt = self.receipt
        if receipt.missing:
            return f"incomplete: no result for {', '.join(receipt.missing)}"
        if receipt.passed:
            return "passed"
        if receipt.candidate_passed:
            return "the candidate passed, but not every proposal is confirmed"
        is_unjudged = self.exit is Exit.UNDETERMINED
        return "the candidate could not be judged" if is_unjudged else "the candidate failed"


def make_receipt(
    gate: GateConfig,
    plan: Plan,
    binding: Binding,
    finished: Mapping[str, ArmResult],
    receipts: Receipts,
) -> Judged:
    results = {
        name: finished.get(name) or arm.result("missing", "no result for this arm was given")
        for name, arm in plan.arms.items()
    }
    results[CANDIDATE] = _with_old_mismatches(gate, results[CANDIDATE], binding, receipts)
    candidate, proposed = results[CANDIDATE], [patch.name for patch in binding.proposed]
    stuck = failures_that_stick(gate, candidate, proposed, receipts)
    controls: list[Control] = []
    judgements = {}
    for name in gate.overlay.series.entries:
        case = Case(
            name,
            probes=[probe.name for probe in gate.guarding(name)],
            candidate=candidate,
            controls=plan.controls(name, results),
            stuck=stuck,
            boot_only=[c.name for c in gate.probes if c.is_boot_only and name in c.named],
            waiver=gate.waivers.get(name),
            earlier=against_waiver(receipts, name, binding.commit),
            no_control=plan.no_control.get(name),
        )
        controls += case.controls
        judgements[name] = on_proposed(case) if name in proposed else on_carried(case)
    arms = list(results.values())
    verdicts = ((j.verdict, name in proposed) for name, j in judgements.items())
    code = exit_code(arms, bool(stuck), verdicts)
    chances = {name: j.miss_chance for name, j in judgements.items() if j.miss_chance is not None}
    receipt = Receipt(
        binding,
        passed=code is Exit.OK,
        candidate_passed=not candidate.failures and not stuck,
        arms=arms,
        controls=controls,
        sightings=[each for each in stuck.values() if each.time != candidate.finished],
        miss_chances=chances,
        version=__version__,
    )
    return Judged(receipt, judgements, code, earlier_failure(candidate, receipts))


def failures_that_stick(
    gate: GateConfig, candidate: ArmResult, proposed: Sequence[str], receipts: Receipts
) -> dict[str, PastFailure]:
    known = past_failures.known(gate.overlay.root, (receipt for _, receipt in receipts))
    deciding = set()
    for patch in proposed:
        # A waived patch has no probe of its own, so it stands on all the others.
        own = gate.guarding(patch) or (gate.probes if patch in gate.waivers else [])
        deciding |= {probe.name for probe in own}
    return past_failures.against(candidate, gate.probes, deciding, known)


def earlier_failure(candidate: ArmResult, receipts: Receipts) -> str | None:
    """What does not stick is still said: the probe has changed, or it was not shown to be a bug."""
    for _, receipt in receipts if not candidate.failures else ():
        earlier = receipt.candidate
        if earlier.probes and earlier.failures and earlier.content == candidate.content:
            return earlier.failures[0]
    return None


def against_waiver(receipts: Receipts, patch: str, commit: str) -> str | None:
    mentions = (event.entry_for(patch) for event, _ in receipts if event.commit == commit)
    return next((m.verdict for m in mentions if m and m.verdict in _AGAINST_A_WAIVER), None)


def _with_old_mismatches(
    gate: GateConfig, candidate: ArmResult, binding: Binding, receipts: Receipts
) -> ArmResult:
    """Taking a file out of `image.installed` does not make the same build right."""
    if (image := gate.image) is None:
        return candidate
    build = (binding.commit, binding.carried, binding.files)
    for _, receipt in receipts:
        then = receipt.binding
        hidden = [p for p in receipt.candidate.mismatched if not installed_at(p, image.installed)]
        if hidden and (then.commit, then.carried, then.files) == build:
            faults = [
                f"{path} was wrong in this build, and is no longer checked" for path in hidden
            ]
            hint = "put it back in `image.installed`, and repair the Dockerfile or its base"
            return replace(candidate, faults=candidate.faults + faults, hint=hint)
    return candidate
