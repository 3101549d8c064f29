"""Runs two builds and compares them. None of this needs a plan or the ledger."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from fork.gate.compare.judge import BaselineJudge
from fork.gate.compare.pace import Turns
from fork.gate.config.probes import ReadyProbe
from fork.gate.plan.arms import Arm
from fork.gate.plan.make_plan import RoundBudget
from fork.gate.run.arm import run_arm
from fork.gate.run.cleanup import WorkerPool
from fork.gate.run.recheck import rechecked
from fork.gate.runtimes.protocol import Runtime
from fork.ledger.receipts import BASELINE, CANDIDATE, ArmResult


def compare_builds(
    old: Arm, new: Arm, runtime: Runtime, pool: WorkerPool, earlier: ArmResult | None = None
) -> tuple[ArmResult, ArmResult]:
    """The results of both. Each probe of `new` that has `compare` then holds its `comparison`.

    `new` is a candidate, and has another name. `earlier` is what this gave for `old` before, with
    the same `pool`. It spares `old` another run, unless a probe is timed.
    """
    old, new = replace(old, role="baseline", is_compared=True), replace(new, is_compared=True)
    results: dict[str, ArmResult] = {BASELINE: earlier} if earlier and not new.is_timed else {}

    def run(arm: Arm, turns: Turns | None) -> None:
        results[arm.role] = run_arm(arm, runtime, pool.run, _as_written, turns=turns)

    def recheck() -> None:
        results[BASELINE] = rechecked(old, results[BASELINE], results[CANDIDATE], runtime, pool.run)

    run_in_turns([arm for arm in (old, new) if arm.role not in results], run, pool)
    pool.do([recheck], 1)
    judge = BaselineJudge(results[BASELINE], pool.run.replies, pool.run.redact)
    return results[BASELINE], judge.judged(results[CANDIDATE], new.probes)


def run_in_turns(
    arms: Sequence[Arm], run: Callable[[Arm, Turns | None], None], pool: WorkerPool
) -> None:
    """`arms` are the baseline, the candidate, or both. Only one of them is at work at any time."""
    if len(arms) < 2 or not arms[0].is_timed:
        pool.do([partial(run, arm, None) for arm in arms], 1)
        return
    turns = Turns()

    def run_in_turn(arm: Arm) -> None:
        with turns.taken_by(arm.role):
            run(arm, turns)

    pool.do([partial(run_in_turn, arm) for arm in arms], len(arms))


def _as_written(probe: ReadyProbe) -> RoundBudget:
    return RoundBudget(probe.config.repeat, probe.config.boots)
