"""`fork releases`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fork.cli.app import Offline, command

if TYPE_CHECKING:
    from fork.formats.report import Report


@command("releases", "Look")
def releases(
    pattern: Annotated[
        str | None,
        typer.Option(
            metavar="GLOB", help="Which tags, such as `v1.*`. Default: those shaped like the pin."
        ),
    ] = None,
    pre: Annotated[bool, typer.Option("--pre", help="List pre-releases too.")] = False,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Judge only the newest N.")
    ] = None,
    offline: Offline = False,
) -> "Report":
    """List upstream's tags newer than the pin, and how many patches each would let go."""
    from fork.operations.releases import releases
    from fork.overlay.overlay import find_root
    from fork.report.releases import releases_report

    root = find_root(Path.cwd())
    return releases_report(releases(root, pattern=pattern, pre=pre, limit=limit, offline=offline))
