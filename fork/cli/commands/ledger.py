"""`fork ledger`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fork.cli.app import command

if TYPE_CHECKING:
    from fork.report.model import Report

Which = Annotated[
    str | None,
    typer.Argument(
        metavar="[PATCH]", help="A patch's name or prefix, or its pull request or commit."
    ),
]


@command("ledger", "Look")
def ledger(patch: Which = None) -> "Report":
    """Show what was carried, when and why."""
    from fork.operations.ledger import read_ledger
    from fork.overlay.overlay import find_root
    from fork.report.ledger import ledger_report

    return ledger_report(read_ledger(find_root(Path.cwd()), patch))
