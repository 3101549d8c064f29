"""Which arms a gate needs, and how many rounds its candidate must be sent."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from fork.gate.arms import Arm, Recipe, arm_name
from fork.gate.checks import Check
from fork.gate.controls import control_key, observe, rate_of
from fork.gate.receipt import CANDIDATE, ArmResult, Control, Role
from fork.gate.sampling import MOST_ROUNDS, rounds_needed
from fork.gate.setup import Setup


class Rounds(NamedTuple):
    least: int
    spare: int = 0  # sent too if time allows, when the control has yet to say what is needed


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

    def rounds(self, check: Check, results: Mapping[str, ArmResult]) -> Rounds:
        """For the candidate, given the arms that have finished."""
        least, spare = check.probe.repeat, 0
        for patch in check.guards:
            comparison = self.comparisons.get(patch)
            if comparison is None or comparison.having == CANDIDATE:
                continue
            rate = rate_of([c for c in self.controls(patch, results) if c.probe == check.name])
            if comparison.lacking and not {comparison.having, comparison.lacking} <= set(results):
                spare = rounds_needed(1, check.probe.repeat) or MOST_ROUNDS
            elif rate and rate.bug_rounds:
                least = max(least, rounds_needed(*rate) or 0)
        return Rounds(least, max(spare - least, 0))

    def add(self, words: list[str], role: Role, recipe: Recipe, checks: list[Check]) -> str:
        name = arm_name(words, self.arms)
        self.arms[name] = Arm(name, role, recipe, checks)
        return name

    def add_without(self, having: str, role: Role, patch: str, checks: list[Check]) -> str:
        name = arm_name(
            ["minus", patch] if role == "minus" else [having, "minus", patch], self.arms
        )
        recipe, left_out = self.arms[having].recipe.without(patch)
        self.arms[name] = Arm(name, role, recipe, checks, patch, left_out)
        return name


def make_plan(
    setup: Setup,
    candidate: Recipe,
    old_pins: Mapping[str, Recipe | str],
    recorded: Mapping[str, list[Control]],
) -> Plan:
    """`old_pins` has, for each guarded proposal, the build that last carried it, or why not."""
    plan = Plan()
    plan.add([CANDIDATE], "candidate", candidate, setup.checks)
    for patch in (patch.name for patch in candidate.patches):
        if checks := setup.guarding(patch):
            keys = {check.name: control_key(candidate, patch, check) for check in checks}
            lacking = plan.add_without(CANDIDATE, "minus", patch, checks)
            plan.comparisons[patch] = Comparison(keys, having=CANDIDATE, lacking=lacking)
    to_run: dict[str, tuple[Recipe, list[str]]] = {}
    for patch, recipe in old_pins.items():
        if isinstance(recipe, str):
            plan.no_control[patch] = recipe
            continue
        keys = {check.name: control_key(recipe, patch, check) for check in setup.guarding(patch)}
        known = [control for key in keys.values() for control in recorded.get(key, ())]
        plan.comparisons[patch] = Comparison(keys, known)
        if not all(key in recorded for key in keys.values()) or not rate_of(known):
            to_run.setdefault(recipe.source, (recipe, []))[1].append(patch)
    for recipe, patches in to_run.values():
        checks = [check for check in setup.checks if set(check.guards) & set(patches)]
        having = plan.add(["control", recipe.tag], "control-with", recipe, checks)
        for patch in patches:
            lacking = plan.add_without(having, "control-without", patch, setup.guarding(patch))
            plan.comparisons[patch].having, plan.comparisons[patch].lacking = having, lacking
    return plan
