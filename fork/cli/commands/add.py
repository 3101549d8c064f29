"""The arguments and the report of `fork add`."""

from collections.abc import Iterator
from typing import Annotated

import msgspec
import typer

from fork.cli.guard_advice import guard_advice, starting_probe
from fork.cli.options import Offline, overlay_context
from fork.cli.resuming import Continue, required, resumable
from fork.cli.wording import HOW, merge_fields, merge_notices, unportable_notices
from fork.formats.report import Block, Notice, Report, Table, count, error_notice
from fork.operations.add import Added, AddOptions, add
from fork.series.own_changes.parts import part_lines
from fork.series.own_changes.rule import adaptation_in


@resumable("add")
def run(
    ref: Annotated[
        str | None, typer.Argument(metavar="REF", help="A commit id, pr:123, or a URL of either.")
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
    resume: Continue = False,
    offline: Offline = False,
) -> Report:
    context = overlay_context(offline)
    ref = required(ref, "REF", "add", resuming=resume)
    options = AddOptions(ref, reason, path or (), name, exclude or ())
    return add_report(add(context, options, resume=resume))


def add_report(added: Added) -> Report:
    name, finding, how = str(added.event.patch), added.finding, added.carried.outcomes[0].how
    row = (name, finding.history.value, how, f"{finding.evidence[0]}; {HOW[how]}")
    blocks: list[Block] = [Table(("patch", "history", "result", "why"), [row])]
    blocks += _left_out_notices(added)
    blocks += merge_notices(added.carried.outcomes[0])
    if adaptation := adaptation_in(added.event):
        message = "these changes adapt the fix to the pin, and will retire with it"
        blocks.append(Notice("note", message, details=part_lines(adaptation)))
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
        "event": added.event.id,
    }
    return Report(f"Added to {added.event.tag}: {added.change.title}", blocks, data, after)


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
