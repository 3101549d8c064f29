"""`--format` for `status` and `bump`: a pull request's body, or a commit message."""

from collections.abc import Collection
from typing import Literal

from fork.formats.markdown import PULL_REQUEST_BODY, markdown_within
from fork.formats.report import Report
from fork.formats.terminal import escape_line
from fork.history.model import Finding, short
from fork.series.bump_plan import Action, BumpPlan

_HEADINGS = {
    Action.CONFLICT: "In conflict",
    Action.REVIEW: "To review",
    Action.PROPOSE: "Proposed for retirement",
    Action.KEEP: "Kept",
}


def document(form: Literal["markdown", "commit"], report: Report, standing: BumpPlan) -> str:
    if form == "markdown":
        return markdown_within(report, PULL_REQUEST_BODY)
    return _commit_message(standing, report.data.get("retire", {}).get("retired", ()))


def _commit_message(standing: BumpPlan, retired: Collection[str]) -> str:
    """It quotes no upstream subject: "Fixes #12" or "[skip ci]" would act on our repository."""
    tag, pin = standing.tag, standing.pin
    subject = f"Review the series on {tag}" if tag == pin else f"Bump upstream from {pin} to {tag}"
    groups: dict[str, list[str]] = {heading: [] for heading in ("Retired", *_HEADINGS.values())}
    for row in standing.rows:
        heading = "Retired" if row.name in retired else _HEADINGS[row.action]
        groups[heading].append(_line(row.name, row.finding))
    groups["Retired, but regressed"] = [_line(*pair) for pair in standing.regressed.items()]
    lines = [subject, "", f"Upstream's {tag} is {standing.commit}."]
    for heading, members in groups.items():
        lines += ["", f"{heading}:", *members] if members else []
    return "".join(f"{escape_line(line)}\n" for line in lines)


def _line(name: str, finding: Finding) -> str:
    facts = [
        f"{short(finding.commit)} " if finding.commit else "",
        finding.history.value,
        f" via {short(finding.via)}" if finding.via else "",
        f", first in {finding.first_tag}" if finding.first_tag else "",
    ]
    return f"- {name}: {''.join(facts)}"
