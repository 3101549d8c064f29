"""The verdict on one patch, and the gate's exit code. Pure functions over the arms' results."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fork.errors import Exit
from fork.gate.decide.controls import Rate, boot_rate_of, rate_of
from fork.gate.decide.sampling import MISS_LIMIT, miss_chance, rounds_needed
from fork.gate.upstream_tests.cases import listed
from fork.ledger.receipts import (
    TESTS_PREFIX,
    ArmResult,
    Control,
    PastFailure,
    ProbeResult,
    Verdict,
    in_profile,
)

ALLOWS_RETIREMENT = (Verdict.RETIRABLE, Verdict.WAIVED)
ALWAYS_NO = (Verdict.STILL_BROKEN, Verdict.BLIND, Verdict.BROKEN, Verdict.HARMFUL)


class Judgement(NamedTuple):
    verdict: Verdict
    reason: str
    miss_chance: float | None = None


@dataclass(frozen=True)
class PatchResults:
    """The probes, results and controls on which one patch's verdict rests."""

    patch: str
    probes: Sequence[str]  # that guard it
    candidate: ArmResult
    controls: Sequence[Control] = ()  # for a carried patch: from the candidate and its minus arm
    stuck: Mapping[str, PastFailure] = field(default_factory=dict)  # for all probes, by name
    boot_only: Sequence[str] = ()  # probes that name it, yet guard nothing
    waiver: str | None = None
    earlier: str | None = None  # a verdict at this pin that no waiver can overrule
    no_control: str | None = None  # why no arm could be planned that lacks it
    advisory: Sequence[str] = ()  # these name it too, and guard nothing either
    advisory_refusal: str | None = None  # see `advisories.advisory_refusal`

    @property
    def candidate_failures(self) -> list[str]:
        earlier = [f"{name}: {_earlier(each)}" for name, each in self.stuck.items()]
        return self.candidate.failures or earlier


def on_proposed(case: PatchResults) -> Judgement:
    if shown := _shown(case):
        return Judgement(Verdict.STILL_BROKEN, shown)
    if not case.probes and (case.waiver is None or case.earlier):
        refusal = f"its waiver is refused, since a gate at this pin found it {case.earlier}"
        return Judgement(Verdict.UNPROBED, refusal if case.waiver else _unguarded(case))
    rates = _rates(case)
    if not rates and (blind := [c for c in case.controls if c.sight == "blind"]):
        return Judgement(Verdict.BLIND, f"{blind[0].reason}, so it cannot see the bug")
    if doubt := _doubt(case, has_control=bool(rates)):
        return Judgement(Verdict.INCONCLUSIVE, doubt)
    if not case.probes:
        return Judgement(Verdict.WAIVED, f"the candidate passes; no probe: {case.waiver}")
    # Each probe that saw a bug has to rule it out, for they may be different bugs.
    each = [_against_rate(case, probe, rate) for probe, rate in rates.items()]
    return max(each, key=lambda j: (j.verdict is Verdict.INCONCLUSIVE, j.miss_chance or 0))


def on_carried(case: PatchResults) -> Judgement:
    if not case.probes:
        waived = f"no probe: {case.waiver}"
        return Judgement(Verdict.UNPROBED, waived if case.waiver else _unguarded(case))
    sights = {control.probe: control for control in case.controls}
    failing = _failing(case)
    if harmed := [name for name in failing if name in sights and sights[name].sight == "blind"]:
        return Judgement(Verdict.HARMFUL, f"{harmed[0]} fails only with it: {failing[harmed[0]]}")
    unbooted = {p.name: p for p in case.candidate.probes if not p.booted and p.outcome == "failed"}
    for name, reason in failing.items():
        if name not in unbooted:
            return Judgement(Verdict.BROKEN, f"{name} fails even with it: {reason}")
    for name in failing:
        unsent = in_profile(name, unbooted[name].profile)
        return Judgement(Verdict.INCONCLUSIVE, f"{unsent} was not sent: the server never came up")
    if seen := [control for control in case.controls if control.sight == "seen"]:
        rate = Rate(seen[0].bug_rounds, seen[0].rounds)
        what = (
            f"{listed(seen[0].cases)} failed"
            if seen[0].cases
            else f"{seen[0].probe} {_failed(rate)}"
        )
        said = f"{what} without it, and passes with it"
        return Judgement(Verdict.REQUIRED, said)
    if unclear := [control for control in case.controls if control.sight == "inconclusive"]:
        return Judgement(Verdict.INCONCLUSIVE, unclear[0].reason)
    for tried in map(case.candidate.probe, case.probes):
        if tried is None or not tried.passed:
            why = f"{tried.name}: {tried.reason}" if tried else case.candidate.failures[0]
            return Judgement(Verdict.INCONCLUSIVE, f"candidate: {why}")
    if case.no_control:
        return Judgement(Verdict.INCONCLUSIVE, case.no_control)
    if not case.controls:
        return Judgement(
            Verdict.PASSES, f"{', '.join(case.probes)} passed with it; not tried without"
        )
    return Judgement(Verdict.DISPUTED, f"{', '.join(case.probes)} passed without it")


