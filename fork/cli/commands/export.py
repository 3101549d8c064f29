"""The arguments and the report of `fork export`."""

from pathlib import Path
from typing import Annotated

import typer

from fork.cli.options import Offline, overlay_context
from fork.formats.report import Block, Cell, Notice, Report, Table, Tone, count, error_notice
from fork.operations.export.from_branch import export_branch
from fork.operations.export.from_checkout import export
from fork.series.branch.clone import listed

_TONES: dict[str, Tone] = {"changed": "good", "added": "good", "dropped": "warn"}


def run(
    folder: Annotated[
        Path,
        typer.Argument(metavar="DIR", help="What `fork checkout` made; with --branch, any clone."),
    ],
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take this branch's commits.")
    ] = None,
    reason: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Drop patches whose commits are gone, and why."),
    ] = None,
    offline: Offline = False,
) -> Report:
    context = overlay_context(offline)
    if branch is None:
        done = export(context, folder, reason=reason)
    else:
        done = export_branch(context, folder, branch, reason=reason)
    rows = [
        (name, Cell(change, _TONES.get(change, "plain")), why) for name, change, why in done.rows
    ]
    blocks: list[Block] = [Table(("patch", "change", "why"), rows)] if rows else []
    if done.untracked:
        message = f"untracked files in {folder} were not exported"
        hint = "commit any that belong to a patch, and export again"
        blocks.append(Notice("warning", message, hint, details=done.untracked[:10]))
    blocks += (error_notice(warning, "warning") for warning in done.warnings)
    if done.left_out:
        message = "no patch was made of these commits, which change nothing here"
        blocks.append(Notice("note", message, details=listed(done.left_out)))
    if any(row.change == "dropped" for row in done.rows):
        blocks.append(Notice("note", "probes that guard only a dropped patch stop running"))
    outcome = f"{count(len(done.files), 'file')} changed" if done.files else "nothing changed"
    return Report(
        f"Exported {branch or folder}: {outcome}",
        blocks,
        {
            "patches": [row._asdict() for row in done.rows],
            "files": done.files,
            "left_out": [commit.oid for commit in done.left_out],
        },
        next="`fork check`, then commit the overlay" if done.files else None,
    )
