"""Runs commands inside an arm: tests, and the probes of a project that has no server."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from threading import Event

from msgspec.structs import replace

from fork.gate.config.launch import with_tag
from fork.gate.config.probes import ReadyProbe
from fork.gate.decide.probe_outcome import Observed
from fork.gate.plan.arms import Arm
from fork.gate.plan.make_plan import RoundBudget
from fork.gate.probes.protocol import Fault, StepResult, Tally
from fork.gate.probes.rounds import RoundRunner, Scorer
from fork.gate.run import hooks
from fork.gate.run.cleanup import GateRun
from fork.gate.run.logs import ArmLog, text_of
from fork.gate.runtimes.protocol import Built, Job, JobResult, Runtime

_FIRST_SHELL_STATUS = (
    126  # from here up, a shell reports a program that could not run or was killed
)


def run_commands(
    probes: Sequence[ReadyProbe],
    tag: str,
    run_job: Callable[[Job], JobResult],
    owed: Callable[[ReadyProbe], RoundBudget],
    redact: Callable[[str], str],
) -> dict[str, Observed]:
    """Extra rounds come last, so that each probe first finds the tree as it does in other arms."""

    def send(probe: ReadyProbe, rounds: int) -> Tally:
        step = partial(_step, probe, _job(probe, tag), run_job)
        scorer = Scorer(1, probe.config.signature, redact)
        return RoundRunner([step], rounds, scorer, lambda: True).run(probe.config.concurrency)

    tallies = {probe.name: send(probe, probe.config.repeat) for probe in probes}
    for probe in probes:
        tally = tallies[probe.name]
        if not tally.failed_rounds and (more := owed(probe).least - tally.rounds) > 0:
            tallies[probe.name] = Tally.sum([tally, send(probe, more)])
    return {name: Observed(tally) for name, tally in tallies.items()}


def run_in_arm(
    arm: Arm, built: Built, runtime: Runtime, run: GateRun, log: ArmLog, job: Job
) -> JobResult:
    profile = next((p.config.profile for p in arm.probes if p.name == job.name), None)
    with (
        hooks.around(run, log, job.launch, hooks.HookedLaunch.of(arm, built, profile)),
        run.progress(f"{arm.name}: running {job.name}"),
        log.section(job.name) as output,
    ):
        return runtime.run(arm, built, job, output)._replace(output=text_of(output))


def _job(probe: ReadyProbe, tag: str) -> Job:
    """The probe's command as a job in the arm's tree. A word that names an overlay file means
    it."""
    words = [
        f"{{overlay}}/{word}" if word.removeprefix("./") in probe.files else with_tag(word, tag)
        for word in probe.config.command or ()
    ]
    return Job(probe.name, replace(probe.launch, command=words), probe.config.timeout)


def _step(
    probe: ReadyProbe, job: Job, run_job: Callable[[Job], JobResult], _cancelled: Event
) -> StepResult:
    ended, signature = run_job(job), probe.config.signature
    if ended.status == 0 and not (signature and re.search(signature, ended.output, re.MULTILINE)):
        return StepResult(1, 1, [])
    is_late, said = ended.status is None, ended.output.strip()
    ending = f"timed out after {job.timeout:g} s" if is_late else f"exited with {ended.status}"
    completed = ended.status is not None and 0 <= ended.status < _FIRST_SHELL_STATUS
    parts = (f"the command {ending}{':' if said else ''}", said)
    return StepResult(1, int(completed), [Fault(parts, completed, ended.output, is_late)])
