"""`fork bump`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fork.cli import resuming
from fork.cli.app import Abort, Continue, Offline, command
from fork.cli.formats import Format, at_conflict, formatted
from fork.errors import Conflict, ForkError

if TYPE_CHECKING:
    from fork.formats.report import Report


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
    from fork.report.standing import bump_report, sync_step

    root = find_root(Path.cwd())
    if abort:
        return resuming.abort(root, "bump", also_continue=resume)
    tag = resuming.required(tag, "TAG", "bump", resuming=resume)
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
    from fork.formats.report import error_report
    from fork.operations.gate import GateOptions, gate
    from fork.operations.retire import retire
    from fork.report.chain import chained
    from fork.report.gate import gate_report
    from fork.report.retire import retire_report

    later = {}
    try:
        gated = gate(root, GateOptions(offline=offline))
        later["gate"] = gate_report(gated)
        if gated.judged.receipt.candidate_passed and gated.judged.receipt.binding.proposed:
            later["retire"] = retire_report(retire(root, offline=offline))
    except ForkError as error:
        later["retire" if later else "gate"] = error_report(error)
    return chained(bumped, later)
