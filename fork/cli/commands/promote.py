"""The arguments and the report of `fork promote`."""

from typing import Annotated

import typer

from fork.cli.options import Offline, overlay_context
from fork.formats.report import Report, Table
from fork.ledger.events import Event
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
    offline: Offline = False,
) -> Report:
    targets = [*to, *(more or ())]
    return promote_report(promote(overlay_context(offline), targets, replace=replace))


def promote_report(event: Event) -> Report:
    promotion = detail_of(event, Promotion)
    return Report(
        f"Promoted the image that passed at {event.tag}, and read it back from the registry",
        [Table(("image", "digest"), [[each.name, each.digest] for each in promotion.targets])],
        {
            "tag": event.tag,
            "artifact": event.artifact,
            "receipt": promotion.receipt,
            "event": event.id,
            "targets": [{"name": each.name, "digest": each.digest} for each in promotion.targets],
        },
        next="commit the ledger",
    )
