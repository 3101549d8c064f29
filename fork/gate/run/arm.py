"""Runs one arm: builds it, has its probes sent, and writes down all that was seen."""

import shutil
import time
import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from fork.errors import ForkError, Undetermined
from fork.gate.compare.machine import this_machine
from fork.gate.config.probes import ReadyProbe
from fork.gate.decide.probe_outcome import Observed, score, warning
from fork.gate.plan.arms import Arm
from fork.gate.plan.comparisons import RoundBudget
from fork.gate.run.boots import Boots
from fork.gate.run.cleanup import GateRun
from fork.gate.run.commands import run_commands
from fork.gate.run.logs import ArmLog, text_of
from fork.gate.runtimes.protocol import Built, Job, JobResult, Mismatched, Runtime, Unbuilt, Unread
from fork.gate.upstream_tests.running import run_tests
from fork.ledger.receipts import CANDIDATE, ArmResult, ArmState, ProbeResult

_STATES: dict[type[ForkError], ArmState] = {Unbuilt: "unbuilt", Mismatched: "mismatched"}


def run_arm(
    arm: Arm,
    runtime: Runtime,
    run: GateRun,
    owed: Callable[[ReadyProbe], RoundBudget],
    earlier: ArmResult | None = None,
) -> ArmResult:
    """Needs neither a plan nor the ledger. What goes wrong with the arm is part of the result.

    `earlier` is returned as it is, if the build comes out as the very one that it is about.
    """
    started, result = time.monotonic(), arm.result("ran")
    folder, log = run.folder / arm.name, run.open_log(arm.name)
    boots = Boots(arm, runtime, run, log, owed)
    faults, finished = boots.faults, list[ProbeResult]()
    try:
        with run.progress(f"{arm.name}: building"), log.section("build") as output:
            built = runtime.build(arm, folder, output)
        if earlier and earlier.artifact == built.artifact:
            return earlier
        log.forget_tail()
        result = replace(result, artifact=built.artifact, content=built.content)
        run_job = partial(_run_job, arm, built, runtime, run, log)
        if arm.has_server:
            boots.send_all(built)
        else:
            seen = run_commands(arm.probes, arm.spec.tag, run_job, owed, run.redact)
            finished += (_command_result(arm, probe, seen[probe.name], log) for probe in arm.probes)
        result = _with_files(
            result, arm, built, runtime.unread(arm, built) if arm.probes else Unread()
        )
        for tests in arm.tests:
            finished.append(run_tests(tests, run_job, log, lacks_patch=arm.patch is not None))
    except (Unbuilt, Mismatched, Undetermined) as error:
        result = replace(result, state=_STATES.get(type(error), "undetermined"), hint=error.hint)
        if isinstance(error, Mismatched):
            result = replace(result, mismatched=list(error.paths))
        faults = [error.message, *error.details, *faults]
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    sent = (probe for probe in arm.probes if boots.seen[probe.name])
    probes = [
        _probe_result(arm, p, boots.total(p), boots.seen[p.name], log) for p in sent
    ] + finished
    if arm.role == CANDIDATE and result.state == "ran" and not any(p.failed for p in probes):
        faults += _nothing_shown(arm, boots)
    return replace(
        result,
        probes=probes,
        boots=boots.count,
        faults=[log.clean(fault) for fault in dict.fromkeys(faults)],
        log=boots.last_words or log.tail,
        run=uuid.uuid4().hex[:12],
        finished=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        seconds=round(time.monotonic() - started, 2),
        machine=this_machine(),
    )


def _with_files(result: ArmResult, arm: Arm, built: Built, unread: Unread) -> ArmResult:
    """Every arm is checked whole, but a receipt should not list each file for each patch."""
    own = [patch for patch in arm.spec.watched if arm.patch in (None, patch.name)]
    listed = {path for patch in own for path in patch.paths}
    return replace(
        result,
        verified=sorted(listed.intersection(built.verified).difference(unread.paths)),
        unverified=sorted(listed & {*built.unverified, *unread.paths}),
        pin_doubt=built.pin_doubt,
        unreached=[patch.name for patch in own if patch.name in unread.patches],
        tree_unused=unread.whole_tree,
    )


def _run_job(
    arm: Arm, built: Built, runtime: Runtime, run: GateRun, log: ArmLog, job: Job
) -> JobResult:
    with run.progress(f"{arm.name}: running {job.name}"), log.section(job.name) as output:
        return runtime.run(arm, built, job, output)._replace(output=text_of(output))


def _nothing_shown(arm: Arm, boots: Boots) -> list[str]:
    """Why a candidate that failed nothing has not passed either."""
    meant = [probe for probe in arm.probes if not probe.is_boot_only and not probe.config.xfail]
    if not arm.has_server:
        return (
            [] if meant or arm.tests else ["no test or probe ran, and a build alone is not a pass"]
        )
    tallies = (boots.total(probe).tally for probe in meant)
    is_real = any(tally.completed > tally.to_ready_path for tally in tallies)
    return [] if is_real else ["no probe sends a real request, and a boot alone is not a pass"]


def _command_result(arm: Arm, probe: ReadyProbe, seen: Observed, log: ArmLog) -> ProbeResult:
    return replace(_probe_result(arm, probe, seen, [], log), requests=0, completed=0)


def _probe_result(
    arm: Arm, probe: ReadyProbe, seen: Observed, each_boot: Sequence[Observed], log: ArmLog
) -> ProbeResult:
    signature, clean = probe.config.signature or "", log.clean
    # Without other patches, or without the probes before it, a wrong reply may not be the bug.
    only_signature = bool(arm.left_out or seen.cut_off_by)
    outcome, reason, bug_rounds = score(probe.config, seen, only_signature=only_signature)
    scores = [score(probe.config, boot, only_signature=only_signature) for boot in each_boot]
    tally = seen.tally
    return ProbeResult(
        probe.name,
        probe.identity,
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
        latency=tally.latency.percentiles(),
        first_token=tally.first_token.percentiles(),
        tokens_per_second=tally.tokens_per_second.median(),
        captures=[each for boot in each_boot for each in boot.tally.captures[:1]],
    )
