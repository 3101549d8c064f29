"""`fork status`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fork.cli.app import Offline, command
from fork.cli.formats import Format, formatted

if TYPE_CHECKING:
    from fork.formats.report import Report


@command("status", "Look")
def status(
    tag: Annotated[
        str | None, typer.Argument(metavar="[TAG]", help="An upstream tag. Default: the pin.")
    ] = None,
    form: Format = "text",
    offline: Offline = False,
) -> "Report":
    """Show each patch against a tag, and what a bump would do. Changes nothing."""
    from fork.operations.status import status
    from fork.overlay.overlay import find_root
    from fork.report.standing import status_report

    standing = status(find_root(Path.cwd()), tag, offline=offline)
    return formatted(status_report(standing), standing, form)
