"""Runs a plan's arms on this machine, taking up those that an earlier run finished."""

import os
import pkgutil
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

import msgspec

from fork.context import Context
from fork.gate.compare.pace import Turns
from fork.gate.compare.store import ReplyStore
from fork.gate.config import secrets
from fork.gate.config.gate import GateConfig
from fork.gate.config.probes import ReadyProbe
from fork.gate.decide import past_failures
from fork.gate.plan.arms import Arm
from fork.gate.plan.inputs import ControlKeys
from fork.gate.plan.make_plan import Plan, RoundBudget
from fork.gate.run import hooks
from fork.gate.run.arm import run_arm
from fork.gate.run.cleanup import GateRun, worker_pool
from fork.gate.run.pair import run_in_turns
from fork.gate.run.recheck import rechecked
from fork.gate.run.results.result_files import SavedArms
from fork.gate.runtimes.protocol import Runtime
from fork.gate.runtimes.source_tree import Trees
from fork.ledger.receipts import BASELINE, CANDIDATE, ArmResult, BuiltImage
from fork.locks import exclusive
from fork.overlay.config.runtimes import RUNTIMES
from fork.overlay.transaction import work_folder

# Controls first, since they say how many requests the candidate needs.
_ORDER = ("control-with", "control-without", "baseline", "candidate", "minus")


@dataclass
class Runner:
    context: Context
    gate: GateConfig
    plan: Plan
    prebuilt: Mapping[str, BuiltImage] | None = None
    results: dict[str, ArmResult] = field(default_factory=dict)
    resumed: list[str] = field(default_factory=list)
    make_runtime: Callable[[GateRun], Runtime] | None = None  # by default the gate's own
    on_result: Callable[[Arm, ArmResult], None] | None = None
    _if_unchanged: dict[str, ArmResult] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.replies = ReplyStore(self.context.root)

    def resume(self, arms: Sequence[Arm]) -> None:
        saved = SavedArms(self.gate.overlay.root)
        keys = ControlKeys(self.gate, os.environ)
        for arm in _in_order(arms):
            if not (result := saved.get(keys.of_arm(arm))) or not self._still_serves(arm, result):
                continue
            if arm.role == CANDIDATE and self.gate.image and not self.prebuilt:
                self._if_unchanged[arm.name] = result  # its base image may be another by now
            else:
                self.results[arm.name] = msgspec.structs.replace(result, name=arm.name)
                self.resumed.append(arm.name)

    def run(self, arms: Sequence[Arm], jobs: int) -> None:
        arms = _in_order([arm for arm in arms if arm.name not in self.results])
        if not arms:
            return
        self._require_secrets(arms)
        controls = {arm.name: threading.Event() for arm in arms if arm.role.startswith("control")}
        # What hooks reset is shared by all arms, also by those of another `fork gate --arm`.
        is_shared, lock = bool(self.gate.hooked), work_folder(self.context.root) / "hooks.lock"
        is_timed = self.plan.arms[CANDIDATE].is_timed  # and so is the machine
        turn = exclusive(
            lock, "`before` and `after`" if is_shared else "this machine", self.context.progress
        )
        jobs = 1 if is_shared else jobs
        with turn if is_shared or is_timed else nullcontext(), worker_pool(self.context) as pool:
            self.replies = pool.run.replies
            runtime = (self.make_runtime or self._own_runtime)(pool.run)
            pool.on_stop += [runtime.close, *(done.set for done in controls.values())]
            pool.do([partial(hooks.catch_up, pool.run, self.gate.settings)], 1)
            run = partial(self._run, runtime, pool.run, controls)
            for are_timed, group in groupby(arms, lambda arm: arm.is_timed):
                if are_timed:
                    run_in_turns([*group], run, pool)
                else:
                    pool.do([partial(run, arm, None) for arm in group], jobs)
            if {BASELINE, CANDIDATE} <= {arm.name for arm in arms}:
                pool.do([partial(self._recheck, runtime, pool.run)], 1)

    def _recheck(self, runtime: Runtime, run: GateRun) -> None:
        both = self.results[BASELINE], self.results[CANDIDATE]
        self.results[BASELINE] = rechecked(self.plan.arms[BASELINE], *both, runtime, run)

    def _own_runtime(self, run: GateRun) -> Runtime:
        make: Callable[..., Runtime] = pkgutil.resolve_name(RUNTIMES[self.gate.runtime].location)
        return make(self.gate, run, Trees(self.context.upstream), self.prebuilt)

    def _run(
        self,
        runtime: Runtime,
        run: GateRun,
        controls: Mapping[str, threading.Event],
        arm: Arm,
        turns: Turns | None,
    ) -> None:
        def rounds(probe: ReadyProbe) -> RoundBudget:
            if arm.role != CANDIDATE:
                return RoundBudget(probe.config.repeat, probe.config.boots)
            for done in controls.values():
                done.wait()
            return self.plan.rounds(probe, self.results)

        root = run.root
        key = ControlKeys(self.gate, os.environ).of_arm(arm)
        earlier = self._if_unchanged.get(arm.name)
        if (result := run_arm(arm, runtime, run, rounds, earlier, turns)) is earlier:
            self.resumed.append(arm.name)
        if run.is_stopping:
            return  # what it saw last was our own clearing up
        past_failures.note(root, result)
        SavedArms(root).put(key, result)
        self.results[arm.name] = result
        if self.on_result:
            self.on_result(arm, result)
        if arm.name in controls:
            controls[arm.name].set()

    def _still_serves(self, arm: Arm, result: ArmResult) -> bool:
        """An arm that could not be judged gets another try, as does one that now falls short."""
        if arm.is_compared:
            return False  # its replies are gone, and its times are of another hour
        if result.state != "ran" or any(
            probe.outcome in ("failed", "unclear") and not probe.advisory for probe in result.probes
        ):
            return False
        if self.prebuilt and self.prebuilt[arm.spec.source].artifact != result.artifact:
            return False
        owed = {probe.name: self.plan.rounds(probe, self.results) for probe in arm.probes}
        return arm.role != CANDIDATE or all(
            probe.rounds >= budget.least and (probe.boots >= budget.boots or not arm.has_server)
            for probe in result.probes
            if (budget := owed.get(probe.name)) and not probe.advisory
        )

    def _require_secrets(self, arms: Sequence[Arm]) -> None:
        """Refuses a missing `${NAME}` now, and not after an hour of building."""
        needed: list[object] = [(c.launch, c.config) for arm in arms for c in arm.everything]
        if self.prebuilt is None:
            needed += [self.gate.image, self.gate.image and self.gate.image.secret_sources]
        secrets.expand_within(msgspec.json.decode(msgspec.json.encode(needed)))


def _in_order(arms: Sequence[Arm]) -> list[Arm]:
    return sorted(arms, key=lambda arm: _ORDER.index(arm.role))
