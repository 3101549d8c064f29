"""`fork map`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fork.cli.app import Offline, PatchName, command

if TYPE_CHECKING:
    from fork.formats.report import Report


@command("map", "Edit patches")
def map_(
    patch: PatchName,
    refs: Annotated[
        list[str],
        typer.Argument(
            metavar="REF...",
            help="Commit ids, pr:123 or their URLs; `none` for a patch of your own; "
            "watch=REF for a change that is only related.",
        ),
    ],
    offline: Offline = False,
) -> "Report":
    """Set the upstream commits that a patch stands for."""
    from fork.operations.map import map_patch
    from fork.overlay.overlay import find_root
    from fork.report.map import map_report

    return map_report(map_patch(find_root(Path.cwd()), patch, refs, offline=offline))
