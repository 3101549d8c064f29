"""`fork ledger`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fork.cli.app import command
from fork.errors import BadInput

if TYPE_CHECKING:
    from fork.formats.report import Report

Which = Annotated[
    str | None,
    typer.Argument(
        metavar="[PATCH]", help="A patch's name or prefix, or its pull request or commit."
    ),
]
LedgerFormat = Annotated[
    Literal["text", "markdown", "html", "in-toto"],
    typer.Option("--format", help="Print a document; in-toto is the newest receipt."),
]
ReceiptId = Annotated[
    str | None, typer.Option(metavar="ID", help="With --format in-toto: an earlier receipt.")
]
Update = Annotated[bool, typer.Option("--update", help="Rewrite the marked section of FORK.md.")]


@command("ledger", "Look")
def ledger(
    patch: Which = None,
    form: LedgerFormat = "text",
    receipt: ReceiptId = None,
    update: Update = False,
) -> "Report":
    """Show what was carried, when and why."""
    from fork.formats.fork_md import section_lines
    from fork.operations.ledger import read_ledger
    from fork.overlay.overlay import find_root
    from fork.report.ledger import attestation_report, headed, ledger_report, update_report
    from fork.series.publish import update_page

    if patch is not None and (update or form == "in-toto"):
        option = "--update" if update else "--format in-toto"
        raise BadInput(f"{option} is for the whole overlay", hint=f"leave out '{patch}'")
    if update and form not in ("text", "markdown"):
        raise BadInput("--update writes only FORK.md", hint="leave out --format")
    if receipt is not None and form != "in-toto":
        raise BadInput("--receipt chooses what to attest", hint="add --format in-toto")
    root = find_root(Path.cwd())
    if update:
        return headed(update_report(update_page(root, section_lines)), read_ledger(root, None).news)
    if form == "in-toto":
        from fork.formats.in_toto import statement

        return headed(attestation_report(statement(root, receipt)), read_ledger(root, None).news)
    return ledger_report(read_ledger(root, patch), form)
