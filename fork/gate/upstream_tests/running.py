"""Runs a fix's tests in one arm, and notes what became of each case."""

import re
import shlex
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from fork.errors import Undetermined
from fork.gate.run.logs import ArmLog
from fork.gate.runtimes.protocol import Job, JobResult
from fork.gate.upstream_tests.junit import BrokenReport, read_cases
from fork.gate.upstream_tests.probe import FixTests
from fork.ledger.measurements import Percentiles
from fork.ledger.receipts import CaseOutcome, ProbeResult

# How an error names an identifier: in quotes, perhaps as the end of a path, or as Go and node do.
_NAMED = re.compile(
    r"""['"`\u2018][\w./:@-]*?(\w+)(?:\.\w{1,3})?['"`\u2019]|undefined: (\w+)|(\w+) is not """
)
_LAST_WORDS = 8


class _Run(NamedTuple):
    cases: dict[str, CaseOutcome]
    messages: dict[str, str]  # of the cases that did not pass
    naming_the_patch: list[str]  # failures whose error names something that the patch adds
    trouble: str | None = None  # why nothing can be told from it


def run_tests(
    probe: FixTests, run_job: Callable[[Job], JobResult], log: ArmLog, *, lacks_patch: bool
) -> ProbeResult:
    """Its outcome is only `passed` or `unclear`: which cases count is known once arms are compared.

    A failure that is to count, and a pass that is to retire a patch, must happen twice.
    """
    started = time.monotonic()
    job = Job(
        probe.name, probe.launch, probe.config.timeout, probe.laid, probe.modules, probe.sources
    )
    run = _run(probe, job, run_job, log)
    took = round(time.monotonic() - started, 3)
    has_failures = any(outcome in ("failed", "error") for outcome in run.cases.values())
    is_steady = True
    if not run.trouble and (probe.is_proposed or (lacks_patch and has_failures)):
        again = _run(probe, job, run_job, log)
        run, is_steady = _both(run, again, is_candidate=probe.is_proposed), run.cases == again.cases
    last_words = log.tail[-_LAST_WORDS:] if run.trouble else []
    own_cases = {}
    if probe.tags_own and is_steady and (run.trouble or set(run.cases.values()) != {"passed"}):
        own_cases = _run(probe, job._replace(files={}, tests=probe.tags_own), run_job, log).cases
    command = " ".join(probe.launch.command or ()).replace("{tests}", shlex.join(probe.modules))
    return ProbeResult(
        probe.name,
        probe.identity,
        "unclear" if run.trouble else "passed",
        log.clean(f"could not tell: {run.trouble}: {command}") if run.trouble else "",
        rounds=int(not run.trouble),
        examples=last_words,
        seconds=round(time.monotonic() - started, 3),
        latency=None if run.trouble else Percentiles(took, took),
        boots=0,
        cases=run.cases,
        messages=run.messages,
        naming_the_patch=run.naming_the_patch,
        own_cases=own_cases,
    )


def _run(probe: FixTests, job: Job, run_job: Callable[[Job], JobResult], log: ArmLog) -> _Run:
    log.forget_tail()
    try:
        ended = run_job(job)
        if ended.status is None:
            raise BrokenReport(f"the tests did not end within {job.timeout:g} s")
        if not ended.report:
            raise BrokenReport(f"the tests exited with {ended.status} and wrote no report")
        reported = read_cases(ended.report)
    except (BrokenReport, Undetermined) as error:
        return _Run({}, {}, [], str(error))
    run = _Run({}, {}, [])
    totals, so_far = Counter(case.name for case in reported), Counter[str]()
    for case in reported:
        so_far[case.name] += 1
        # Some runners leave the file out of a name. A namesake must not stand in for a case.
        place = f" [{so_far[case.name]} of {totals[case.name]}]" * (totals[case.name] > 1)
        name = log.clean(case.name) + place
        if run.cases.get(name, "passed") == "passed":  # long names may be cut to the same
            run.cases[name] = case.outcome
        if case.outcome != "passed":
            run.messages[name] = log.clean(" ".join(case.message.split()))
            # node leaves a file's error out of its report.
            said = case.text if case.outcome == "error" else f"{case.text}\n{ended.output}"
            if probe.new_names.intersection(w for found in _NAMED.findall(said) for w in found):
                run.naming_the_patch.append(name)
    if ended.is_tree_unused and "passed" in run.cases.values():
        return _Run({}, {}, [], "the tests never read the arm's own code, so set `tests.env`")
    return run


def _both(first: _Run, second: _Run, *, is_candidate: bool) -> _Run:
    """Joins two runs. A case on which they differ is read in the way that retires less."""
    if second.trouble:
        return second
    cases = dict(first.cases)
    for name, outcome in first.cases.items():
        if (again := second.cases.get(name, "skipped")) != outcome:
            worse = again if outcome == "passed" else outcome
            cases[name] = worse if is_candidate else "skipped"
    return first._replace(cases=cases, messages=second.messages | first.messages)
