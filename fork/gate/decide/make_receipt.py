"""From the arms' results to a verdict for each patch, and the receipt that holds them."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from fork import __version__
from fork.errors import Exit
from fork.gate.compare.judge import BaselineJudge
from fork.gate.compare.store import ReplyStore
from fork.gate.config.gate import GateConfig
from fork.gate.config.secrets import Redactor
from fork.gate.decide import past_failures
from fork.gate.decide.advisories import advisories, advisory_refusal
from fork.gate.decide.verdicts import (
    ALLOWS_RETIREMENT,
    Judgement,
    PatchResults,
    exit_code,
    on_carried,
    on_proposed,
)
from fork.gate.images.release_files import installed_at
from fork.gate.plan.make_plan import Plan
from fork.gate.upstream_tests import cases
from fork.ledger.receipts import (
    BASELINE,
    CANDIDATE,
    TESTS_PREFIX,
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


class JudgedGate(NamedTuple):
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
        if receipt.candidate_passed and (stopped := [a.name for a in receipt.arms if a.unprepared]):
            return f"the candidate passed, but {', '.join(stopped)} could not be judged"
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
    replies: ReplyStore,
    superseded: Sequence[ArmResult] = (),
) -> JudgedGate:
    """`superseded` are other runs of the candidate, whose differences count too."""
    results = {
        name: finished.get(name) or arm.result("missing", "no result for this arm was given")
        for name, arm in plan.arms.items()
    }
    results[CANDIDATE] = _with_old_mismatches(gate, results[CANDIDATE], binding, receipts)
    results[CANDIDATE] = _with_cases_judged(plan, results, binding.commit, receipts)
    others = [arm for name, arm in results.items() if name not in (BASELINE, CANDIDATE)]
    baseline, redact = results.get(BASELINE, plan.unplanned), Redactor(gate.overlay.config)
    earlier = [receipt.candidate for _, receipt in receipts]
    sent = plan.arms[BASELINE].probes if BASELINE in plan.arms else ()
    for run in (*superseded, results[CANDIDATE]):
        judge = BaselineJudge(baseline, replies, redact, others, earlier, sent)
        earlier.insert(0, judge.judged(run, gate.probes))
    results[CANDIDATE] = earlier[0]
    tests = {each.patch: [each.name] for each in plan.arms[CANDIDATE].tests}
    candidate, proposed = results[CANDIDATE], [patch.name for patch in binding.proposed]
    stuck = failures_that_stick(gate, candidate, proposed, receipts)
    known = past_failures.known(gate.overlay.root, (receipt for _, receipt in receipts))
    controls: list[Control] = []
    judgements = {}
    for name in gate.overlay.inventory:
        case = PatchResults(
            name,
            probes=[probe.name for probe in gate.guarding(name)] + tests.get(name, []),
            candidate=candidate,
            controls=plan.controls(name, results),
            stuck=stuck,
            boot_only=[c.name for c in gate.probes if c.is_boot_only and name in c.named],
            waiver=gate.waivers.get(name),
            earlier=against_waiver(receipts, name, binding.commit),
            no_control=plan.no_control.get(name),
            advisory=[c.name for c in gate.probes if c.config.advisory and name in c.named],
            advisory_refusal=advisory_refusal(name, gate.probes, candidate, receipts, known),
        )
        controls += case.controls
        judgements[name] = on_proposed(case) if name in proposed else on_carried(case)
        if judgements[name].verdict in ALLOWS_RETIREMENT and not gate.settings.server:
            said = f"{judgements[name].reason}; no traffic was sent"
            judgements[name] = judgements[name]._replace(reason=said)
    arms = [cases.for_receipt(_without_traffic(arm), controls) for arm in results.values()]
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
        server=gate.settings.server,
        version=__version__,
        machine=candidate.machine,
        advisories=advisories(candidate, receipts),
    )
    return JudgedGate(receipt, judgements, code, earlier_failure(candidate, receipts))


def failures_that_stick(
    gate: GateConfig, candidate: ArmResult, proposed: Sequence[str], receipts: Receipts
) -> dict[str, PastFailure]:
    known = past_failures.known(gate.overlay.root, (receipt for _, receipt in receipts))
    deciding = set()
    for patch in proposed:
        # A waived patch has no probe of its own, so it stands on all the others.
        own = gate.guarding(patch) or (gate.probes if patch in gate.waivers else [])
        deciding |= {TESTS_PREFIX + patch, *(probe.name for probe in own)}
    return past_failures.against(candidate, gate.probes, deciding, known)


def earlier_failure(candidate: ArmResult, receipts: Receipts) -> str | None:
    """An earlier failure of this build, to warn of though it is not held against the build."""
    for _, receipt in receipts if not candidate.failures else ():
        earlier = receipt.candidate
        has_failed = earlier.probes and earlier.failures and not earlier.unprepared
        if has_failed and earlier.content == candidate.content:
            return earlier.failures[0]
    return None


def against_waiver(receipts: Receipts, patch: str, commit: str) -> str | None:
    """The verdict at this pin that rules a waiver out, if any. Upstream's tests being `blind` does
    not, since the user did not choose them."""
    for event, receipt in receipts:
        if event.commit == commit and (entry := event.entry_for(patch)):
            probes = {control.probe for control in receipt.controls if control.patch == patch}
            is_excused = entry.verdict == Verdict.BLIND and probes == {TESTS_PREFIX + patch}
            if entry.verdict in _AGAINST_A_WAIVER and not is_excused:
                return entry.verdict
    return None


def _without_traffic(arm: ArmResult) -> ArmResult:
    """The log of a sound arm explains nothing, and may list the requests that were replayed."""
    is_compared = any(probe.captures for probe in arm.probes)
    return replace(arm, log=[]) if is_compared and not arm.failures else arm


def _with_cases_judged(
    plan: Plan, results: Mapping[str, ArmResult], pin: str, receipts: Receipts
) -> ArmResult:
    """The candidate, with the outcomes of upstream's tests now that the other arms are known."""
    candidate = results[CANDIDATE]
    probes = {tried.name: tried for tried in candidate.probes}
    for tests in (each for each in plan.arms[CANDIDATE].tests if each.name in probes):
        if tests.is_proposed:
            controls = [c for c in plan.controls(tests.patch, results) if c.probe == tests.name]
            changed_by = partial(plan.tests.changed_by, tests, pin)
            probes[tests.name] = cases.on_candidate(tests, probes[tests.name], controls, changed_by)
        else:
            minus = (
                arm for arm in results.values() if (arm.role, arm.patch) == ("minus", tests.patch)
            )
            without_it = next((arm.probe(tests.name) for arm in minus), None)
            earlier = [c for _, each in receipts for c in each.controls if c.probe == tests.name]
            probes[tests.name] = cases.on_carried(tests, probes[tests.name], without_it, earlier)
    candidate = replace(candidate, probes=list(probes.values()))
    if candidate.state != "ran" or candidate.failures:
        return candidate
    probes = {name: tried for name, tried in probes.items() if not tried.advisory}
    hint = "put `gate.tests` right, or waive the patch if its tests cannot run here"
    for tried in (
        each for each in probes.values() if each.outcome == "unclear" and not each.rounds
    ):
        faults = [f"{tried.name}: {tried.reason}"]
        return replace(
            candidate,
            state="undetermined",
            faults=faults,
            hint=hint,
            log=tried.examples or candidate.log,
        )
    if not any("passed" in p.cases.values() if p.cases else p.passed for p in probes.values()):
        case = next(iter(probes.values()))
        faults = [f"no test case passed: {case.reason or cases.fate(case, min(case.cases))}"]
        return replace(candidate, state="undetermined", faults=faults, hint=hint)
    return candidate


def _with_old_mismatches(
    gate: GateConfig, candidate: ArmResult, binding: Binding, receipts: Receipts
) -> ArmResult:
    """Keeps this build's earlier mismatches, or editing `image.installed` would clear them."""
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
