"""The arguments and the report of `fork ledger`."""

from typing import Annotated, Literal

import typer

from fork.cli.main import load
from fork.cli.options import Offline, overlay_context
from fork.errors import BadInput
from fork.formats.events import notices
from fork.formats.ledger import FORMATS
from fork.formats.report import Report
from fork.operations.ledger import read_attested, read_ledger
from fork.series.publish import update_page

Which = Annotated[
    str | None,
    typer.Argument(
        metavar="[PATCH]", help="A patch's name or prefix, or its pull request, commit or CVE id."
    ),
]
FormatName = Annotated[
    Literal[*FORMATS],  # type: ignore[valid-type]
    typer.Option(
        "--format",
        help="Print a document. in-toto is the newest receipt; the last two are for scanners.",
    ),
]
ReceiptId = Annotated[
    str | None, typer.Option(metavar="ID", help="With --format in-toto: an earlier receipt.")
]
Update = Annotated[bool, typer.Option("--update", help="Rewrite the marked section of FORK.md.")]


def run(
    patch: Which = None,
    form: FormatName = "text",
    receipt: ReceiptId = None,
    update: Update = False,
    offline: Offline = False,
) -> Report:
    chosen = FORMATS[form]
    if patch is not None and (update or chosen.ATTESTS or chosen.FOR_SCANNERS):
        option = "--update" if update else f"--format {form}"
        raise BadInput(f"{option} is for the whole overlay", hint=f"leave out '{patch}'")
    if update and form not in ("text", "markdown"):
        raise BadInput("--update writes only FORK.md", hint="leave out --format")
    if receipt is not None and not chosen.ATTESTS:
        raise BadInput("--receipt chooses what to attest", hint="add --format in-toto")
    context = overlay_context(offline)
    if update:
        changed = update_page(context)
        title = "Updated FORK.md" if changed else "FORK.md is current"
        return Report(title, [*notices(read_ledger(context).news)], {"updated": changed})
    view = read_attested(context, receipt) if chosen.ATTESTS else read_ledger(context, patch)
    if chosen.FOR_SCANNERS:  # only these ask upstream
        view = view._replace(vex=load("ledger for scanners").gather(context))
    return chosen.render(view)
