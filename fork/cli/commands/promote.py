"""The arguments and the report of `fork promote`."""

from typing import Annotated

import typer

from fork.cli.options import Offline, overlay_context
from fork.cli.wording import passed_over_notices
from fork.formats.report import Block, Notice, Report, Table
from fork.ledger.receipts import Promotion, detail_of
from fork.operations.promote import promote


def run(
    to: Annotated[list[str], typer.Option(metavar="IMAGE", help="A name and tag to publish as.")],
    more: Annotated[
        list[str] | None, typer.Argument(metavar="[IMAGE]...", help="More names and tags.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite a published tag that holds a version.")
    ] = False,
    own_version: Annotated[
        bool,
        typer.Option("--own-version", help="The tags hold your fork's version, not upstream's."),
    ] = False,
    offline: Offline = False,
) -> Report:
    targets = [*to, *(more or ())]
    context = overlay_context(offline)
    event, passed_over, unjudged = promote(
        context, targets, replace=replace, own_version=own_version
    )
    promotion = detail_of(event, Promotion)
    table = Table(("image", "digest"), [[each.name, each.digest] for each in promotion.targets])
    blocks: list[Block] = [table, *passed_over_notices(passed_over)]
    if unjudged:
        message = "the image carries patches that the gate could not judge"
        details = [f"{name}: {reason}" for name, reason in unjudged.items()]
        blocks.append(Notice("warning", message, "make their tests or probes run", details=details))
    return Report(
        f"Promoted the image that passed at {event.tag}, and read it back from the registry",
        blocks,
        {
            "tag": event.tag,
            "artifact": event.artifact,
            "receipt": promotion.receipt,
            "event": event.id,
            "unjudged": list(unjudged),
            "targets": [{"name": each.name, "digest": each.digest} for each in promotion.targets],
        },
        next="commit the ledger",
    )