def exit_code(
    arms: Sequence[ArmResult], is_stuck: bool, verdicts: Iterable[tuple[Verdict, bool]]
) -> Exit:
    """`verdicts` pairs each with whether its patch is proposed."""
    codes = {candidate_exit(arm) for arm in arms if arm.role == "candidate"}
    codes |= {Exit.UNDETERMINED for arm in arms if arm.state == "missing" or arm.unprepared}
    for verdict, is_proposed in verdicts:
        if verdict in ALWAYS_NO or (is_proposed and verdict is Verdict.UNPROBED):
            codes.add(Exit.NO)
        elif is_proposed and verdict is Verdict.INCONCLUSIVE:
            codes.add(Exit.UNDETERMINED)
    return Exit.NO if is_stuck else Exit.worst(codes)


def candidate_exit(arm: ArmResult) -> Exit:
    if arm.state in ("undetermined", "missing") and not any(probe.failed for probe in arm.probes):
        return Exit.UNDETERMINED
    return Exit.NO if arm.failures else Exit.OK


def _shown(case: PatchResults) -> str | None:
    for name in case.probes:
        if (tried := case.candidate.probe(name)) and tried.outcome == "bug":
            return f"{name} shows the bug on the candidate: {tried.reason}"
        if name in case.stuck:
            return f"{name} {_earlier(case.stuck[name])}"
    return None


def _failing(case: PatchResults) -> dict[str, str]:
    earlier = {name: _earlier(case.stuck[name]) for name in case.probes if name in case.stuck}
    tried = (probe for probe in case.candidate.probes if probe.name in case.probes)
    return earlier | {probe.name: probe.reason for probe in tried if probe.failed}


def _rates(case: PatchResults) -> dict[str, Rate]:
    rates = {n: rate_of([c for c in case.controls if c.probe == n]) for n in case.probes}
    return {name: rate for name, rate in rates.items() if rate is not None}


def _doubt(case: PatchResults, has_control: bool) -> str | None:
    if failures := case.candidate_failures:
        return f"the candidate did not pass: {failures[0]}"
    if case.no_control or (case.probes and not has_control):
        return case.no_control or case.controls[0].reason
    if case.candidate.tree_unused:
        return "the arm's own tree was never read, so it may have run an installed copy"
    return case.advisory_refusal


def _against_rate(case: PatchResults, probe: str, rate: Rate) -> Judgement:
    controls = [control for control in case.controls if control.probe == probe]
    clean = next(tried for tried in case.candidate.probes if tried.name == probe)
    if probe.startswith(TESTS_PREFIX):
        return _against_cases(controls, clean)
    story = (
        f"{probe} {_failed(rate)} without it at {controls[0].tag}, "
        f"and now passes {clean.rounds:,} of {clean.rounds:,}"
    )
    boots = f"{clean.boots} boot{'s' * (clean.boots != 1)}" if clean.boots else "separate runs"
    chances = [miss_chance(*rate, clean.rounds)] if rate.shown else []
    if by_boot := boot_rate_of(controls):
        chances.append(miss_chance(*by_boot, clean.boots))
        if chances[-1] >= MISS_LIMIT:
            doubt = f"it strikes {by_boot.shown} of {by_boot.tried} boots"
            reason = f"{story}, but {doubt}, so {boots} cannot rule it out; raise `boots`"
            return Judgement(Verdict.INCONCLUSIVE, reason, chances[-1])
    if not chances:
        return Judgement(Verdict.RETIRABLE, f"{story} on {boots}")
    if (chance := max(chances)) < MISS_LIMIT:
        shown = "under 0.01%" if chance < 0.0001 else f"{int(chance * 10_000) / 100:g}%"
        reason = f"{story} (chance of a miss: {shown}, over {boots})"
        return Judgement(Verdict.RETIRABLE, reason, chance)
    needed = rounds_needed(*rate)
    cure = f"gate again, to send {needed:,}" if needed else "raise `repeat`, or sharpen the probe"
    return Judgement(Verdict.INCONCLUSIVE, f"{story}, too few to rule the bug out; {cure}", chance)


def _against_cases(controls: Sequence[Control], tried: ProbeResult) -> Judgement:
    if not tried.passed:
        return Judgement(Verdict.INCONCLUSIVE, f"{tried.name}: {tried.reason}")
    if any(control.sight == "blind" for control in controls):
        return Judgement(Verdict.INCONCLUSIVE, f"{tried.name} fails without it only in some runs")
    cases = listed({case for control in controls for case in control.cases})
    story = f"failed without it at {controls[0].tag}, and now passes as the fix wrote it"
    return Judgement(Verdict.RETIRABLE, f"upstream's test {cases} {story}")


def _failed(rate: Rate) -> str:
    return f"failed {rate.shown:,} of {rate.tried:,}" if rate.shown else "crashed at boot"


def _earlier(past: PastFailure) -> str:
    when = past.time[:16].replace("T", " ")
    return f"showed the bug on this same build at {when} UTC: {past.reason}"


def _unguarded(case: PatchResults) -> str:
    if case.boot_only:
        return f"{case.boot_only[0]} only asks for `ready.path`, so it guards nothing"
    if case.advisory:
        return f"{case.advisory[0]} is advisory, so it guards nothing"
    return "no probe guards it"
