"""`--format`, as `status` and `bump` share it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fork.errors import Conflict

if TYPE_CHECKING:
    from fork.formats.report import Report
    from fork.series.bump_plan import BumpPlan

Format = Annotated[
    Literal["text", "markdown", "commit"],
    typer.Option("--format", help="Print a pull request's body, or a commit message."),
]


def formatted(report: "Report", standing: "BumpPlan", form: Format) -> "Report":
    if form != "text":
        from fork.report.bump_documents import document

        report.document = document(form, report, standing)
    return report


def at_conflict(stop: Conflict, root: Path, tag: str, form: Format, *, offline: bool) -> "Report":
    """The error names one patch and a local folder. The document's readers need every patch."""
    from fork.formats.report import error_report
    from fork.operations.status import status
    from fork.report.standing import status_report

    standing = status(root, tag, offline=offline)
    whole = status_report(standing)
    whole.title = f"Not bumped: {whole.title}"
    report = error_report(stop)
    report.document = formatted(whole, standing, form).document
    return report
