"""`fork build`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fork.cli.app import command
from fork.cli.options import ControlDockerfile, Jobs, Offline
from fork.cli.wording import pin_doubt_notice
from fork.context import Context
from fork.formats.report import Block, Report, Table, count
from fork.ledger.events import Event
from fork.ledger.receipts import CANDIDATE, Build, detail_of
from fork.progress import step

if TYPE_CHECKING:
    from fork.formats.report import Report


@command("build", "Bump")
def build(
    push: Annotated[bool, typer.Option("--push", help="Push them to `image.name`.")] = False,
    jobs: Jobs = 1,
    control_dockerfile: ControlDockerfile = None,
    offline: Offline = False,
) -> "Report":
    """Build the arms' images without running them, for `gate --prebuilt`."""
    from fork.operations.build import build
    from fork.overlay.overlay import find_root

    root = find_root(Path.cwd())
    return build_report(
        build(
            Context(root, offline, step),
            push=push,
            jobs=jobs,
            control_dockerfile=control_dockerfile,
        )
    )


def build_report(event: Event) -> Report:
    images = detail_of(event, Build).images
    is_pushed = all(image.reference for image in images)
    rows = [[image.arm, image.name, image.reference or "not pushed"] for image in images]
    listed = [
        {
            "name": each.arm,
            "image": each.name,
            "artifact": each.artifact,
            "reference": each.reference,
        }
        for each in images
    ]
    blocks: list[Block] = [Table(("arm", "image", "by digest"), rows)]
    doubt = next(image.pin_doubt for image in images if image.arm == CANDIDATE)
    blocks += [pin_doubt_notice(event.tag, doubt)] if doubt else []
    elsewhere = "commit the ledger, then `fork gate --prebuilt` on the gate's machine"
    return Report(
        f"Built{' and pushed' if is_pushed else ''} {count(len(images), 'image')} for {event.tag}",
        blocks,
        {"tag": event.tag, "artifact": event.artifact, "event": event.id, "arms": listed}
        | {"pin_doubt": doubt},
        next=elsewhere if is_pushed else "`fork gate --prebuilt`",
    )
