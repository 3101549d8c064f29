"""The reports of `fork gate`."""

from collections.abc import Iterator
from typing import Any

from fork.cli.commands.gate.advice import next_step, notices
from fork.formats.report import Block, Cell, Excerpt, Notice, Report, Table, Tone, count
from fork.gate.run.logs import log_path
from fork.ledger.receipts import CANDIDATE, ArmResult, ProbeResult, Verdict
from fork.operations.gate import ArmsRun, Gated

TONES: dict[Verdict, Tone] = {
    Verdict.RETIRABLE: "good",
    Verdict.WAIVED: "good",
    Verdict.REQUIRED: "good",
    Verdict.PASSES: "good",
    Verdict.UNPROBED: "warn",
    Verdict.DISPUTED: "warn",
    Verdict.INCONCLUSIVE: "warn",
    Verdict.STILL_BROKEN: "bad",
    Verdict.BLIND: "bad",
    Verdict.BROKEN: "bad",
    Verdict.HARMFUL: "bad",
}
_LAST_WORDS = 12


def gate_report(gated: Gated) -> Report:
    receipt, judgements = gated.judged.receipt, gated.judged.judgements
    proposed = [patch.name for patch in receipt.binding.proposed]
    rows: list[list[str | Cell]] = [
        [name, "proposed" if name in proposed else "carried", Cell(verdict, TONES[verdict]), reason]
        for name, (verdict, reason, _) in judgements.items()
    ]
    blocks: list[Block] = [Table(("patch", "is", "verdict", "why"), rows), _summary(gated)]
    blocks += _failure(receipt.candidate)
    if not receipt.candidate.failures:
        blocks += _unjudged(gated)
    blocks += notices(gated)
    data = {
        "passed": receipt.passed,
        "candidate_passed": receipt.candidate_passed,
        "artifact": gated.event.artifact,
        "tag": gated.event.tag,
        "commit": gated.event.commit,
        "runtime": receipt.binding.runtime,
        "receipt": gated.event.id,
        "server": receipt.server,
        "boots": sum(arm.boots for arm in receipt.arms),
        "patches": [
            {
                "name": name,
                "verdict": verdict.value,
                "reason": reason,
                "proposed": name in proposed,
                "history": gated.findings[name].history.value,
                "miss_chance": chance,
                "cases": sorted({x for c in receipt.controls if c.patch == name for x in c.cases}),
            }
            for name, (verdict, reason, chance) in judgements.items()
        ],
        "arms": [_fields(arm) | {"resumed": arm.name in gated.resumed} for arm in receipt.arms],
    }
    title = f"Gate at {gated.event.tag}, {receipt.binding.runtime} runtime: {gated.judged.summary}"
    return Report(title, blocks, data, next_step(gated), gated.exit)


def arms_report(ran: ArmsRun) -> Report:
    rows: list[list[str | Cell]] = []
    for arm in ran.arms:
        rows += (
            [
                arm.name,
                probe.name,
                _failed(probe),
                probe.reason or ("judged at --join" if probe.cases else "ok"),
            ]
            for probe in arm.probes
        )
        rows += ([arm.name, "", "", fault] for fault in arm.faults)
    blocks: list[Block] = [Table(("arm", "probe", "failed", "result"), rows)]
    for arm in ran.arms:
        blocks += _failure(arm) if arm.role == CANDIDATE or arm.state != "ran" else ()
    after = "`fork gate --join FILE...`, with every arm's result" if ran.out else "`fork gate`"
    return Report(
        f"Ran {count(len(ran.arms), 'arm')}; no receipt is written until all are joined",
        blocks,
        {"arms": [_fields(arm) for arm in ran.arms], "out": ran.out and str(ran.out)},
        after,
        ran.exit,
    )


def _failed(probe: ProbeResult) -> str:
    if probe.cases:
        failed = sum(outcome in ("failed", "error") for outcome in probe.cases.values())
        return f"{failed:,} of {count(len(probe.cases), 'case')}"
    return f"{probe.failures:,} of {probe.requests or probe.rounds:,}"


def _summary(gated: Gated) -> Excerpt:
    receipt = gated.judged.receipt
    candidate, lines = receipt.candidate, []
    if candidate.artifact:
        sent = count(sum(probe.requests for probe in candidate.probes), "request")
        failed = sum(probe.failures for probe in candidate.probes if probe.outcome != "xfailed")
        checked = f"{count(len(candidate.verified), 'patched file')} verified"
        traffic = f"{sent}, {failed:,} failed" if receipt.server else "no traffic was sent"
        lines.append(f"candidate  {short_id(candidate.artifact)}: {traffic}; {checked}")
    others = [
        arm.name + (" (from an earlier run)" if arm.name in gated.resumed else "")
        for arm in receipt.arms
        if arm.role != CANDIDATE or arm.name in gated.resumed
    ]
    lines += [f"arms       {', '.join(others)}"] if others else []
    if reused := sorted({control.tag for control in receipt.controls if control.reused_from}):
        lines.append(f"controls   from the ledger, at {', '.join(reused)}")
    return Excerpt(f"Receipt {gated.event.id}", lines)


def short_id(artifact: str) -> str:
    return artifact.removeprefix("sha256:")[:12]


def _failure(arm: ArmResult) -> Iterator[Block]:
    if failures := arm.failures:
        how = "failed" if arm.state in ("ran", "unbuilt", "mismatched") else "could not be judged"
        yield from _last_words(arm)
        yield Notice("error", f"{arm.name} {how}", arm.hint, details=failures[:20])


def _unjudged(gated: Gated) -> Iterator[Excerpt]:
    """The log of the first arm that left a verdict open."""
    judgements = gated.judged.judgements
    for arm in gated.judged.receipt.arms:
        if arm.role == "control-with":
            is_cause = bool(arm.failures)
        else:
            is_open = arm.patch and judgements[arm.patch].verdict is Verdict.INCONCLUSIVE
            is_odd = arm.faults or any(p.outcome in ("failed", "unclear") for p in arm.probes)
            is_cause = bool(is_open and is_odd)
        if is_cause and arm.log:
            yield from _last_words(arm)
            return


def _last_words(arm: ArmResult) -> Iterator[Excerpt]:
    if arm.log:
        yield Excerpt(f"The end of {log_path(arm.name)}:", arm.log[-_LAST_WORDS:])


def _fields(arm: ArmResult) -> dict[str, Any]:
    names = (
        "name",
        "role",
        "tag",
        "patch",
        "state",
        "artifact",
        "left_out",
        "faults",
        "log",
        "boots",
    )
    checked = ("verified", "unverified", "pin_doubt")
    counts = ("name", "requests", "failures", "completed", "rounds", "boots", "outcome", "reason")
    return {name: getattr(arm, name) for name in (*names, *checked)} | {
        "probes": [
            {name: getattr(probe, name) for name in (*counts, "warning")} for probe in arm.probes
        ]
    }
