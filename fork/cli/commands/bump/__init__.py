"""The arguments and the report of `fork bump`."""

from typing import Annotated

import typer

from fork.cli.commands.status import (
    Format,
    audited,
    formatted,
    plan_blocks,
    plan_fields,
    restore_first,
    status_report,
    tally,
)
from fork.cli.main import load
from fork.cli.options import Offline, overlay_context
from fork.cli.resuming import Continue, required, resumable
from fork.cli.wording import unportable_notices
from fork.errors import Conflict, Exit
from fork.formats.report import Notice, Report, error_notice, error_report
from fork.operations.bump import Bump, BumpOptions, bump
from fork.operations.status import status
from fork.series.bump_plan import Action, PatchPlan


@resumable("bump")
def run(
    tag: Annotated[
        str | None, typer.Argument(metavar="TAG", help="The upstream tag to move to.")
    ] = None,
    gate: Annotated[bool, typer.Option("--gate", help="Go on to `gate` and `retire`.")] = False,
    propose: Annotated[
        list[str] | None,
        typer.Option(metavar="PATCH", help="Settle a review: let the gate decide. Repeatable."),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="PATCH", help="Settle a review: carry what is left. Repeatable."),
    ] = None,
    form: Format = "text",
    resume: Continue = False,
    offline: Offline = False,
) -> Report:
    context = overlay_context(offline)
    tag = required(tag, "TAG", "bump", resuming=resume)
    options = BumpOptions(tag, propose or (), keep or (), gate)
    try:
        result = bump(context, options, resume=resume)
    except Conflict as stop:
        if form == "text" or not tag:
            raise
        # The error names one patch and a local folder. The document's readers need every patch.
        plan, report = status(context, tag), error_report(stop)
        whole = status_report(plan)
        whole.title = f"Not bumped: {whole.title}"
        report.document = formatted(audited(whole, context, plan), plan, form).document
        return report
    report = bump_report(result)
    if result.options.gate and not result.is_stopped:
        report = load("bump --gate").run(context, report)
        if result.needs_sync:
            report.next = ", then ".join(filter(None, (_sync_step(result), report.next)))
    if form != "text":
        audited(report, context, result.plan)
    elif not result.is_stopped and any(map(_is_a_backport, result.plan.rows)):
        # An audit reads all of main, which a bump has no time for.
        note = "`fork audit` tells whether upstream has since reverted or repaired a carried fix"
        report.blocks.append(Notice("note", note))
    return formatted(report, result.plan, form)


def bump_report(bump: Bump) -> Report:
    plan = bump.plan
    data = plan_fields(plan) | {"bumped": not bump.is_stopped, "changed": list(bump.changed)}
    blocks = [*plan_blocks(plan, "error"), *unportable_notices(bump.unportable)]
    blocks += (error_notice(warning, "warning") for warning in bump.warnings)
    data["warnings"] = [
        {"message": each.message, "hint": each.hint, "file": each.file, "line": each.line}
        for each in bump.warnings
    ]
    if bump.is_stopped:
        stop = next(
            notice for notice in blocks if isinstance(notice, Notice) and notice.level == "error"
        )
        data["error"] = {"message": stop.message, "hint": stop.hint}
        title = f"Not bumped to {plan.tag}; nothing was changed"
        again = "`fork bump --continue`, which takes --propose too" if bump.resumed else None
        return Report(title, blocks, data, again, Exit.NO)
    done = "Already at" if plan.tag == plan.pin else f"Bumped {plan.pin} ->"
    if any(row.action is Action.PROPOSE for row in plan.rows):
        after = "`fork gate` to test the candidate, then `fork retire`"
    else:
        after = "`fork gate` to test the candidate, then commit the change"
    title = f"{done} {plan.tag}: {tally(plan)}"
    after = restore_first(plan) or after
    return Report(
        title, blocks, data, f"{_sync_step(bump)}, then {after}" if bump.needs_sync else after
    )


def _is_a_backport(row: PatchPlan) -> bool:
    return row.kind == "patch" and row.action is Action.KEEP and bool(row.finding.commits)


def _sync_step(bump: Bump) -> str:
    return f"`fork sync` to merge {bump.plan.tag}"
