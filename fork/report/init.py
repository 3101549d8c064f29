"""The report of `fork init`."""

from typing import Any

from fork.formats.report import Report, Table
from fork.operations.init import Start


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
