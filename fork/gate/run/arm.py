"""Runs one arm: builds it, has its probes sent, and writes down all that was seen."""

import dataclasses
import shutil
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

from msgspec.structs import replace

from fork.errors import ForkError, Undetermined
from fork.gate.compare.machine import this_machine
from fork.gate.compare.pace import Pace, Turns
from fork.gate.config.probes import ReadyProbe
from fork.gate.plan.arms import Arm
from fork.gate.plan.make_plan import RoundBudget
from fork.gate.run.advisory import AdvisoryRun
from fork.gate.run.boots import Boots
from fork.gate.run.cleanup import GateRun
from fork.gate.run.commands import run_commands, run_in_arm
from fork.gate.run.results.probes import command_result, probe_result
from fork.gate.runtimes.protocol import (
    Built,
    Mismatched,
    Runtime,
    Unbuilt,
    Unprepared,
    Unread,
)
from fork.gate.upstream_tests.running import run_tests
from fork.ledger.receipts import CANDIDATE, ArmResult, ArmState, ProbeResult

_STATES: dict[type[ForkError], ArmState] = {Unbuilt: "unbuilt", Mismatched: "mismatched"}


def run_arm(
    arm: Arm,
    runtime: Runtime,
    run: GateRun,
    owed: Callable[[ReadyProbe], RoundBudget],
    earlier: ArmResult | None = None,
    turns: Turns | None = None,
    pace: Pace | None = None,
) -> ArmResult:
    """Needs neither a plan nor the ledger. What goes wrong with the arm is part of the result.

    `earlier` is returned as it is, if the build comes out as the very one that it is about.
    """
    started, result = time.monotonic(), arm.result("ran")
    folder, log = run.folder / arm.name, run.open_log(arm.name)
    counting = [probe for probe in arm.probes if not probe.config.advisory]
    whole, arm = arm, dataclasses.replace(arm, probes=counting)
    pace = pace or (Pace(arm.role, turns) if arm.is_compared else None)
    boots = Boots(arm, runtime, run, log, owed, pace)
    advisory = AdvisoryRun(whole, runtime, run, log, pace)
    faults, finished, tail, is_unprepared = boots.faults, list[ProbeResult](), None, False
    try:
        with run.progress(f"{arm.name}: building"), log.section("build") as output:
            built = runtime.build(whole, folder, output)
        if earlier and earlier.artifact == built.artifact:
            return earlier
        log.forget_tail()
        result = replace(result, artifact=built.artifact, content=built.content)
        run_job = partial(run_in_arm, arm, built, runtime, run, log)
        if arm.has_server:
            boots.send_all(built)
        else:
            seen = run_commands(arm.probes, arm.spec.tag, run_job, owed, run.redact)
            finished += (command_result(arm, probe, seen[probe.name], log) for probe in arm.probes)
        result = _with_files(
            result, arm, built, runtime.unread(arm, built) if arm.probes else Unread()
        )
        for tests in arm.tests:
            finished.append(run_tests(tests, run_job, log, lacks_patch=arm.patch is not None))
        tail = log.tail
        advisory.send_all(built)
    except (Unbuilt, Mismatched, Undetermined, Unprepared) as error:
        result = replace(result, state=_STATES.get(type(error), "undetermined"), hint=error.hint)
        if isinstance(error, Mismatched):
            result = replace(result, mismatched=list(error.paths))
        is_unprepared = isinstance(error, Unprepared) and not faults
        where = "" if boots.profile is None else f"profile {boots.profile}: "
        faults = [where + error.message, *error.details, *faults]
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    sent = (probe for probe in arm.probes if boots.seen[probe.name])
    probes = [
        probe_result(arm, p, boots.total(p), boots.seen[p.name], log) for p in sent
    ] + finished
    has_failed = arm.role == CANDIDATE and any(probe.failed for probe in probes)
    if arm.role == CANDIDATE and result.state == "ran" and not has_failed:
        faults += _nothing_shown(arm, boots, has_advisory=bool(advisory.results))
    return replace(
        result,
        probes=probes + advisory.results,
        boots=boots.count + advisory.boots,
        unprepared=is_unprepared and not has_failed,
        profile_logs=boots.profile_logs,
        faults=[log.clean(fault) for fault in dict.fromkeys(faults)],
        log=boots.last_words or (log.tail if tail is None else tail),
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


def _nothing_shown(arm: Arm, boots: Boots, *, has_advisory: bool) -> list[str]:
    """Why a candidate that failed nothing has not passed either."""
    meant = [probe for probe in arm.probes if not probe.is_boot_only and not probe.config.xfail]
    if has_advisory and not meant and (arm.has_server or not arm.tests):
        return ["only advisory probes send real requests, and those cannot make a pass"]
    if not arm.has_server:
        return (
            [] if meant or arm.tests else ["no test or probe ran, and a build alone is not a pass"]
        )
    tallies = [boots.total(probe).tally for probe in meant]
    is_real = any(tally.completed > tally.to_ready_path + tally.only_compared for tally in tallies)
    if not is_real and any(tally.only_compared for tally in tallies):
        return ["no request got a 2xx, and `expect.status` asks for no other"]
    return [] if is_real else ["no probe sends a real request, and a boot alone is not a pass"]
