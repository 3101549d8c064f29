"""`fork status`, and the table of patches against a tag that `bump` shows too."""

import shlex
from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from typing import Annotated, Any, Literal

import msgspec
import typer

from fork.cli.main import load
from fork.cli.notices.unguarded import with_guards
from fork.cli.options import All, Offline, overlay_context
from fork.cli.wording import HOW, merge_fields, merge_notices
from fork.context import Context
from fork.errors import BadInput
from fork.formats.events import counted
from fork.formats.markdown import PULL_REQUEST_BODY, markdown_within
from fork.formats.report import Block, Cell, Notice, Report, Table, Tone, error_notice
from fork.formats.terminal import escape_line
from fork.history.model import Finding, History, short
from fork.operations.status import status
from fork.patching.rebase.content import Content
from fork.series.bump_plan import Action, BumpPlan, PatchPlan, off_track
from fork.series.conflicts.blame import blame_lines
from fork.series.guards.lookup import guards_of
from fork.series.own_changes.parts import part_lines

_TONES: dict[Action, Tone] = {
    Action.PROPOSE: "good",
    Action.KEEP: "plain",
    Action.REVIEW: "warn",
    Action.CONFLICT: "bad",
}
_HEADINGS = {
    Action.CONFLICT: "In conflict",
    Action.REVIEW: "To review",
    Action.PROPOSE: "Proposed for retirement",
    Action.KEEP: "Kept",
}


Format = Annotated[
    Literal["text", "markdown", "commit"],
    typer.Option("--format", help="Print a pull request's body, or a commit message."),
]


def run(
    tag: Annotated[
        str | None, typer.Argument(metavar="[TAG]", help="An upstream tag. Default: the pin.")
    ] = None,
    form: Format = "text",
    every: All = False,
    offline: Offline = False,
) -> Report:
    if not every:
        return _report(overlay_context(offline), tag, form)
    if form == "commit":
        raise BadInput("a commit message is for one overlay", hint="leave out --all or --format")
    command = shlex.join(["status", *filter(None, [tag])])
    report: Report = load("--all").run_on_all(command, partial(_report, tag=tag), offline)
    if form == "markdown":
        report.document = markdown_within(report, PULL_REQUEST_BODY)
    return report


def _report(context: Context, tag: str | None, form: Format = "text") -> Report:
    plan = status(context, tag)
    guards = guards_of(context, {row.name: row.finding for row in plan.rows})
    report = with_guards(status_report(plan), guards)
    report.blocks += (error_notice(e, "warning") for e in off_track(context.overlay, plan.tag))
    return formatted(audited(report, context, plan), plan, form)


def audited(report: Report, context: Context, plan: BumpPlan) -> Report:
    """With the audit's warnings. A plain bump imports this module, and never loads the audit."""
    carried = [row.name for row in plan.rows if not row.stops_bump]  # the others have their advice
    load("audit warnings").add_audit(report, context, at=plan.commit, only=carried)
    return report


def status_report(plan: BumpPlan) -> Report:
    tag, pin = plan.tag, plan.pin
    subject = f"At the pin, {tag}" if tag == pin else f"{pin} -> {tag}"
    return Report(
        f"{subject}: {tally(plan)}",
        plan_blocks(plan),
        plan_fields(plan),
        _after_status(plan),
    )


def tally(plan: BumpPlan) -> str:
    counts = Counter(row.action for row in plan.rows)
    words = {
        Action.KEEP: "kept",
        Action.PROPOSE: "proposed for retirement",
        Action.REVIEW: "to review",
        Action.CONFLICT: "in conflict",
    }
    parts = [f"{counts[action]} {word}" for action, word in words.items() if counts[action]]
    regressed = [f"{len(plan.regressed)} regressed"] if plan.regressed else []
    whole = counted(row.kind for row in plan.rows)
    return ", ".join([whole, *parts, *regressed])


