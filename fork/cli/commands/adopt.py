"""`fork adopt`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fork.cli.app import Offline, command

if TYPE_CHECKING:
    from fork.formats.report import Report


@command("adopt", "Start")
def adopt(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR", help="Patches for quilt, Debian, Buildroot, Yocto or Electron."
        ),
    ],
    upstream: Annotated[str, typer.Option(metavar="URL", help="A URL or a local clone.")],
    tag: Annotated[str, typer.Option("--tag", metavar="TAG", help="The tag that they apply to.")],
    copy: Annotated[
        bool, typer.Option("--copy", help="Copy to patches/ even if DIR is inside this folder.")
    ] = False,
    offline: Offline = False,
) -> "Report":
    """Start an overlay in this folder from a patch folder, and work out upstream.map."""
    from fork.operations.adopt import adopt
    from fork.report.adopt import adopt_report

    return adopt_report(adopt(Path.cwd(), folder, upstream, tag, copy=copy, offline=offline))
