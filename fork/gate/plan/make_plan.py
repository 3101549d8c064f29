"""Which arms a gate needs, and how many rounds its candidate must be sent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from fork.gate.config.gate import GateConfig
from fork.gate.config.probes import ReadyProbe, with_preceding
from fork.gate.decide.controls import boot_rate_of, observe, rate_of
from fork.gate.decide.sampling import MOST_ROUNDS, rounds_needed
from fork.gate.plan.arms import Arm, BuildSpec, arm_name
from fork.gate.plan.inputs import ControlKeys
from fork.gate.plan.leaving_out import gate_for, leave_out
from fork.gate.plan.unused_lines import out_of_reach
from fork.gate.upstream_tests import cases
from fork.gate.upstream_tests.arm_files import UpstreamTests
from fork.gate.upstream_tests.probe import FixTests
from fork.ledger.receipts import BASELINE, CANDIDATE, ArmResult, Control, digest

# A boot can take minutes, so the candidate gets at most this many times the probe's `boots`.
_MOST_BOOTS_FACTOR = 4


class RoundBudget(NamedTuple):
    """What one arm owes one probe."""

    least: int
    boots: int
    spare: int = 0  # sent too if time allows, when the control has yet to say what is needed
    is_compared: bool = False  # with another arm, so what goes before it must be as there


@dataclass
class ArmPair:
    """For one patch: the build that has it, set against the one that lacks it."""

    keys: dict[str, str]  # for each probe that guards it, the key of its control
    recorded: list[Control] = field(default_factory=list)
    having: str | None = None  # arms; none where the ledger already has the answer
    lacking: str | None = None


@dataclass
class Plan:
    """The arms that a gate runs, and for each patch the pair of them that judges it."""

    tests: UpstreamTests
    arms: dict[str, Arm] = field(default_factory=dict)
    pairs: dict[str, ArmPair] = field(default_factory=dict)
    no_control: dict[str, str] = field(default_factory=dict)  # why no arm can lack each of these
    unplanned: ArmResult | None = None  # the baseline, if there should be one and cannot

    def controls(self, patch: str, results: Mapping[str, ArmResult]) -> list[Control]:
        if (comparison := self.pairs.get(patch)) is None:
            return []
        having, lacking = (results.get(n or "") for n in (comparison.having, comparison.lacking))
        if having is None or lacking is None:
            return comparison.recorded
        arm = self.arms[lacking.name]
        fresh = [
            observe(
                patch, probe.name, key, having, lacking, _setting_up(patch, probe.name, arm.probes)
            )
            for probe in arm.probes
            if (key := comparison.keys.get(probe.name))
        ]
        fresh += (cases.observe(t, comparison.keys[t.name], having, lacking) for t in arm.tests)
        return fresh + comparison.recorded

    def rounds(self, probe: ReadyProbe, results: Mapping[str, ArmResult]) -> RoundBudget:
        """For the candidate, given the arms that have finished."""
        least, boots, spare = probe.config.repeat, probe.config.boots, 0
        pairs = {p: self.pairs[p] for p in probe.guards if p in self.pairs}
        for patch, comparison in pairs.items():
            if comparison.having == CANDIDATE:
                continue
            controls = [c for c in self.controls(patch, results) if c.probe == probe.name]
            if comparison.lacking and not {comparison.having, comparison.lacking} <= set(results):
                spare = rounds_needed(1, probe.config.repeat) or MOST_ROUNDS
                continue
            if (rate := rate_of(controls)) and rate.shown:
                least = max(least, rounds_needed(*rate) or 0)
            needed = (by_boot := boot_rate_of(controls)) and rounds_needed(*by_boot)
            if needed and needed <= _MOST_BOOTS_FACTOR * probe.config.boots:
                boots = max(boots, needed)
        return RoundBudget(least, boots, max(spare - least, 0), bool(pairs))

    def add_without(self, having: Arm, patch: str, gate: GateConfig) -> str:
        """`gate` is the one that launches `having`."""
        is_minus = having.role == CANDIDATE
        name = arm_name([*([] if is_minus else [having.name]), "minus", patch], self.arms)
        gate, spec, left_out = leave_out(gate, having.spec, patch)
        self.arms[name] = replace(
            having,
            name=name,
            role="minus" if is_minus else "control-without",
            spec=spec,
            probes=gate.sent_for([patch]),
            patch=patch,
            left_out=left_out,
            tests=[each for each in having.tests if each.patch == patch],
        )
        return name

    def add_baseline(self, gate: GateConfig, tag: str, spec: BuildSpec | str) -> None:
        """`spec` is that of the previous pin, or why there is none."""
        if isinstance(spec, str):
            self.unplanned = ArmResult(BASELINE, "baseline", tag, "", "undetermined", faults=[spec])
            return
        probes = gate_for(gate, spec).probes
        sent = with_preceding((probe for probe in probes if probe.config.compare), probes)
        # An advisory probe's server also gets the advisory ones before it.
        last = {p.config.server: index for index, p in enumerate(probes) if p.config.compare}
        sent = [p for n, p in enumerate(probes) if p in sent or n < last.get(p.config.server, 0)]
        candidate = self.arms[CANDIDATE] = replace(self.arms[CANDIDATE], is_compared=True)
        self.arms[BASELINE] = replace(
            candidate, name=BASELINE, role="baseline", spec=spec, probes=sent, tests=()
        )

    def reused(self) -> list[Control]:
        """The stored controls that spare it an arm."""
        return [c for each in self.pairs.values() if not each.lacking for c in each.recorded]


def _setting_up(patch: str, guard: str, sent: Sequence[ReadyProbe]) -> list[str]:
    """The probes before a guard that are not meant to fail for lack of its patch."""
    before = with_preceding([probe for probe in sent if probe.name == guard], sent)
    return [probe.name for probe in before if patch not in probe.guards]


def make_plan(
    gate: GateConfig,
    spec: BuildSpec,
    old_pins: Mapping[str, BuildSpec | str],
    recorded: Mapping[str, list[Control]],
    keys: ControlKeys,
    tests: UpstreamTests,
) -> Plan:
    """`old_pins` has, for each guarded proposal, the build that last carried it, or why not."""
    plan, settings = Plan(tests), gate.settings
    plan.no_control = {patch: why for patch, why in old_pins.items() if isinstance(why, str)}
    plan.no_control |= out_of_reach(gate)
    usable = ((patch, old) for patch, old in old_pins.items() if patch not in plan.no_control)
    controls = {patch: old for patch, old in usable if isinstance(old, BuildSpec)}
    carried = _tests_of(tests, spec, [patch.name for patch in spec.patches])
    proposed = [tests.proposed(spec, p, controls.get(p)) for p in old_pins if p in tests]
    candidate = plan.arms[CANDIDATE] = Arm(
        CANDIDATE,
        "candidate",
        spec,
        gate.probes,
        tests=[*carried.values(), *proposed],
        has_server=settings.server,
        start_from=spec if settings.incremental else None,
    )
    for patch in spec.carried if settings.leave_out == "all" else ():
        own_keys = keys.of(spec, patch, gate, carried.get(patch))
        if own_keys and patch not in plan.no_control:
            lacking = plan.add_without(candidate, patch, gate)
            plan.pairs[patch] = ArmPair(own_keys, having=CANDIDATE, lacking=lacking)
    alike: dict[str, list[str]] = {}
    for patch, old in controls.items():
        alike.setdefault(digest(old.source, old.workarounds, old.edited), []).append(patch)
    for patches in alike.values():
        old = controls[patches[-1]]
        _add_controls(plan, gate_for(gate, old), old, patches, recorded, keys)
    return plan


def _tests_of(tests: UpstreamTests, spec: BuildSpec, patches: list[str]) -> dict[str, FixTests]:
    return {patch: tests.carried(spec, patch) for patch in patches if patch in tests}


def _add_controls(
    plan: Plan,
    gate: GateConfig,
    spec: BuildSpec,
    patches: list[str],
    recorded: Mapping[str, list[Control]],
    keys: ControlKeys,
) -> None:
    to_run, served, tests = [], [], _tests_of(plan.tests, spec, patches)
    for patch in patches:
        own_keys = keys.of(spec, patch, gate, tests.get(patch))
        known = [control for key in own_keys.values() for control in recorded.get(key, ())]
        plan.pairs[patch] = ArmPair(own_keys, known)
        if not all(key in recorded for key in own_keys.values()) or not rate_of(known):
            to_run.append(patch)
        # Machines differ on which controls they can reuse, yet must agree on what this arm is sent.
        sent: list[ReadyProbe | FixTests] = [
            *gate.sent_for([patch]),
            *([tests[patch]] if patch in tests else []),
        ]
        if patch in to_run or keys.is_local(spec, sent):
            served.append(patch)
    if not to_run:
        return
    candidate, name = plan.arms[CANDIDATE], arm_name(["control", spec.tag], plan.arms)
    having = plan.arms[name] = replace(
        candidate,
        name=name,
        role="control-with",
        spec=spec,
        probes=gate.sent_for(served),
        tests=[tests[patch] for patch in served if patch in tests],
    )
    for patch in to_run:
        lacking = plan.add_without(having, patch, gate)
        plan.pairs[patch].having, plan.pairs[patch].lacking = name, lacking