def plan_blocks(plan: BumpPlan, stop: Literal["error", "warning"] = "warning") -> list[Block]:
    rows: list[tuple[str | Cell, ...]] = [
        (
            row.name,
            _history(row.finding),
            row.content.value if row.content else row.kind,
            Cell(row.action.value, _TONES[row.action]),
            _why(row),
        )
        for row in plan.rows
    ]
    rows += (
        (name, _history(finding), "-", Cell("regressed", "bad"), finding.evidence[0])
        for name, finding in plan.regressed.items()
    )
    table = Table(("patch", "history", "content", "action", "why"), rows)
    notices = [notice for row in plan.rows for notice in _notices(row, plan.tag, stop)]
    notices += (
        Notice(
            "warning",
            f"{name} was retired, but its fix is {finding.history} in {plan.tag}",
            f"on that tag, run `fork restore {name}`, or `fork drop {name} --reason TEXT`",
            details=finding.evidence[1:],
        )
        for name, finding in plan.regressed.items()
    )
    return [table, *notices]


def _history(finding: Finding) -> Cell:
    history = finding.history
    is_quiet = history in (History.ABSENT, History.LOCAL)
    return Cell(history.value, "good" if history.landed else "plain" if is_quiet else "warn")


def _why(row: PatchPlan) -> str:
    said, how = row.finding.evidence[0], row.how
    if row.outcome and row.outcome.waits_for:
        return f"{said}; builds on {row.outcome.waits_for}, which conflicts"
    return said if how in ("left", "unchanged") else f"{said}; {HOW[how]}"


def _notices(row: PatchPlan, tag: str, stop: Literal["error", "warning"]) -> Iterator[Notice]:
    if row.outcome is None:
        yield from [error_notice(row.fault, "warning")] if row.fault else ()
        yield from (Notice("note", f"{row.name}: {notice}") for notice in row.finding.notices)
        return
    name, file, outcome = row.name, row.outcome.patch.file, row.outcome
    propose = f"`fork bump {shlex.quote(tag)} --propose {shlex.quote(name)}`"
    own = part_lines(row.own.parts)
    if row.stops_bump and row.finding.history.landed:
        lost = ["that gives up these changes, which are not upstream's:", *own] if own else []
        message = f"nothing is left of it to carry on {tag}"
        yield Notice(stop, message, f"run {propose}", file, details=lost)
    elif row.stops_bump and row.finding.is_ancestor and (via := row.finding.via):
        # If the two do not land together, as when a third commit came between, the later must do.
        commits = " ".join(
            map(short, [*(() if via in row.finding.commits else row.finding.commits), via])
        )
        message = f"nothing is left of it to carry on {tag}, but {row.finding.evidence[0]}"
        hint = (
            f"if {short(via)} repairs the fix, run `fork map {shlex.quote(name)} {commits}` "
            "and bump again; else `fork drop` it"
        )
        yield Notice(stop, message, hint, file)
    elif row.stops_bump:
        commits = " ".join(row.suggested) or "COMMIT"
        yield Notice(
            stop,
            f"its change is already in {tag}, but its history is {row.finding.history}",
            f"if upstream took it, `fork map {shlex.quote(name)} {commits}`; else `fork drop` it",
            file,
            details=[f"{commit} makes the same change" for commit in row.suggested],
        )
    elif own and row.action is Action.PROPOSE:
        message = "--propose gives up these changes in it, which are not upstream's"
        hint = (
            f"to carry them instead, run `fork bump {shlex.quote(tag)} --keep {shlex.quote(name)}`"
        )
        yield Notice("warning", message, hint, file, details=own)
    elif own and row.action is Action.REVIEW:
        message = f"its fix has landed in {tag}, but these changes in it are not upstream's"
        hint = (
            f"what is left is carried: after the bump, `fork map {shlex.quote(name)} none` makes "
            f"it your own patch; to give it up and let the gate decide, run {propose}"
        )
        yield Notice("warning", message, hint, file, details=own)
    elif row.action is Action.REVIEW:
        doubt = "part of the patch is missing there"
        if outcome.fit.content is Content.AMBIGUOUS:
            doubt = "the patch both applies and reverts"
        elif row.is_mapped_by_content and not outcome.fit.missing:
            doubt = "that commit was found only by content, and the tag's lines are not the patch's"
        hint = f"what is left is carried; to let the gate decide instead, run {propose}"
        yield Notice("warning", f"its fix is in {tag}, but {doubt}", hint, file)
    if outcome.how == "conflict":
        details = [*outcome.conflict_notes, *blame_lines("caused by", row.caused_by)]
        details += row.advice
        message, offer = f"conflicts with {tag}", None
        if row.finding.history.landed:
            message, offer = f"{message}, where its fix has landed", f"resolve it, or run {propose}"
        yield Notice("warning", message, offer, file, details=details)
    yield from merge_notices(outcome)
    yield from (Notice("note", notice, file=file) for notice in row.finding.notices)


