"""What `fork checkout` and `fork export` did."""

import shlex
from pathlib import Path

from fork.formats.report import Block, Cell, Notice, Report, Table, Tone, count
from fork.operations.checkout import CheckedOut
from fork.operations.export import Exported

_TONES: dict[str, Tone] = {"changed": "good", "added": "good", "dropped": "warn"}


def checkout_report(done: CheckedOut, folder: Path) -> Report:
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


def export_report(done: Exported, folder: Path) -> Report:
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
