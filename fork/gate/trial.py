"""Runs one arm: builds it, starts it for each profile, sends the probes, and writes down all."""

import shutil
import time
import uuid
from collections.abc import Callable
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

from msgspec.structs import replace

from fork import progress
from fork.errors import ForkError, Undetermined
from fork.gate import liveness
from fork.gate.arms import Arm
from fork.gate.checks import Check
from fork.gate.launch import Launch
from fork.gate.logs import ArmLog, Matches
from fork.gate.plan import Rounds
from fork.gate.probes.protocol import Tally, Target
from fork.gate.receipt import CANDIDATE, ArmResult, ProbeResult, State
from fork.gate.runtimes.protocol import Built, Mismatched, Runtime, Server, Unbuilt
from fork.gate.scoring import Observed, score
from fork.gate.secrets import Redactor

_SPARE_SECONDS = 30
_STATES: dict[type[ForkError], State] = {Unbuilt: "unbuilt", Mismatched: "mismatched"}


class Trial:
    def __init__(
        self,
        arm: Arm,
        runtime: Runtime,
        log: ArmLog,
        redact: Redactor,
        rounds: Callable[[Check], Rounds],
    ) -> None:
        self._arm, self._runtime, self._log = arm, runtime, log
        self._redact, self._rounds = redact, rounds
        self._observed: dict[str, Observed] = {}
        self._signatures = Matches()
        self._faults: list[str] = []
        self._last_words: list[str] = []

    def run(self, folder: Path) -> ArmResult:
        started, result = time.monotonic(), self._arm.result("ran")
        try:
            built = self._build(folder)
            result = replace(result, artifact=built.artifact, content=built.content)
            self._serve_all(built)
            result = self._with_files(result, built)
        except (Unbuilt, Mismatched, Undetermined) as error:
            result = replace(
                result, state=_STATES.get(type(error), "undetermined"), hint=error.hint
            )
            if isinstance(error, Mismatched):
                result = replace(result, mismatched=list(error.paths))
            self._faults = [error.message, *error.details, *self._faults]
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        probes = [self._result(c) for c in self._arm.checks if c.name in self._observed]
        if self._arm.role == CANDIDATE and result.state == "ran":
            self._require_real_requests(probes)
        return replace(
            result,
            probes=probes,
            faults=[self._log.clean(fault) for fault in dict.fromkeys(self._faults)],
            log=self._last_words or self._log.tail,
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
            unreached=[patch.name for patch in own if patch.name in unread.patches],
            tree_unused=unread.whole_tree,
        )

    def _serve_all(self, built: Built) -> None:
        for profile in dict.fromkeys(check.probe.profile for check in self._arm.checks):
            waiting = [check for check in self._arm.checks if check.probe.profile == profile]
            # A crash costs the probe that met it; the others get a fresh server.
            while waiting := [check for check in waiting if check.name not in self._observed]:
                with self._log.section(f"server, profile {profile or 'default'}") as output:
                    went_well = self._serve(built, waiting, output)
                    wanted = [c.probe.signature for c in self._arm.checks if c.probe.signature]
                    self._signatures.search(output, wanted)
                if not went_well and not self._last_words:
                    self._last_words = self._log.tail

    def _serve(self, built: Built, checks: list[Check], output: IO[bytes]) -> bool:
        launch, name = checks[0].launch, self._arm.name
        with self._runtime.start(built, launch, output) as server:
            with progress.step(f"{name}: waiting for the server"):
                trouble = liveness.wait_until_up(server, launch.ready)
            if trouble:
                self._observed |= {check.name: Observed(Tally(), trouble) for check in checks}
            for check in () if trouble else checks:
                tally = self._send(check, server, built)
                # A crash, or the signature in the log, may come a moment after the last reply.
                is_decided = tally.wrong_rounds > 0 and check.probe.signature is None
                is_last = check is checks[-1] and not is_decided
                trouble = liveness.afterwards(
                    server,
                    launch.ready,
                    speaks_http=check.probe.kind != "command",
                    settle=is_last or tally.completed < tally.requests,
                )
                self._observed[check.name] = Observed(tally, trouble)
                if trouble:
                    break
            server.flush_log()
            if self._arm.role == CANDIDATE:
                self._apply_rules(launch, output, ended_well=not trouble)
        tallies = (seen.tally for c in checks if (seen := self._observed.get(c.name)))
        return not trouble and not any(tally.failed_rounds for tally in tallies)

    def _send(self, check: Check, server: Server, built: Built) -> Tally:
        target = Target(
            server.port,
            built.tree,
            lambda: liveness.is_alive(server),
            self._redact,
            check.launch.ready.path,
        )
        least, spare = self._rounds(check)
        times = "once" if least == 1 else f"{least:,} times"
        with progress.step(f"{self._arm.name}: sending {check.name}, {times}"):
            tally = check.prepared.send(target, least)
            deadline = time.monotonic() + _SPARE_SECONDS
            while spare and not tally.failed_rounds and time.monotonic() < deadline:
                fitting = (deadline - time.monotonic()) * tally.rounds / max(tally.seconds, 1e-6)
                batch = max(min(spare, tally.rounds, int(fitting)), 1)
                _add(tally, check.prepared.send(target, batch))
                spare -= batch
        return tally

    def _apply_rules(self, launch: Launch, output: IO[bytes], *, ended_well: bool) -> None:
        rules = launch.log
        found = Matches().search(output, rules.must_appear + rules.must_not_appear)
        for pattern in rules.must_not_appear:
            if found.counts[pattern]:
                self._faults.append(f"the log must not match /{pattern}/: {found.lines[pattern]}")
        if ended_well:
            lacking = (pattern for pattern in rules.must_appear if not found.counts[pattern])
            self._faults += [f"the log must match /{pattern}/, and does not" for pattern in lacking]

    def _require_real_requests(self, probes: list[ProbeResult]) -> None:
        meant = (c for c in self._arm.checks if not c.is_boot_only and not c.probe.xfail)
        tallies = (self._observed[check.name].tally for check in meant)
        is_real = any(tally.completed > tally.to_ready_path for tally in tallies)
        if all(probe.passed for probe in probes) and not is_real:
            self._faults.append("no probe sends a real request, and a boot alone is not a pass")

    def _result(self, check: Check) -> ProbeResult:
        signature, clean = check.probe.signature or "", self._log.clean
        seen = self._observed[check.name]._replace(
            log_hits=self._signatures.counts[signature],
            log_line=self._signatures.lines.get(signature, ""),
        )
        outcome, reason, bug_rounds = score(
            check.probe, seen, only_signature=bool(self._arm.left_out)
        )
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
        )


def _add(tally: Tally, more: Tally) -> None:
    for name in (field.name for field in fields(Tally)):
        setattr(tally, name, getattr(tally, name) + getattr(more, name))
