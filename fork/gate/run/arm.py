"""Runs one arm: builds it, has its probes sent, and writes down all that was seen."""

import shutil
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from fork import progress
from fork.errors import ForkError, Undetermined
from fork.gate.config.probes import ReadyProbe
from fork.gate.config.secrets import Redactor
from fork.gate.decide.probe_outcome import score, warning
from fork.gate.plan.arms import Arm
from fork.gate.plan.comparisons import RoundBudget
from fork.gate.run.boots import Boots
from fork.gate.run.logs import ArmLog
from fork.gate.runtimes.protocol import Built, Mismatched, Runtime, Unbuilt
from fork.ledger.receipts import CANDIDATE, ArmResult, ArmState, ProbeResult

_STATES: dict[type[ForkError], ArmState] = {Unbuilt: "unbuilt", Mismatched: "mismatched"}


class ArmRun:
    def __init__(
        self,
        arm: Arm,
        runtime: Runtime,
        log: ArmLog,
        redact: Redactor,
        rounds: Callable[[ReadyProbe], RoundBudget],
    ) -> None:
        self._arm, self._runtime, self._log = arm, runtime, log
        self._boots = Boots(arm, runtime, log, redact, rounds)

    def run(self, folder: Path) -> ArmResult:
        started, result = time.monotonic(), self._arm.result("ran")
        faults = self._boots.faults
        try:
            built = self._build(folder)
            result = replace(result, artifact=built.artifact, content=built.content)
            self._boots.send_all(built)
            result = self._with_files(result, built)
        except (Unbuilt, Mismatched, Undetermined) as error:
            result = replace(
                result, state=_STATES.get(type(error), "undetermined"), hint=error.hint
            )
            if isinstance(error, Mismatched):
                result = replace(result, mismatched=list(error.paths))
            faults = [error.message, *error.details, *faults]
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        probes = [self._result(c) for c in self._arm.checks if self._boots.seen[c.name]]
        is_passing = result.state == "ran" and all(probe.passed for probe in probes)
        if self._arm.role == CANDIDATE and is_passing and not self._got_real_requests():
            faults.append("no probe sends a real request, and a boot alone is not a pass")
        return replace(
            result,
            probes=probes,
            faults=[self._log.clean(fault) for fault in dict.fromkeys(faults)],
            log=self._boots.last_words or self._log.tail,
            run=uuid.uuid4().hex[:12],
            finished=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            seconds=round(time.monotonic() - started, 2),
        )

    def _build(self, folder: Path) -> Built:
        with progress.step(f"{self._arm.name}: building"), self._log.section("build") as output:
            built = self._runtime.build(self._arm, folder, output)
        self._log.forget_tail()
        return built

    def _with_files(self, result: ArmResult, built: Built) -> ArmResult:
        """Every arm is checked whole, but a receipt should not list each file for each patch."""
        arm, unread = self._arm, self._runtime.unread(self._arm, built)
        own = [patch for patch in arm.recipe.watched if arm.patch in (None, patch.name)]
        listed = {path for patch in own for path in patch.paths}
        return replace(
            result,
            verified=sorted(listed.intersection(built.verified).difference(unread.paths)),
            unverified=sorted(listed & {*built.unverified, *unread.paths}),
            pin_doubt=built.pin_doubt,
            unreached=[patch.name for patch in own if patch.name in unread.patches],
            tree_unused=unread.whole_tree,
        )

    def _got_real_requests(self) -> bool:
        meant = (c for c in self._arm.checks if not c.is_boot_only and not c.probe.xfail)
        tallies = (self._boots.total(check).tally for check in meant)
        return any(tally.completed > tally.to_ready_path for tally in tallies)

    def _result(self, check: ReadyProbe) -> ProbeResult:
        signature, clean = check.probe.signature or "", self._log.clean
        seen, each_boot = self._boots.total(check), self._boots.seen[check.name]
        # Without other patches, or without the probes before it, a wrong reply may not be the bug.
        only_signature = bool(self._arm.left_out or seen.cut_off_by)
        outcome, reason, bug_rounds = score(check.probe, seen, only_signature=only_signature)
        scores = [score(check.probe, boot, only_signature=only_signature) for boot in each_boot]
        tally = seen.tally
        return ProbeResult(
            check.name,
            check.identity,
            outcome,
            clean(reason),
            rounds=tally.rounds,
            failed_rounds=tally.failed_rounds,
            bug_rounds=bug_rounds,
            requests=tally.requests,
            completed=tally.completed,
            failures=tally.failures,
            signature=bool(signature and (seen.log_hits or tally.signature_rounds)),
            examples=[clean(t) for t in (seen.trouble, *(e.message for e in tally.examples)) if t],
            seconds=round(tally.seconds, 3),
            warning=warning(tally),
            boots=len(each_boot),
            bug_boots=sum(boot.outcome == "bug" for boot in scores),
            cut_off_by=seen.cut_off_by,
        )
