"""Which arms a gate needs, and how many rounds its candidate must be sent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fork.gate.config.gate import GateConfig
from fork.gate.config.probes import ReadyProbe, with_preceding
from fork.gate.decide.controls import boot_rate_of, observe, rate_of
from fork.gate.decide.sampling import MOST_ROUNDS, rounds_needed
from fork.gate.plan.arms import Arm, BuildSpec, arm_name
from fork.gate.plan.inputs import ControlKeys
from fork.ledger.receipts import CANDIDATE, ArmResult, Control, Role

# A boot can take minutes, so the candidate gets at most this many times the probe's `boots`.
_MOST_BOOTS_FACTOR = 4


class RoundBudget(NamedTuple):
    """What one arm owes one probe."""

    least: int
    boots: int
    spare: int = 0  # sent too if time allows, when the control has yet to say what is needed
    is_compared: bool = False  # with another arm, so what goes before it must be as there


@dataclass
class Comparison:
    """For one patch: the build that has it, set against the one that lacks it."""

    keys: dict[str, str]  # for each probe that guards it, the key of its control
    recorded: list[Control] = field(default_factory=list)
    having: str | None = None  # arms; none where the ledger already has the answer
    lacking: str | None = None


@dataclass
class Plan:
    arms: dict[str, Arm] = field(default_factory=dict)
    comparisons: dict[str, Comparison] = field(default_factory=dict)
    no_control: dict[str, str] = field(default_factory=dict)  # why, for each such proposal

    def controls(self, patch: str, results: Mapping[str, ArmResult]) -> list[Control]:
        if (comparison := self.comparisons.get(patch)) is None:
            return []
        having, lacking = (results.get(n or "") for n in (comparison.having, comparison.lacking))
        if having is None or lacking is None:
            return comparison.recorded
        sent = self.arms[lacking.name].probes
        fresh = [
            observe(patch, name, key, having, lacking, _setting_up(patch, name, sent))
            for name, key in comparison.keys.items()
        ]
        return fresh + comparison.recorded

    def rounds(self, probe: ReadyProbe, results: Mapping[str, ArmResult]) -> RoundBudget:
        """For the candidate, given the arms that have finished."""
        least, boots, spare = probe.config.repeat, probe.config.boots, 0
        comparisons = {p: self.comparisons[p] for p in probe.guards if p in self.comparisons}
        for patch, comparison in comparisons.items():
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
        return RoundBudget(least, boots, max(spare - least, 0), bool(comparisons))

    def add(self, words: list[str], role: Role, spec: BuildSpec, probes: list[ReadyProbe]) -> str:
        name = arm_name(words, self.arms)
        self.arms[name] = Arm(name, role, spec, probes)
        return name

    def add_without(self, having: str, role: Role, patch: str, probes: list[ReadyProbe]) -> str:
        name = arm_name(
            ["minus", patch] if role == "minus" else [having, "minus", patch], self.arms
        )
        spec, left_out = self.arms[having].spec.without(patch)
        self.arms[name] = Arm(name, role, spec, probes, patch, left_out)
        return name


def _setting_up(patch: str, guard: str, sent: Sequence[ReadyProbe]) -> list[str]:
    """The probes before a guard that are not meant to fail for lack of its patch."""
    before = with_preceding([probe for probe in sent if probe.name == guard], sent)
    return [probe.name for probe in before if patch not in probe.guards]


def make_plan(
    gate: GateConfig,
    candidate: BuildSpec,
    old_pins: Mapping[str, BuildSpec | str],
    recorded: Mapping[str, list[Control]],
    keys: ControlKeys,
) -> Plan:
    """`old_pins` has, for each guarded proposal, the build that last carried it, or why not."""
    plan = Plan()
    plan.add([CANDIDATE], "candidate", candidate, gate.probes)
    for patch in (patch.name for patch in candidate.patches):
        if probes := gate.sent_for([patch]):
            lacking = plan.add_without(CANDIDATE, "minus", patch, probes)
            own_keys = keys.of(candidate, patch, gate)
            plan.comparisons[patch] = Comparison(own_keys, having=CANDIDATE, lacking=lacking)
    last_carried: dict[str, tuple[BuildSpec, list[str]]] = {}
    for patch, spec in old_pins.items():
        if isinstance(spec, str):
            plan.no_control[patch] = spec
        else:
            last_carried.setdefault(spec.source, (spec, []))[1].append(patch)
    for spec, patches in last_carried.values():
        _add_controls(plan, gate.on_pin(spec.tag), spec, patches, recorded, keys)
    return plan


def _add_controls(
    plan: Plan,
    gate: GateConfig,
    spec: BuildSpec,
    patches: list[str],
    recorded: Mapping[str, list[Control]],
    keys: ControlKeys,
) -> None:
    to_run = []
    for patch in patches:
        own_keys = keys.of(spec, patch, gate)
        known = [control for key in own_keys.values() for control in recorded.get(key, ())]
        plan.comparisons[patch] = Comparison(own_keys, known)
        if not all(key in recorded for key in own_keys.values()) or not rate_of(known):
            to_run.append(patch)
    if not to_run:
        return
    # Machines differ on which controls they can reuse, yet must agree on what this arm is sent.
    served = [p for p in patches if p in to_run or keys.is_local(spec, gate.sent_for([p]))]
    probes = gate.sent_for(served)
    having = plan.add(["control", spec.tag], "control-with", spec, probes)
    for patch in to_run:
        probes = gate.sent_for([patch])
        lacking = plan.add_without(having, "control-without", patch, probes)
        plan.comparisons[patch].having, plan.comparisons[patch].lacking = having, lacking
