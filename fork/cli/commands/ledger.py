"""The arguments and the report of `fork ledger`."""

from dataclasses import replace
from typing import Annotated, Literal

import typer

from fork.cli.main import load
from fork.cli.many_overlays import overview, reports_of_all
from fork.cli.options import All, Offline, overlay_context
from fork.context import Context
from fork.errors import BadInput
from fork.formats import markdown
from fork.formats.events import notices
from fork.formats.ledger import FORMATS, html, text
from fork.formats.report import Report
from fork.operations.ledger import read_attested, read_ledger, update_page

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
    every: All = False,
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
    if every and (patch is not None or update or chosen.ATTESTS or chosen.FOR_SCANNERS):
        hint = "leave out --all, and name the overlay with `fork -C DIR`"
        raise BadInput("--all shows whole ledgers, as text, markdown or html", hint=hint)
    if every:
        return _of_all(form)
    context = overlay_context(offline)
    if update:
        changed = update_page(context)
        title = "Updated FORK.md" if changed else "FORK.md is current"
        return Report(title, [*notices(read_ledger(context).news)], {"updated": changed})
    view = read_attested(context, receipt) if chosen.ATTESTS else read_ledger(context, patch)
    if chosen.FOR_SCANNERS:  # only these ask upstream
        view = view._replace(vex=load("ledger for scanners").gather(context))
    return chosen.render(view)


def _of_all(form: str) -> Report:
    def report_of(context: Context, path: str) -> Report:
        view = read_ledger(context)
        part = html.part_of_page(view, path) if form == "html" else None
        return replace(text.render(view), document=part)

    found = reports_of_all(report_of, offline=True)
    report = overview("ledger", found)
    if form == "html":
        report.document = html.page_of_many(report, found.overlays)
    elif form == "markdown":
        report.document = markdown.render(report)
    return report
