"""`fork add`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fork.cli import resuming
from fork.cli.app import Abort, Continue, Offline, command

if TYPE_CHECKING:
    from fork.formats.report import Report


@command("add", "Edit patches")
def add(
    ref: Annotated[
        str | None, typer.Argument(metavar="REF", help="A commit id, pr:123, or a URL of either.")
    ] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why we carry it.")] = None,
    path: Annotated[
        list[str] | None,
        typer.Option(
            "--path", metavar="PATH", help="Keep only this folder, file or glob. Repeatable."
        ),
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="FILE", help="The patch's file name.")] = None,
    resume: Continue = False,
    abort: Abort = False,
    offline: Offline = False,
) -> "Report":
    """Backport an upstream commit or pull request onto the pin, as a new patch."""
    from fork.operations.add import AddOptions, add
    from fork.overlay.overlay import find_root
    from fork.report.add import add_report

    root = find_root(Path.cwd())
    if abort:
        return resuming.abort(root, "add", also_continue=resume)
    request = AddOptions(
        resuming.required(ref, "REF", "add", resuming=resume), reason, path or (), name
    )
    return add_report(add(root, request, resume=resume, offline=offline))
