"""What guards each patch, as far as fork.yaml and upstream's history tell without a gate."""

from collections.abc import Mapping
from typing import NamedTuple

from fork.context import Context
from fork.history.model import Finding
from fork.ledger.receipts import TESTS_PREFIX
from fork.overlay.config.model import Gate
from fork.overlay.series import matches
from fork.series.guards.fix_tests import changed_tests, runnable


class Guards(NamedTuple):
    """Of one patch."""

    probes: list[str]  # by name, `tests:PATCH` among them
    tests: list[str]  # the test files that its fix brings, whether or not the gate runs them
    runs_tests: bool
    is_waived: bool


def guards_of(context: Context, findings: Mapping[str, Finding]) -> dict[str, Guards]:
    gate, series = context.overlay.config.gate or Gate(), list(context.overlay.inventory)
    # Upstream's tests cannot see a workaround: it is no change to upstream's code.
    patches = context.overlay.series.entries
    commits = {name: finding.commits for name, finding in findings.items() if name in patches}
    brought = changed_tests(context.upstream, commits, gate.tests.paths if gate.tests else ())
    waived = {name for text in gate.waivers for name in matches(text, series)}
    guarded = {
        probe.name: {name for text in probe.guarded for name in matches(text, series)}
        for probe in gate.probes
        # One that asks only whether the server is up guards nothing.
        if not (probe.http and gate.ready and probe.http.path == gate.ready.path)
        and not gate.is_advisory(probe)
    }
    found = {}
    for name in findings:
        runs_tests = bool(gate.tests) and name in brought and name not in waived
        probes = [probe for probe, names in guarded.items() if name in names]
        probes += [TESTS_PREFIX + name] * runs_tests
        found[name] = Guards(probes, runnable(brought.get(name, ())), runs_tests, name in waived)
    return found
