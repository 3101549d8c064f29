"""What was seen of one probe, as a receipt holds it."""

from collections.abc import Sequence

from msgspec.structs import replace

from fork.gate.config.probes import ReadyProbe
from fork.gate.decide.probe_outcome import Observed, captures_of, score, warning
from fork.gate.plan.arms import Arm
from fork.gate.run.logs import ArmLog
from fork.ledger.receipts import ProbeResult


def command_result(arm: Arm, probe: ReadyProbe, seen: Observed, log: ArmLog) -> ProbeResult:
    return replace(probe_result(arm, probe, seen, [], log), requests=0, completed=0)


def probe_result(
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
        captures=captures_of(each_boot),
        profile=probe.config.profile,
        advisory=probe.config.advisory,
        booted=seen.booted,
    )
