"""Which arms a gate needs, and how many rounds its candidate must be sent."""

from collections.abc import Mapping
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
        fresh = [observe(patch, p, key, having, lacking) for p, key in comparison.keys.items()]
        return fresh + comparison.recorded

    def rounds(self, check: ReadyProbe, results: Mapping[str, ArmResult]) -> RoundBudget:
        """For the candidate, given the arms that have finished."""
        least, boots, spare = check.probe.repeat, check.probe.boots, 0
        comparisons = {p: self.comparisons[p] for p in check.guards if p in self.comparisons}
        for patch, comparison in comparisons.items():
            if comparison.having == CANDIDATE:
                continue
            controls = [c for c in self.controls(patch, results) if c.probe == check.name]
            if comparison.lacking and not {comparison.having, comparison.lacking} <= set(results):
                spare = rounds_needed(1, check.probe.repeat) or MOST_ROUNDS
                continue
            if (rate := rate_of(controls)) and rate.shown:
                least = max(least, rounds_needed(*rate) or 0)
            needed = (by_boot := boot_rate_of(controls)) and rounds_needed(*by_boot)
            if needed and needed <= _MOST_BOOTS_FACTOR * check.probe.boots:
                boots = max(boots, needed)
        return RoundBudget(least, boots, max(spare - least, 0), bool(comparisons))

    def add(self, words: list[str], role: Role, recipe: BuildSpec, checks: list[ReadyProbe]) -> str:
        name = arm_name(words, self.arms)
        self.arms[name] = Arm(name, role, recipe, checks)
        return name

    def add_without(self, having: str, role: Role, patch: str, checks: list[ReadyProbe]) -> str:
        name = arm_name(
            ["minus", patch] if role == "minus" else [having, "minus", patch], self.arms
        )
        recipe, left_out = self.arms[having].recipe.without(patch)
        self.arms[name] = Arm(name, role, recipe, checks, patch, left_out)
        return name


def make_plan(
    setup: GateConfig,
    candidate: BuildSpec,
    old_pins: Mapping[str, BuildSpec | str],
    recorded: Mapping[str, list[Control]],
    keys: ControlKeys,
) -> Plan:
    """`old_pins` has, for each guarded proposal, the build that last carried it, or why not."""
    plan = Plan()
    plan.add([CANDIDATE], "candidate", candidate, setup.checks)
    for patch in (patch.name for patch in candidate.patches):
        if guards := setup.guarding(patch):
            checks = with_preceding(guards, setup.checks)
            lacking = plan.add_without(CANDIDATE, "minus", patch, checks)
            own_keys = keys.of(candidate, patch, setup)
            plan.comparisons[patch] = Comparison(own_keys, having=CANDIDATE, lacking=lacking)
    last_carried: dict[str, tuple[BuildSpec, list[str]]] = {}
    for patch, recipe in old_pins.items():
        if isinstance(recipe, str):
            plan.no_control[patch] = recipe
        else:
            last_carried.setdefault(recipe.source, (recipe, []))[1].append(patch)
    for recipe, patches in last_carried.values():
        _add_controls(plan, setup.on_pin(recipe.tag), recipe, patches, recorded, keys)
    return plan


def _add_controls(
    plan: Plan,
    setup: GateConfig,
    recipe: BuildSpec,
    patches: list[str],
    recorded: Mapping[str, list[Control]],
    keys: ControlKeys,
) -> None:
    to_run = []
    for patch in patches:
        own_keys = keys.of(recipe, patch, setup)
        known = [control for key in own_keys.values() for control in recorded.get(key, ())]
        plan.comparisons[patch] = Comparison(own_keys, known)
        if not all(key in recorded for key in own_keys.values()) or not rate_of(known):
            to_run.append(patch)
    if not to_run:
        return
    # Machines differ on which controls they can reuse, yet must agree on what this arm is sent.
    served = [patch for patch in patches if patch in to_run or keys.is_local(patch, setup)]
    guards = (check for patch in served for check in setup.guarding(patch))
    checks = with_preceding(guards, setup.checks)
    having = plan.add(["control", recipe.tag], "control-with", recipe, checks)
    for patch in to_run:
        checks = with_preceding(setup.guarding(patch), setup.checks)
        lacking = plan.add_without(having, "control-without", patch, checks)
        plan.comparisons[patch].having, plan.comparisons[patch].lacking = having, lacking
