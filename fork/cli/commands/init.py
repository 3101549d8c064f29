"""`fork init`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fork.cli.app import Offline, command

if TYPE_CHECKING:
    from fork.formats.report import Report


@command("init", "Start")
def init(
    url: Annotated[
        str, typer.Argument(metavar="URL", help="The upstream: a URL or a local clone.")
    ],
    tag: Annotated[str, typer.Argument(metavar="TAG", help="The release tag to pin.")],
    offline: Offline = False,
) -> "Report":
    """Start an overlay in this folder, with a Dockerfile, FORK.md and workflows."""
    from fork.operations.init import init
    from fork.report.init import init_report

    return init_report(init(Path.cwd(), url, tag, offline=offline))
