"""The reports of `fork gate`."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict

from fork.cli.commands.gate.advice import next_step, notices
from fork.cli.commands.gate.baseline import comparison_blocks
from fork.cli.commands.gate.failures import advisory_blocks, failure_blocks, grouped, last_words
from fork.formats.events import labelled
from fork.formats.report import Block, Cell, Excerpt, Notice, Report, Table, Tone, count
from fork.ledger.events import Record
from fork.ledger.receipts import CANDIDATE, ArmResult, ProbeResult, Verdict, in_profile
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


def gate_report(gated: Gated) -> Report:
    receipt, judgements = gated.judged.receipt, gated.judged.judgements
    proposed = [patch.name for patch in receipt.binding.proposed]
    kinds = {entry.name: entry.kind for entry in gated.event.patches}
    rows: list[list[str | Cell]] = [
        [
            labelled(name, kinds[name]),
            "proposed" if name in proposed else "carried",
            Cell(verdict, TONES[verdict]),
            reason,
        ]
        for name, (verdict, reason, _) in judgements.items()
    ]
    blocks: list[Block] = [Table(("patch", "is", "verdict", "why"), rows), _summary(gated)]
    blocks += failure_blocks(receipt.candidate)
    blocks += comparison_blocks(gated)
    if not receipt.candidate.failures:
        blocks += _unjudged(gated)
    blocks += advisory_blocks(receipt.advisories)
    blocks += notices(gated)
    data = {
        "passed": receipt.passed,
        "candidate_passed": receipt.candidate_passed,
        "artifact": gated.event.artifact,
        "reference": receipt.candidate.reference,
        "tag": gated.event.tag,
        "commit": gated.event.commit,
        "runtime": receipt.binding.runtime,
        "receipt": gated.event.id,
        "server": receipt.server,
        "machine": _whole(receipt.machine),
        "boots": sum(arm.boots for arm in receipt.arms),
        "patches": [
            {
                "name": name,
                "kind": kinds[name],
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
        "advisories": [asdict(each) | {"change": each.change} for each in receipt.advisories],
    }
    title = f"Gate at {gated.event.tag}, {receipt.binding.runtime} runtime: {gated.judged.summary}"
    return Report(title, blocks, data, next_step(gated), gated.exit)


def arms_report(ran: ArmsRun) -> Report:
    rows: list[list[str | Cell]] = []
    for arm in ran.arms:
        rows += (
            [
                arm.name,
                in_profile(probe.name, probe.profile) + ", advisory" * probe.advisory,
                _failed(probe),
                probe.reason or ("judged at --join" if probe.cases else "ok"),
            ]
            for probe in arm.probes
        )
        rows += ([arm.name, "", "", fault] for fault in arm.faults)
    blocks: list[Block] = [Table(("arm", "probe", "failed", "result"), rows)]
    for arm in ran.arms:
        blocks += failure_blocks(arm) if arm.role == CANDIDATE or arm.state != "ran" else ()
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
        counting = [probe for probe in candidate.probes if not probe.advisory]
        sent = count(sum(probe.requests for probe in counting), "request")
        failed = sum(probe.failures for probe in counting if probe.outcome != "xfailed")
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


def _unjudged(gated: Gated) -> Iterator[Block]:
    """The first arm that left a verdict open."""
    judgements = gated.judged.judgements
    for arm in gated.judged.receipt.arms:
        if arm.unprepared:
            yield from failure_blocks(arm)
            return
        if arm.role == "control-with":
            is_cause = bool(arm.failures)
        else:
            is_open = arm.patch and judgements[arm.patch].verdict is Verdict.INCONCLUSIVE
            is_odd = arm.faults or any(p.outcome in ("failed", "unclear") for p in arm.probes)
            is_cause = bool(is_open and is_odd)
        if is_cause and arm.log:
            if arm.failures:
                yield Notice("warning", f"{arm.name} left a verdict open", details=grouped(arm))
            yield from last_words(arm)
            return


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
    measured = ("latency", "first_token", "tokens_per_second", "comparison")
    marks = ("warning", "profile", "advisory", "booted")
    return {name: getattr(arm, name) for name in (*names, *checked)} | {
        "probes": [
            {name: _whole(getattr(probe, name)) for name in (*counts, *marks, *measured)}
            for probe in arm.probes
        ]
    }


def _whole(value: Any) -> Any:
    """A record as plain data, with the default values that the ledger leaves out."""
    if isinstance(value, Record):
        return {name: _whole(each) for name, each in asdict(value).items()}
    return [*map(_whole, value)] if isinstance(value, list) else value
