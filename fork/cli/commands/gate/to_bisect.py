"""The `fork bisect` that would say why a gate's candidate failed."""

import shlex
from collections.abc import Iterator

from fork.formats.report import Notice
from fork.ledger.receipts import ProbeResult, receipts_in
from fork.operations.gate import Gated

_MOST_NAMED = 3  # probes that fail together mostly have one cause


def bisect_notices(gated: Gated) -> Iterator[Notice]:
    receipt = gated.judged.receipt
    newly = {each.probe for each in receipt.advisories if each.change == "started"}
    failing = [
        probe
        for probe in receipt.candidate.probes
        if probe.failed or probe.name in newly
        if not probe.cut_off_by and (probe.booted or probe.outcome == "bug")
    ]
    for probe in failing[:_MOST_NAMED]:
        if (old := _earlier_pin(gated, probe)) and old != gated.event.tag:
            command = shlex.join(["fork", "bisect", probe.name, old, gated.event.tag])
            message = f"upstream may have broken {probe.name} since {old}"
            yield Notice("note", message, f"`{command}` finds the commit")


def _earlier_pin(gated: Gated, probe: ProbeResult) -> str | None:
    """The tag to bisect from: the baseline, the last pin that passed, or the previous pin."""
    if probe.comparison and probe.comparison.baseline:
        return probe.comparison.baseline
    ledger, commit = gated.gate.ledger, gated.event.commit
    for event, receipt in receipts_in(ledger):
        then = receipt.candidate.probe(probe.name)
        if then and then.passed and event.commit != commit:
            return event.tag
    snapshots = (event.before for event in reversed(ledger.events) if event.before)
    return next((each.tag for each in snapshots if each.commit != commit), None)