def _after_status(plan: BumpPlan) -> str | None:
    rows, bump = plan.rows, f"`fork bump {shlex.quote(plan.tag)}`"
    proposed = [row.name for row in rows if row.action is Action.PROPOSE]
    if any(row.stops_bump for row in rows):
        return f"settle the patches named above; until then {bump} stops"
    if plan.tag != plan.pin or proposed != plan.retiring:
        conflicts = any(row.how == "conflict" for row in rows)
        return bump + (", which opens each conflict for you to resolve" if conflicts else "")
    if any(row.how not in ("unchanged", "left") for row in rows):
        return "`fork refresh`"
    settled = "`fork gate`, then `fork retire`" if proposed else "`fork releases` lists newer tags"
    return restore_first(plan) or settled


def restore_first(plan: BumpPlan) -> str | None:
    names = (f"`fork restore {shlex.quote(name)}`" for name in plan.regressed)
    return f"{' and '.join(names)}, then `fork gate`" if plan.regressed else None


def plan_fields(plan: BumpPlan) -> dict[str, Any]:
    return {
        "pin": plan.pin,
        "tag": plan.tag,
        "commit": plan.commit,
        "patches": [
            {
                "name": row.name,
                "kind": row.kind,
                **_finding_fields(row.finding),
                "content": row.content and row.content.value,
                "action": row.action.value,
                "result": row.how,
                "conflicts": list(row.outcome.conflicts) if row.outcome else [],
                "merges": merge_fields(row.outcome) if row.outcome else [],
                "caused_by": [blamed._asdict() for blamed in row.caused_by],
                "suggested": list(row.suggested),
                "own_changes": msgspec.to_builtins(row.own.parts),
            }
            for row in plan.rows
        ],
        "regressed": [
            {"name": name, **_finding_fields(finding)} for name, finding in plan.regressed.items()
        ],
    }


def _finding_fields(finding: Finding) -> dict[str, Any]:
    return {
        "history": finding.history.value,
        "is_ancestor": finding.is_ancestor,
        "commit": finding.commit,
        "via": finding.via,
        "first_tag": finding.first_tag,
        "evidence": "\n".join(finding.evidence),
        "notices": list(finding.notices),
    }


def formatted(report: Report, plan: BumpPlan, form: Format) -> Report:
    """The report, with the document that --format asks for."""
    if form == "markdown":
        report.document = markdown_within(report, PULL_REQUEST_BODY)
    elif form == "commit":
        retired = report.data.get("retire", {}).get("retired", ())
        report.document = _commit_message(plan, retired)
    return report


def _commit_message(plan: BumpPlan, retired: Collection[str]) -> str:
    """It quotes no upstream subject: "Fixes #12" or "[skip ci]" would act on our repository."""
    tag, pin = plan.tag, plan.pin
    subject = f"Review the series on {tag}" if tag == pin else f"Bump upstream from {pin} to {tag}"
    groups: dict[str, list[str]] = {heading: [] for heading in ("Retired", *_HEADINGS.values())}
    for row in plan.rows:
        heading = "Retired" if row.name in retired else _HEADINGS[row.action]
        groups[heading].append(_line(row.name, row.finding))
    groups["Retired, but regressed"] = [_line(*pair) for pair in plan.regressed.items()]
    lines = [subject, "", f"Upstream's {tag} is {plan.commit}."]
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
