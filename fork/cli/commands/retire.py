"""The arguments and the report of `fork retire`."""

import shlex
from typing import Annotated

import msgspec
import typer

from fork.cli.commands.gate.report import TONES
from fork.cli.notices.production import production_fields, production_notices
from fork.cli.options import Offline, overlay_context
from fork.cli.wording import passed_over_notices
from fork.errors import Exit
from fork.formats.events import counted
from fork.formats.report import Block, Cell, Notice, Report, Table
from fork.gate.decide.retirement import Decision
from fork.gate.decide.verdicts import ALLOWS_RETIREMENT
from fork.history.model import History
from fork.operations.retire import Retirement, retire
from fork.series.own_changes.parts import part_lines


def run(
    patches: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PATCH]...", help="File names or prefixes. Default: all proposed."),
    ] = None,
    offline: Offline = False,
) -> Report:
    return retire_report(retire(overlay_context(offline), patches or ()))


def retire_report(retirement: Retirement) -> Report:
    tag, decisions, retired = retirement.tag, retirement.decisions, retirement.retired
    gate = "traffic" if retirement.has_server else "gate"
    refusals = [_refusal(each, tag, gate) for each in decisions if each.exit is not Exit.OK]
    rows: list[list[str | Cell]] = [
        [
            name,
            Cell(finding.history, "good"),
            Cell(traffic.verdict, TONES[traffic.verdict]),
            traffic.reason,
        ]
        for name, finding, traffic, *_ in decisions
        if name in retired and traffic.verdict
    ]
    data: dict[str, object] = {
        "tag": tag,
        "receipt": retirement.receipt,
        "artifact": retirement.artifact,
        "retired": retired,
        "patches": [
            {
                "name": name,
                "kind": kind,
                "retired": name in retired,
                "history": finding.history.value,
                "verdict": traffic.verdict and traffic.verdict.value,
                "reason": traffic.refusal or traffic.reason,
                "own_changes": msgspec.to_builtins(own.parts),
            }
            for name, finding, traffic, _, own, kind in decisions
        ],
        **production_fields(retirement.events),
    }
    if not decisions:
        return Report(f"No patch is proposed for retirement at {tag}", data=data)
    if refusals:
        data["error"] = {"message": refusals[0].message, "hint": refusals[0].hint}
    blocks: list[Block] = [Table(("retired", "history", gate, "why"), rows), *refusals]
    blocks += (
        Notice(
            "warning",
            f"these changes went with {name}, as --propose asked",
            f"`fork restore {shlex.quote(name)}` brings them back",
            details=part_lines(own.parts),
        )
        for name, *_, own, _ in decisions
        if name in retired and own.parts
    )
    blocks += production_notices(retirement.events, retirement.usual_env)
    blocks += passed_over_notices(retirement.passed_over)
    kinds = (each.kind for each in decisions if each.name in retired)
    title = f"Retired {counted(kinds)} at {tag}" if retired else "Nothing was retired"
    return Report(title, blocks, data, _next(retirement), retirement.exit)


def _refusal(decision: Decision, tag: str, gate: str) -> Notice:
    name, finding, traffic, is_proposed, own, _ = decision
    said = f"{traffic.verdict}: {traffic.reason}" if traffic.verdict else traffic.reason
    if traffic.refusal and traffic.verdict in ALLOWS_RETIREMENT:
        said = traffic.refusal
    details = [f"history  {finding.history}: {finding.evidence[0]}", f"{gate:7}  {said}"]
    if own.hold_it_back:
        details += ["these changes in it are not upstream's:", *part_lines(own.parts)]
    message = f"{name} cannot be retired at {tag}" + (
        "" if is_proposed else ", where it is carried"
    )
    return Notice("error", message, _way_out(decision, tag), details=details)


def _way_out(decision: Decision, tag: str) -> str:
    name, finding, _, is_proposed, own, kind = decision
    if own.hold_it_back:
        bump = f"fork bump {shlex.quote(tag)}"
        return f"`{bump}` carries them on; `{bump} --propose {shlex.quote(name)}` gives them up"
    keep = f"keep the {kind} with `fork restore {name}`" if is_proposed else f"keep the {kind}"
    if finding.history is History.UNKNOWN and kind == "workaround":
        return f"name its upstream commit in `until`, or {keep}"
    if finding.history is History.UNKNOWN:
        return f"name its upstream commit with `fork map {name} REF`, or {keep}"
    if finding.history.landed and is_proposed:
        return f"put that right and run `fork gate`, or {keep}"
    if finding.history.landed:
        return f"`fork status` says why it is kept; `fork bump {tag} --propose {name}` proposes it"
    if finding.history is History.ABSENT and finding.first_tag:
        return f"{keep}, or try `fork status {finding.first_tag}`, the first tag with the fix"
    return f"{keep}, or give it up with `fork drop {name} --reason TEXT`"


def _next(retirement: Retirement) -> str | None:
    if retirement.pending:
        others = f"`fork retire {retirement.pending[0]}`, which is still proposed"
        return others if retirement.exit is Exit.OK else None
    if not retirement.retired:
        return None
    promote = ", then `fork promote --to IMAGE:TAG`" if retirement.has_image else ""
    return f"commit the change{promote}"
