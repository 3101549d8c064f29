"""The arguments and the report of `fork apply`, which `fork revert` shares."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from fork.cli.options import overlay_context
from fork.formats.report import Block, Cell, Notice, Report, Table, count, error_notice
from fork.operations.apply import FolderChange, apply_to_folder
from fork.patching.apply.in_memory import Applied

Folder = Annotated[
    Path, typer.Argument(metavar="DIR", help="The folder to change, such as site-packages.")
]
Without = Annotated[
    list[str] | None,
    typer.Option(metavar="PATCH", help="Leave out this patch and those that need it. Repeatable."),
]
Root = Annotated[
    str | None,
    typer.Option(metavar="PATH", help="The folder of upstream's that DIR holds, such as src/."),
]


def run(folder: Folder, without: Without = None, root: Root = None) -> Report:
    context = overlay_context(config_optional=True)
    change = apply_to_folder(context, folder, skip=without or (), root=root)
    return apply_report(change, folder, root, reverse=False)


def apply_report(change: FolderChange, folder: Path, root: str | None, *, reverse: bool) -> Report:
    verb = "reverted" if reverse else "applied"
    rows = [(name, Cell(verb, "good"), _how(applied)) for name, applied in change.applied.items()]
    rows += [(name, Cell("left out"), "named by --without") for name in change.left_out]
    needs = f"cannot apply without {' or '.join(change.left_out)}"
    rows += [(name, Cell("left out", "warn"), needs) for name in change.dependents]
    elsewhere = [name for name in change.outside if name not in change.applied]
    rows += [
        (name, Cell("left out", "warn"), f"changes nothing under {root}") for name in elsewhere
    ]
    blocks: list[Block] = [
        Table(("patch", "result", "how"), rows) if rows else "The series is empty."
    ]
    if passed := [f"{name}: {', '.join(paths)}" for name, paths in change.outside.items()]:
        blocks.append(Notice("note", f"passed over the files outside {root}", details=passed))
    blocks += (error_notice(warning, "warning") for warning in change.warnings)
    patches = [
        {
            "name": name,
            "result": result.text,
            "moved": name in change.applied and bool(change.applied[name].offsets),
            "reason": reason,
            "outside": change.outside.get(name, []),
        }
        for name, result, reason in rows
    ]
    undo = ["fork", "apply" if reverse else "revert", str(folder)]
    undo += [] if root is None else ["--root", root]
    undo += [word for name in change.left_out for word in ("--without", name)]
    return Report(
        f"{verb.capitalize()} {count(len(change.applied), 'patch')} in {folder}",
        blocks,
        {"folder": str(folder), "patches": patches, "files": change.files},
        next=f"`{shlex.join(undo)}` undoes this" if change.files else None,
    )


def _how(applied: Applied) -> str:
    files = count(len(applied.changes), "file")
    if not applied.offsets:
        return f"exact, {files}"
    furthest = max(abs(offset.lines) for offset in applied.offsets)
    return (
        f"{count(len(applied.offsets), 'hunk')} moved by up to {count(furthest, 'line')}, {files}"
    )
