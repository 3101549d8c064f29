"""The arguments and the report of `fork build`."""

from typing import Annotated

import typer

from fork.cli.options import ControlDockerfile, Jobs, Offline, overlay_context
from fork.cli.wording import pin_doubt_notice
from fork.formats.report import Block, Report, Table, count, error_notice
from fork.gate.config.foreseen import exposed_arguments
from fork.ledger.receipts import CANDIDATE, Build, detail_of
from fork.operations.build import build


def run(
    push: Annotated[bool, typer.Option("--push", help="Push them to `image.name`.")] = False,
    jobs: Jobs = 1,
    control_dockerfile: ControlDockerfile = None,
    offline: Offline = False,
) -> Report:
    context = overlay_context(offline)
    event = build(context, push=push, jobs=jobs, control_dockerfile=control_dockerfile)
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
    blocks += (error_notice(each, "warning") for each in exposed_arguments(context.overlay))
    elsewhere = "commit the ledger, then `fork gate --prebuilt`, or `--inside` a box of the image"
    return Report(
        f"Built{' and pushed' if is_pushed else ''} {count(len(images), 'image')} for {event.tag}",
        blocks,
        {"tag": event.tag, "artifact": event.artifact, "event": event.id, "arms": listed}
        | {"pin_doubt": doubt},
        next=elsewhere if is_pushed else "`fork gate --prebuilt`",
    )
