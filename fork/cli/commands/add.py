"""The arguments and the report of `fork add`."""

import json
import re
from typing import Annotated

import msgspec
import typer

from fork.cli.options import Offline, overlay_context
from fork.cli.resuming import Continue, required, resumable
from fork.cli.wording import HOW, unportable_notices
from fork.formats.report import Block, Excerpt, Notice, Report, Table, count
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
    probe = _probe(name)
    blocks.append(Excerpt("A probe to start from, for `gate.probes` in fork.yaml:", probe))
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
        "probe": "\n".join(probe),
        "event": added.event.id,
    }
    after = "make the probe send the request that shows the bug, then `fork gate`"
    return Report(f"Added to {added.event.tag}: {added.change.title}", blocks, data, after)


def _probe(name: str) -> list[str]:
    words = [word for word in re.findall(r"[A-Za-z0-9]+", name) if not word.isdigit()]
    return [
        f"- name: {'-'.join(word for word in words[:4] if word != 'patch') or 'fix'}",
        f"  guards: {json.dumps(name, ensure_ascii=False)}",
        '  # signature: "what the bug prints"',
        "  http:",
        "    path: /the/request/that/fails",
        "    expect: {status: 200}",
    ]
