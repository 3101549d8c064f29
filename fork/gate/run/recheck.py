"""Boots the baseline again where the candidate differs from it in an order, which may be chance."""

import dataclasses
import time
from collections.abc import Sequence
from datetime import datetime

from msgspec.structs import replace

from fork.gate.compare.judge import span_of
from fork.gate.compare.pace import MOST_RECHECKS, Pace
from fork.gate.compare.replies.clock import Clock
from fork.gate.compare.replies.matching import compare_captures
from fork.gate.compare.replies.versions import VersionMask
from fork.gate.plan.arms import Arm
from fork.gate.plan.make_plan import RoundBudget
from fork.gate.run.arm import run_arm
from fork.gate.run.cleanup import GateRun
from fork.gate.runtimes.protocol import Runtime
from fork.ledger.measurements import Capture
from fork.ledger.receipts import ArmResult
from fork.overlay.config.probes import Probe


class _WhileInDoubt(Pace):
    def __init__(self, baseline: ArmResult, candidate: ArmResult, run: GateRun) -> None:
        super().__init__("baseline")
        self._baseline, self._candidate, self._run = baseline, candidate, run

    def wants_boot(self, probe: Probe, captures: Sequence[Capture]) -> bool:
        if probe.name in self._done or not self._is_in_doubt(probe, captures):
            self._done.add(probe.name)
        return probe.name not in self._done

    def _is_in_doubt(self, probe: Probe, captures: Sequence[Capture]) -> bool:
        baseline, candidate, wanted = self._baseline, self._candidate, probe.compare
        old, new = baseline.probe(probe.name), candidate.probe(probe.name)
        if not (wanted and wanted.replies and old and new and old.captures and new.captures):
            return False
        if len(rechecks := [*old.rechecks, *captures]) >= MOST_RECHECKS:
            return False
        clock = Clock([(span_of(baseline)[0], time.time()), span_of(candidate)])
        versions = VersionMask(baseline.tag, candidate.tag) if wanted.ignore_version else None
        groups, _ = compare_captures(
            probe, old.captures, new.captures, self._run.replies, clock, versions, rechecks
        )
        moves = {self._run.redact(d.name) for d in groups.differences() if d.kind == "order"}
        return bool(moves - wanted.accepted(baseline.tag))


def rechecked(
    arm: Arm, baseline: ArmResult, candidate: ArmResult, runtime: Runtime, run: GateRun
) -> ArmResult:
    """`baseline`, which is the result of `arm`, with any further boots that it needed."""
    pace = _WhileInDoubt(baseline, candidate, run)
    doubted = [probe.name for probe in arm.probes if pace.wants_boot(probe.config, [])]
    if not doubted or baseline.state != "ran":
        return baseline
    arm = dataclasses.replace(arm, name=f"{arm.name}-again")
    again = run_arm(arm, runtime, run, lambda p: RoundBudget(p.config.repeat, 1), pace=pace)
    more = {each.name: each.captures for each in again.probes if each.name in doubted}
    seconds = datetime.fromisoformat(again.finished).timestamp() - span_of(baseline)[0]
    return replace(
        baseline,
        probes=[replace(p, rechecks=p.rechecks + more.get(p.name, [])) for p in baseline.probes],
        boots=baseline.boots + again.boots,
        finished=again.finished,
        seconds=round(seconds, 2),
    )
