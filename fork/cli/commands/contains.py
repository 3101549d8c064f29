"""`fork contains`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fork.cli.app import Offline, command

if TYPE_CHECKING:
    from fork.formats.report import Report


@command("contains", "Look")
def contains(
    ref: Annotated[
        str, typer.Argument(metavar="REF", help="The fix: a commit id, pr:123, or a URL of either.")
    ],
    tag: Annotated[str, typer.Argument(metavar="TAG", help="A release tag, or any commit.")],
    upstream: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="A URL or a local clone. Default: the overlay's upstream, else this clone.",
        ),
    ] = None,
    offline: Offline = False,
) -> "Report":
    """Is this fix in this release? Sees through cherry-picks and reverts. Needs no overlay."""
    from fork.operations.contains import contains
    from fork.report.contains import contains_report

    return contains_report(contains(Path.cwd(), ref, tag, upstream=upstream, offline=offline))
