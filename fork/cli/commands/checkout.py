"""The arguments and the report of `fork checkout`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from fork.cli.options import Offline, overlay_context
from fork.formats.report import Block, Notice, Report, Table, count
from fork.operations.checkout import check_out


def run(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A new or empty folder, or an earlier checkout.")
    ],
    offline: Offline = False,
) -> Report:
    done = check_out(overlay_context(offline), folder)
    state = done.state
    rows = [(p.name, p.commit[:12], p.message.partition("\n")[0]) for p in state.patches]
    blocks: list[Block] = [Table(("patch", "commit", "title"), rows)] if rows else []
    blocks += [Notice("note", f"{name} is retiring, so it has no commit") for name in done.retiring]
    blocks += [
        Notice(
            "warning",
            f"the folder had commits that the overlay lacks; they are on the branch {branch}",
            f"cherry-pick what you need there, then `git branch -D {branch}`",
        )
        for branch in done.kept
    ]
    patches = [{"name": patch.name, "commit": patch.commit} for patch in state.patches]
    return Report(
        f"Checked out {count(len(rows), 'patch')} on {state.tag} in {folder}",
        blocks,
        {
            "folder": str(folder),
            "tag": state.tag,
            "commit": state.pin,
            "patches": patches,
            "kept": done.kept,
        },
        next=f"commit or `git rebase -i` there, then `fork export {shlex.quote(str(folder))}`",
    )
