"""The arguments and the report of `fork add`."""

from collections.abc import Iterator
from typing import Annotated

import msgspec
import typer

from fork.cli.notices.audit import add_audit, by_patch, settling
from fork.cli.notices.guard_advice import guard_advice, starting_probe
from fork.cli.options import Offline, overlay_context
from fork.cli.resuming import Continue, required, resumable
from fork.cli.wording import HOW, merge_fields, merge_notices, unportable_notices
from fork.errors import BadInput, Exit
from fork.formats.report import Block, Notice, Report, Table, count, error_notice
from fork.operations.add import Added, AddOptions, add_all
from fork.overlay.security_ids import parse_ids
from fork.series.own_changes.parts import part_lines
from fork.series.own_changes.rule import adaptation_in


@resumable("add")
def run(
    ref: Annotated[
        str | None,
        typer.Argument(
            metavar="REF", help="A commit id, pr:123, a URL of either, or a CVE or GHSA id."
        ),
    ] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why we carry it.")] = None,
    path: Annotated[
        list[str] | None,
        typer.Option(
            "--path", metavar="PATH", help="Keep only this folder, file or glob. Repeatable."
        ),
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="Leave out this folder, file or glob. Repeatable."),
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="FILE", help="The patch's file name.")] = None,
    with_followups: Annotated[
        bool,
        typer.Option("--with-followups", help="Also add the commits that repair or complete it."),
    ] = False,
    update: Annotated[
        str | None,
        typer.Option(metavar="PATCH", help="Make this patch again, from its own ref or REF."),
    ] = None,
    discard_edits: Annotated[
        bool, typer.Option("--discard-edits", help="With --update: give up your own changes to it.")
    ] = False,
    fixes: Annotated[
        list[str] | None,
        typer.Option(metavar="ID", help="A CVE or GHSA id that it fixes. Repeatable."),
    ] = None,
    resume: Continue = False,
    offline: Offline = False,
) -> Report:
    context = overlay_context(offline)
    ref = required(ref, "REF", "add", resuming=resume or update is not None)
    if update is not None and name is not None:
        raise BadInput("a patch that is cut again keeps its name", hint="leave out --name")
    ids = [each for text in fixes or () for each in parse_ids(text)]
    options = AddOptions(ref, reason, path or (), name, exclude or (), ids, update, with_followups)
    options = msgspec.structs.replace(options, discard_edits=discard_edits)
    done = add_all(context, options, resume=resume)
    report = _joined([add_report(added) for added in done.added], ref)
    audit = add_audit(report, context, only=done.patches, security=False)
    if found := next(iter(by_patch(audit).values()), None):
        report.next = settling(found, context.overlay)
    if with_followups and audit.doubts:
        report.exit = Exit.UNDETERMINED
    return report


def _joined(reports: list[Report], ref: str) -> Report:
    """One report for several added patches: the first one's fields, and all under `added`."""
    if not reports:
        return Report(f"Nothing to add: the fork has {ref} already", data={"added": []})
    first, *others = reports
    blocks = [*first.blocks, *(block for each in others for block in (each.title, *each.blocks))]
    data = first.data | {"added": [each.data for each in reports]}
    return Report(first.title, blocks, data, first.next)


def add_report(added: Added) -> Report:
    name, finding, how = str(added.event.patch), added.finding, added.carried.outcomes[0].how
    row = (name, finding.history.value, how, f"{finding.evidence[0]}; {HOW[how]}")
    blocks: list[Block] = [Table(("patch", "history", "result", "why"), [row])]
    blocks += _left_out_notices(added)
    blocks += merge_notices(added.carried.outcomes[0])
    if adaptation := adaptation_in(added.event):
        message = "these changes adapt the fix to the pin, and will retire with it"
        blocks.append(Notice("note", message, details=part_lines(adaptation)))
    if fixes := added.event.patches[0].fixes:
        blocks.append(Notice("note", f"it fixes {', '.join(fixes)}"))
    if added.old_text:
        blocks.append(Notice("note", f"its old text, with any edits by hand, is {added.old_text}"))
    if added.change.is_open:
        blocks.append(Notice("note", "the pull request is open; forkgate follows it to its merge"))
    if added.change.may_have_more:
        message = "the pull request was merged by fast-forward, so only its last commit was taken"
        hint = f"if it has more, `fork drop {name} --reason TEXT`, and add each commit by its id"
        blocks.append(Notice("warning", message, hint))
    blocks += (Notice("note", notice) for notice in finding.notices)
    if added.prerequisites:
        blocks.append(
            Notice(
                "warning",
                f"it uses names that its files lack at {added.event.tag}",
                "if it needs them, drop this patch, `fork add` those commits, then restore it",
                details=[
                    f"{', '.join(used)}: from {by}" for by, used in added.prerequisites.items()
                ],
            )
        )
    blocks += unportable_notices(added.carried.unportable)
    blocks += (error_notice(warning, "warning") for warning in added.warnings)
    advice, after = guard_advice(added)
    blocks += advice
    data = {
        "patch": name,
        "tag": added.event.tag,
        "commits": [commit.oid for commit in added.change.commits],
        "history": finding.history.value,
        "first_tag": finding.first_tag,
        "result": how,
        "left_out": added.left_out,
        "set_aside": list(added.set_aside),
        "merges": merge_fields(added.carried.outcomes[0]),
        "adaptation": msgspec.to_builtins(adaptation),
        "needs": [by.commit for by in added.prerequisites],
        "tests": added.guards.tests if added.guards.runs_tests else [],
        "probe": "\n".join(starting_probe(added)),
        "fixes": fixes,
        "old_text": added.old_text,
        "event": added.event.id,
    }
    done = "Cut again for" if added.options.update else "Added to"
    return Report(f"{done} {added.event.tag}: {added.change.title}", blocks, data, after)


def _left_out_notices(added: Added) -> Iterator[Notice]:
    if unwanted := [path for path in added.left_out if path not in added.set_aside]:
        yield Notice("note", f"left out {count(len(unwanted), 'file')}", details=unwanted[:10])
    if added.set_aside:
        yield Notice(
            "note",
            f"set aside {count(len(added.set_aside), 'file')} in conflict with {added.event.tag}",
            "to resolve such a file instead, name it and the rest of the fix with --path",
            details=[f"{path} ({role})" for path, role in added.set_aside.items()],
        )
