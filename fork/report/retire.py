"""The report of `fork retire`."""

from fork.errors import Exit
from fork.gate.verdicts import RELEASING
from fork.history.model import History
from fork.operations.retire import Decision, Retirement
from fork.report.gate import TONES
from fork.report.model import Block, Cell, Notice, Report, Table, count


def retire_report(retirement: Retirement) -> Report:
    tag, decisions, retired = retirement.tag, retirement.decisions, retirement.retired
    refusals = [_refusal(each, tag) for each in decisions if each.exit is not Exit.OK]
    rows: list[list[str | Cell]] = [
        [
            name,
            Cell(finding.history, "good"),
            Cell(traffic.verdict, TONES[traffic.verdict]),
            traffic.reason,
        ]
        for name, finding, traffic in decisions
        if name in retired
    ]
    data = {
        "tag": tag,
        "receipt": retirement.receipt,
        "artifact": retirement.artifact,
        "retired": retired,
        "patches": [
            {
                "name": name,
                "retired": name in retired,
                "history": finding.history.value,
                "verdict": traffic.verdict.value,
                "reason": traffic.objection or traffic.reason,
            }
            for name, finding, traffic in decisions
        ],
    }
    if not decisions:
        return Report(f"No patch is proposed for retirement at {tag}", data=data)
    error = (
        {"error": {"message": refusals[0].message, "hint": refusals[0].hint}} if refusals else {}
    )
    blocks: list[Block] = [Table(("retired", "history", "traffic", "why"), rows), *refusals]
    title = f"Retired {count(len(retired), 'patch')} at {tag}" if retired else "Nothing was retired"
    return Report(title, blocks, data | error, _next(retirement), retirement.exit)


def _refusal(decision: Decision, tag: str) -> Notice:
    name, finding, traffic = decision
    said = f"{traffic.verdict}: {traffic.reason}"
    if traffic.objection and traffic.verdict in RELEASING:
        said = traffic.objection
    if finding.history is History.UNKNOWN:
        hint = f"name its upstream commit with `fork map {name} REF`, or `fork restore {name}`"
    elif not finding.history.landed:
        later = f", or try `fork status {finding.first_tag}`" if finding.first_tag else ""
        hint = f"keep the patch with `fork restore {name}`{later}"
    else:
        hint = f"put that right and run `fork gate`, or keep the patch with `fork restore {name}`"
    details = [f"history  {finding.history}: {finding.evidence[0]}", f"traffic  {said}"]
    return Notice("error", f"{name} cannot be retired at {tag}", hint, details=details)


def _next(retirement: Retirement) -> str | None:
    if retirement.pending:
        others = f"`fork retire {retirement.pending[0]}`, which is still proposed"
        return others if retirement.exit is Exit.OK else None
    promote = ", then `fork promote --to IMAGE:TAG`" if retirement.has_image else ""
    return f"commit the change{promote}"
