"""`fork init`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fork.cli.app import command
from fork.cli.options import Offline
from fork.formats.report import Report, Table
from fork.operations.init import Start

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

    return init_report(init(Path.cwd(), url, tag, offline=offline))


def init_report(start: Start) -> Report:
    rows = [(path, "written", purpose) for path, purpose in start.written.items()]
    rows += ((path, "left alone", "it was already there") for path in start.left_alone)
    return Report(
        f"Started an overlay on {start.overlay.config.upstream.tag} ({start.commit[:9]})",
        [Table(("file", "result", "what"), rows)],
        start_fields(start),
        next="`fork add REF --reason TEXT` to backport a fix, or `fork checkout DIR` to write one",
    )


def start_fields(start: Start) -> dict[str, Any]:
    return {
        "tag": start.overlay.config.upstream.tag,
        "commit": start.commit,
        "written": list(start.written),
        "left_alone": start.left_alone,
    }
