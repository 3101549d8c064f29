"""`fork build` and `fork promote`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fork.cli.app import Offline, command
from fork.cli.commands.gate import ControlDockerfile, Jobs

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
    from fork.report.images import build_report

    root = find_root(Path.cwd())
    return build_report(
        build(root, push=push, jobs=jobs, offline=offline, control_dockerfile=control_dockerfile)
    )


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
    from fork.report.images import promote_report

    root, targets = find_root(Path.cwd()), [*to, *(more or ())]
    return promote_report(promote(root, targets, offline=offline, replace=replace))
