"""`fork restore` and `fork drop`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fork.cli import resuming
from fork.cli.app import Abort, Continue, Offline, command

if TYPE_CHECKING:
    from fork.formats.report import Report


OptionalPatch = Annotated[
    str | None, typer.Argument(metavar="PATCH", help="A patch's file name, or a unique prefix.")
]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the ledger.")]


@command("restore", "Bump")
def restore(
    patch: OptionalPatch = None,
    reason: Reason = None,
    resume: Continue = False,
    abort: Abort = False,
    offline: Offline = False,
) -> "Report":
    """Cancel a proposal, or bring back a retired or dropped patch, merged onto the pin."""
    from fork.operations.restore import restore
    from fork.overlay.overlay import find_root
    from fork.report.departures import restore_report

    root = find_root(Path.cwd())
    if abort:
        return resuming.abort(root, "restore", also_continue=resume)
    patch = resuming.required(patch, "PATCH", "restore", resuming=resume)
    return restore_report(restore(root, patch, reason, resume=resume, offline=offline))


@command("drop", "Bump")
def drop(
    patch: OptionalPatch = None,
    reason: Reason = None,
    resume: Continue = False,
    abort: Abort = False,
    offline: Offline = False,
) -> "Report":
    """Give a patch up without the witnesses, on the record. Needs --reason."""
    from fork.operations.drop import drop
    from fork.overlay.overlay import find_root
    from fork.report.departures import drop_report

    root = find_root(Path.cwd())
    if abort:
        return resuming.abort(root, "drop", also_continue=resume)
    patch = resuming.required(patch, "PATCH", "drop", resuming=resume)
    reason = resuming.required(reason, "--reason", "drop", resuming=resume)
    return drop_report(drop(root, patch, reason, resume=resume, offline=offline))
