"""The arguments and the report of `fork build`."""

from typing import Annotated

import typer

from fork.cli.options import ControlDockerfile, Jobs, Offline, overlay_context
from fork.cli.wording import pin_doubt_notice
from fork.formats.report import Block, Notice, Report, Table, count, error_notice
from fork.gate.config.early_checks import exposed_arguments
from fork.gate.run.logs import log_path
from fork.ledger.receipts import CANDIDATE, Build, detail_of
from fork.operations.build import build


def run(
    push: Annotated[bool, typer.Option("--push", help="Push them to `image.name`.")] = False,
    no_stamp: Annotated[
        bool, typer.Option("--no-stamp", help="Skip reading every file for `gate --inside`.")
    ] = False,
    jobs: Jobs = 1,
    control_dockerfile: ControlDockerfile = None,
    offline: Offline = False,
) -> Report:
    context = overlay_context(offline)
    event, stamp_faults = build(
        context, push=push, stamp=not no_stamp, jobs=jobs, control_dockerfile=control_dockerfile
    )
    images = detail_of(event, Build).images
    is_pushed = all(image.reference for image in images)
    rows = [
        [i.arm, i.name, i.reference or "not pushed", "yes" if i.stamp else "no"] for i in images
    ]
    listed = [
        {
            "name": each.arm,
            "image": each.name,
            "artifact": each.artifact,
            "reference": each.reference,
            "stamped": bool(each.stamp),
        }
        for each in images
    ]
    blocks: list[Block] = [Table(("arm", "image", "by digest", "stamped"), rows)]
    doubt = next(image.pin_doubt for image in images if image.arm == CANDIDATE)
    blocks += [pin_doubt_notice(event.tag, doubt)] if doubt else []
    blocks += (error_notice(each, "warning") for each in exposed_arguments(context.overlay))
    for arm, fault in stamp_faults.items():
        message = f"{arm} has no stamp, so `gate --inside` will refuse it: {fault}"
        blocks.append(Notice("warning", message, f"see {log_path(arm)}, or give `--no-stamp`"))
    elsewhere = "commit the ledger, then `fork gate --prebuilt`"
    elsewhere += "" if no_stamp else ", or `--inside` a box of each stamped image"
    return Report(
        f"Built{' and pushed' if is_pushed else ''} {count(len(images), 'image')} for {event.tag}",
        blocks,
        {"tag": event.tag, "artifact": event.artifact, "event": event.id, "arms": listed}
        | {"pin_doubt": doubt},
        next=elsewhere if is_pushed else "`fork gate --prebuilt`",
    )
