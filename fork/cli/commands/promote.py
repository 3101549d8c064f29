"""`fork promote`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fork.cli.app import command
from fork.cli.options import Offline
from fork.context import Context
from fork.formats.report import Report, Table
from fork.ledger.events import Event
from fork.ledger.receipts import Promotion, detail_of
from fork.progress import step

if TYPE_CHECKING:
    from fork.formats.report import Report


@command("promote", "Bump")
def promote(
    to: Annotated[list[str], typer.Option(metavar="IMAGE", help="A name and tag to publish as.")],
    more: Annotated[
        list[str] | None, typer.Argument(metavar="[IMAGE]...", help="More names and tags.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite a published tag that holds a version.")
    ] = False,
    offline: Offline = False,
) -> "Report":
    """Publish the very image that passed the gate."""
    from fork.operations.promote import promote
    from fork.overlay.overlay import find_root

    root, targets = find_root(Path.cwd()), [*to, *(more or ())]
    return promote_report(promote(Context(root, offline, step), targets, replace=replace))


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
