"""The arguments and the report of `fork add`."""

from typing import Annotated

import msgspec
import typer

from fork.cli.guard_advice import guard_advice, starting_probe
from fork.cli.options import Offline, overlay_context
from fork.cli.resuming import Continue, required, resumable
from fork.cli.wording import HOW, unportable_notices
from fork.formats.report import Block, Notice, Report, Table, count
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
    name: Annotated[str | None, typer.Option(metavar="FILE", help="The patch's file name.")] = None,
    resume: Continue = False,
    offline: Offline = False,
) -> Report:
    context = overlay_context(offline)
    options = AddOptions(required(ref, "REF", "add", resuming=resume), reason, path or (), name)
    return add_report(add(context, options, resume=resume))


def add_report(added: Added) -> Report:
    name, finding, how = str(added.event.patch), added.finding, added.carried.outcomes[0].how
    row = (name, finding.history.value, how, f"{finding.evidence[0]}; {HOW[how]}")
    blocks: list[Block] = [Table(("patch", "history", "result", "why"), [row])]
    if added.left_out:
        files = count(len(added.left_out), "file")
        blocks.append(Notice("note", f"left out {files}", details=added.left_out[:10]))
    if adaptation := adaptation_in(added.event):
        message = "these changes adapt the fix to the pin, and will retire with it"
        blocks.append(Notice("note", message, details=part_lines(adaptation)))
    if added.change.is_open:
        blocks.append(Notice("note", "the pull request is open; forkgate follows it to its merge"))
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
        "adaptation": msgspec.to_builtins(adaptation),
        "needs": [by.commit for by in added.prerequisites],
        "tests": added.guards.tests if added.guards.runs_tests else [],
        "probe": "\n".join(starting_probe(added)),
        "event": added.event.id,
    }
    return Report(f"Added to {added.event.tag}: {added.change.title}", blocks, data, after)
