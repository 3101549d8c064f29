"""`fork checkout` and `fork export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fork.cli.app import Offline, command

if TYPE_CHECKING:
    from fork.formats.report import Report


@command("checkout", "Edit patches")
def checkout(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A new or empty folder, or an earlier checkout.")
    ],
    offline: Offline = False,
) -> "Report":
    """Lay the series out as git commits on the pin, to edit with git."""
    from fork.operations.checkout import check_out
    from fork.overlay.overlay import find_root, load
    from fork.report.checkout import checkout_report

    return checkout_report(check_out(load(find_root(Path.cwd())), folder, offline=offline), folder)


@command("export", "Edit patches")
def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="What `fork checkout` made.")],
    reason: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Drop patches whose commits are gone, and why."),
    ] = None,
    offline: Annotated[bool, typer.Option("--offline", hidden=True)] = False,  # it always is
) -> "Report":
    """Write a checkout's commits back as the series."""
    from fork.operations.export import export
    from fork.overlay.overlay import editing, find_root
    from fork.report.checkout import export_report

    with editing(find_root(Path.cwd())) as overlay:
        return export_report(export(overlay, folder, reason=reason), folder)
