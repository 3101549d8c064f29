"""The arguments and the report of `fork promote`."""

from typing import Annotated

import typer

from fork.cli.options import Offline, overlay_context
from fork.cli.wording import passed_over_notices
from fork.formats.report import Report, Table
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
    event, passed_over = promote(context, targets, replace=replace, own_version=own_version)
    promotion = detail_of(event, Promotion)
    table = Table(("image", "digest"), [[each.name, each.digest] for each in promotion.targets])
    return Report(
        f"Promoted the image that passed at {event.tag}, and read it back from the registry",
        [table, *passed_over_notices(passed_over)],
        {
            "tag": event.tag,
            "artifact": event.artifact,
            "receipt": promotion.receipt,
            "event": event.id,
            "targets": [{"name": each.name, "digest": each.digest} for each in promotion.targets],
        },
        next="commit the ledger",
    )
