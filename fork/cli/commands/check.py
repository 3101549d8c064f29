"""`fork check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fork.cli.app import Offline, command

if TYPE_CHECKING:
    from fork.formats.report import Report

BaseRevision = Annotated[
    str | None,
    typer.Option(
        metavar="REV", help="Also require that nothing left since REV without a ledger event."
    ),
]


@command("check", "Look")
def check(base: BaseRevision = None, offline: Offline = False) -> "Report":
    """List every problem of the overlay at once. For CI."""
    from fork.formats.fork_md import section_lines
    from fork.operations.check import check
    from fork.overlay.overlay import find_root
    from fork.report.check import check_report

    return check_report(check(find_root(Path.cwd()), section_lines, base=base, offline=offline))
