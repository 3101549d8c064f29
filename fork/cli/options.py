"""The options that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fork.errors import BadInput
from fork.formats.report import Notice, Report

if TYPE_CHECKING:
    from fork.formats.report import Report


Offline = Annotated[bool, typer.Option("--offline", help="Use the cached mirror; fetch nothing.")]
Continue = Annotated[bool, typer.Option("--continue", help="Go on after resolving a conflict.")]
Abort = Annotated[bool, typer.Option("--abort", help="Give up at a conflict; change nothing.")]
PatchName = Annotated[
    str, typer.Argument(metavar="PATCH", help="A patch's file name, or a unique prefix.")
]


OptionalPatch = Annotated[
    str | None, typer.Argument(metavar="PATCH", help="A patch's file name, or a unique prefix.")
]
Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why, for the ledger.")]

Jobs = Annotated[int, typer.Option(min=1, metavar="N", help="How many arms to work on at once.")]
ControlDockerfile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Build control arms from this, not the stored Dockerfile."),
]


def abort(root: Path, command: str, *, also_continue: bool) -> "Report":
    from fork.series import conflicts

    if also_continue:
        raise BadInput("--continue and --abort exclude each other", hint="give one of them")
    return aborted_report(command, conflicts.abort(root, command))


def required(value: str | None, name: str, command: str, *, resuming: bool) -> str:
    """An argument that only --continue can do without."""
    if not value and not resuming:
        raise BadInput(f"{name} is missing", hint=f"see `fork {command} --help`")
    return value or ""


def aborted_report(command: str, kept: Sequence[Path]) -> Report:
    return Report(
        f"Aborted `fork {command}`; the overlay is as it was",
        [Notice("note", f"your edits are kept in {folder}") for folder in kept],
        {"aborted": True, "kept": list(map(str, kept))},
    )
