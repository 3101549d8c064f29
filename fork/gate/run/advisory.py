"""Runs the probes that only inform."""

import dataclasses
from functools import partial

from msgspec.structs import replace

from fork.errors import Undetermined
from fork.gate.compare.pace import Pace
from fork.gate.config.probes import ReadyProbe, with_preceding
from fork.gate.plan.arms import Arm
from fork.gate.plan.make_plan import RoundBudget
from fork.gate.run.boots import Boots
from fork.gate.run.cleanup import GateRun
from fork.gate.run.commands import run_commands, run_in_arm
from fork.gate.run.logs import ArmLog
from fork.gate.run.results.probes import command_result, probe_result
from fork.gate.runtimes.protocol import Built, Runtime, Unprepared
from fork.ledger.receipts import ProbeResult
from fork.overlay.config.model import LogRules


class AdvisoryRun:
    """Sends the advisory probes last, and to servers of their own, so that nothing which counts
    can meet what they did. Such a server first gets the probes that are listed before them."""

    def __init__(
        self, arm: Arm, runtime: Runtime, run: GateRun, log: ArmLog, pace: Pace | None
    ) -> None:
        self._arm, self._runtime, self._run, self._log = arm, runtime, run, log
        self._pace = pace
        self.results: list[ProbeResult] = []
        self.boots = 0

    def send_all(self, built: Built) -> None:
        advisory = [probe for probe in self._arm.probes if probe.config.advisory]
        for profile in dict.fromkeys(probe.config.profile for probe in advisory):
            own = [probe for probe in advisory if probe.config.profile == profile]
            try:
                self.results += self._send(built, own)
            except (Undetermined, Unprepared) as error:
                reason = self._log.clean(" ".join([error.message, *error.details[-1:]]))
                self.results += (_unsent(probe, reason) for probe in own)

    def _send(self, built: Built, own: list[ReadyProbe]) -> list[ProbeResult]:
        arm, run, log = self._arm, self._run, self._log
        if not arm.has_server:
            run_job = partial(run_in_arm, arm, built, self._runtime, run, log)
            seen = run_commands(own, arm.spec.tag, run_job, _as_written, run.redact)
            return [command_result(arm, probe, seen[probe.name], log) for probe in own]
        sent, profile = with_preceding(own, arm.probes), own[0].config.profile
        if len(sent) < sum(probe.config.profile == profile for probe in arm.probes):
            sent = [*map(_without_must_appear, sent)]  # a later probe may be what logs it
        boots = Boots(
            dataclasses.replace(arm, probes=sent), self._runtime, run, log, _as_written, self._pace
        )
        try:
            boots.send_all(built)
        finally:
            self.boots += boots.count
        results = [probe_result(arm, p, boots.total(p), boots.seen[p.name], log) for p in own]
        return [self._explained(result, boots) for result in results]

    def _explained(self, result: ProbeResult, boots: Boots) -> ProbeResult:
        """No log is shown for it, so its reason has to do."""
        if result.passed and boots.faults:
            return replace(result, outcome="failed", reason=self._log.clean(boots.faults[0]))
        if not result.booted and boots.last_words:
            return replace(result, reason=f"{result.reason} | {boots.last_words[-1].strip()}")
        return result


def _without_must_appear(probe: ReadyProbe) -> ReadyProbe:
    rules = LogRules(must_not_appear=probe.launch.log.must_not_appear)
    return dataclasses.replace(probe, launch=replace(probe.launch, log=rules))


def _as_written(probe: ReadyProbe) -> RoundBudget:
    config = probe.config
    return RoundBudget(config.repeat, config.boots) if config.advisory else RoundBudget(0, 1)


def _unsent(probe: ReadyProbe, reason: str) -> ProbeResult:
    profile = probe.config.profile
    return ProbeResult(
        probe.name, probe.identity, "unclear", reason, boots=0, profile=profile, advisory=True
    )
