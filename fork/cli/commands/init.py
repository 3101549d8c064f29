"""The arguments and the report of `fork init`."""

from typing import Annotated, Any

import typer

from fork.cli.options import Offline, folder_context
from fork.formats.report import Report, Table
from fork.operations.init import Start, init


def run(
    url: Annotated[
        str, typer.Argument(metavar="URL", help="The upstream: a URL or a local clone.")
    ],
    tag: Annotated[str, typer.Argument(metavar="TAG", help="The release tag to pin.")],
    offline: Offline = False,
) -> Report:
    return init_report(init(folder_context(offline), url, tag))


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
