"""`fork bump`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fork.cli import options
from fork.cli.app import command
from fork.cli.commands.status import (
    Format,
    _blocks,
    _fields,
    _restore_first,
    _tally,
    formatted,
    status_report,
)
from fork.cli.options import Abort, Continue, Offline
from fork.cli.wording import unportable_notices
from fork.context import Context
from fork.errors import Conflict, Exit, ForkError
from fork.formats.report import Notice, Report, error_notice
from fork.progress import step
from fork.series.bump_plan import Action

if TYPE_CHECKING:
    from fork.formats.report import Report
    from fork.operations.bump import Bump


@command("bump", "Bump")
def bump(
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
    abort: Abort = False,
    offline: Offline = False,
) -> "Report":
    """Move the pins, refresh what is carried, and propose retirements."""
    from fork.operations.bump import BumpOptions, bump
    from fork.overlay.overlay import find_root

    root = find_root(Path.cwd())
    if abort:
        return options.abort(root, "bump", also_continue=resume)
    tag = options.required(tag, "TAG", "bump", resuming=resume)
    request = BumpOptions(tag, propose or (), keep or (), gate)
    try:
        result = bump(root, request, resume=resume, offline=offline)
    except Conflict as stop:
        if form == "text" or not tag:
            raise
        return at_conflict(stop, root, tag, form, offline=offline)
    report = bump_report(result)
    if result.request.gate and not result.is_stopped:
        report = _gate_and_retire(root, report, offline)
        if result.needs_sync:
            report.next = ", then ".join(filter(None, (sync_step(result), report.next)))
    return formatted(report, result.standing, form)


def _gate_and_retire(root: Path, bumped: "Report", offline: bool) -> "Report":
    """The bump stands whatever follows, so an error is told below it, not instead of it."""
    from fork.cli.commands.gate.report import gate_report
    from fork.cli.commands.retire import retire_report
    from fork.formats.report import error_report
    from fork.operations.gate import GateOptions, gate
    from fork.operations.retire import retire

    later = {}
    try:
        gated = gate(Context(root, offline, step), GateOptions())
        later["gate"] = gate_report(gated)
        if gated.judged.receipt.candidate_passed and gated.judged.receipt.binding.proposed:
            later["retire"] = retire_report(retire(Context(root, offline, step)))
    except ForkError as error:
        later["retire" if later else "gate"] = error_report(error)
    return chained(bumped, later)


def bump_report(bump: "Bump") -> Report:
    standing = bump.standing
    data = _fields(standing) | {"bumped": not bump.is_stopped, "changed": list(bump.changed)}
    blocks = [*_blocks(standing, "error"), *unportable_notices(bump.unportable)]
    blocks += (error_notice(warning)._replace(level="warning") for warning in bump.warnings)
    data["warnings"] = [
        {"message": each.message, "hint": each.hint, "file": each.file, "line": each.line}
        for each in bump.warnings
    ]
    if bump.is_stopped:
        stop = next(
            notice for notice in blocks if isinstance(notice, Notice) and notice.level == "error"
        )
        data["error"] = {"message": stop.message, "hint": stop.hint}
        title = f"Not bumped to {standing.tag}; nothing was changed"
        again = "`fork bump --continue`, which takes --propose too" if bump.resumed else None
        return Report(title, blocks, data, again, Exit.NO)
    done = "Already at" if standing.tag == standing.pin else f"Bumped {standing.pin} ->"
    if any(row.action is Action.PROPOSE for row in standing.rows):
        after = "`fork gate` to send traffic to the candidate, then `fork retire`"
    else:
        after = "`fork gate` to test the candidate, then commit the change"
    title = f"{done} {standing.tag}: {_tally(standing)}"
    after = _restore_first(standing) or after
    return Report(
        title, blocks, data, f"{sync_step(bump)}, then {after}" if bump.needs_sync else after
    )


def sync_step(bump: "Bump") -> str:
    return f"`fork sync` to merge {bump.standing.tag}"


def at_conflict(stop: Conflict, root: Path, tag: str, form: Format, *, offline: bool) -> "Report":
    """The error names one patch and a local folder. The document's readers need every patch."""
    from fork.formats.report import error_report
    from fork.operations.status import status

    standing = status(root, tag, offline=offline)
    whole = status_report(standing)
    whole.title = f"Not bumped: {whole.title}"
    report = error_report(stop)
    report.document = formatted(whole, standing, form).document
    return report


def chained(first: Report, later: dict[str, Report]) -> Report:
    """The first report's fields stay on top; each later one's go under its command's name."""
    whole = Report(first.title, list(first.blocks), dict(first.data), exit=first.exit)
    for name, report in later.items():
        whole.blocks += [report.title, *report.blocks] if report.title else report.blocks
        whole.data[name] = report.data
        if "error" in report.data:
            whole.data.setdefault("error", report.data["error"])
        # The step that went wrong knows best what to do next.
        if whole.exit is Exit.OK:
            whole.next = report.next
        whole.exit = Exit.NO if Exit.NO in (whole.exit, report.exit) else whole.exit or report.exit
    return whole
