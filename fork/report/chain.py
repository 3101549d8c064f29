"""Several commands run as one, such as `bump --gate`."""

from fork.errors import Exit
from fork.formats.report import Report


def chained(first: Report, later: dict[str, Report]) -> Report:
    """The first report's fields stay on top; each later one's go under its command's name."""
    whole = Report(first.title, list(first.blocks), dict(first.data), exit=first.exit)
    for name, report in later.items():
        whole.blocks += [report.title, *report.blocks] if report.title else report.blocks
        whole.data[name] = report.data
        if "error" in report.data:
            whole.data.setdefault("error", report.data["error"])
        # The step that went wrong knows best what to do next.
        if whole.exit is Exit.OK:
            whole.next = report.next
        whole.exit = Exit.NO if Exit.NO in (whole.exit, report.exit) else whole.exit or report.exit
    return whole
