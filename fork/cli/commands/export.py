"""The arguments and the report of `fork export`."""

from pathlib import Path
from typing import Annotated

import typer

from fork.cli.options import overlay_context
from fork.formats.report import Block, Cell, Notice, Report, Table, Tone, count
from fork.operations.export import export

_TONES: dict[str, Tone] = {"changed": "good", "added": "good", "dropped": "warn"}


def run(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="What `fork checkout` made.")],
    reason: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Drop patches whose commits are gone, and why."),
    ] = None,
    offline: Annotated[bool, typer.Option("--offline", hidden=True)] = False,  # it always is
) -> Report:
    done = export(overlay_context(offline), folder, reason=reason)
    rows = [
        (name, Cell(change, _TONES.get(change, "plain")), why) for name, change, why in done.rows
    ]
    blocks: list[Block] = [Table(("patch", "change", "why"), rows)] if rows else []
    if done.untracked:
        message = f"untracked files in {folder} were not exported"
        hint = "commit any that belong to a patch, and export again"
        blocks.append(Notice("warning", message, hint, details=done.untracked[:10]))
    if any(row.change == "dropped" for row in done.rows):
        blocks.append(Notice("note", "probes that guard only a dropped patch stop running"))
    outcome = f"{count(len(done.files), 'file')} changed" if done.files else "nothing changed"
    return Report(
        f"Exported {folder}: {outcome}",
        blocks,
        {"patches": [row._asdict() for row in done.rows], "files": done.files},
        next="`fork check`, then commit the overlay" if done.files else None,
    )
