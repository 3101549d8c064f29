"""`fork apply` and `fork revert`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fork.cli.app import command

if TYPE_CHECKING:
    from fork.formats.report import Report

Folder = Annotated[
    Path, typer.Argument(metavar="DIR", help="The top of the tree, such as site-packages.")
]
Without = Annotated[
    list[str] | None,
    typer.Option(metavar="PATCH", help="Leave out this patch and those that need it. Repeatable."),
]


@command("apply", "Edit patches")
def apply(folder: Folder, without: Without = None) -> "Report":
    """Apply the series to a plain folder, all or nothing."""
    return _run(folder, without or [], reverse=False)


@command("revert", "Edit patches")
def revert(folder: Folder, without: Without = None) -> "Report":
    """Take the series off a plain folder, all or nothing."""
    return _run(folder, without or [], reverse=True)


def _run(folder: Path, without: list[str], *, reverse: bool) -> "Report":
    from fork.operations.apply import apply_to_folder
    from fork.overlay.overlay import find_root, load
    from fork.report.apply import apply_report

    overlay = load(find_root(Path.cwd(), config_optional=True))
    change = apply_to_folder(overlay, folder, skip=without, reverse=reverse)
    return apply_report(change, folder, reverse=reverse)
