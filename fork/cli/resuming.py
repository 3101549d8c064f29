"""What the commands that can meet a conflict share: `--continue` and `--abort`."""

from pathlib import Path
from typing import TYPE_CHECKING

from fork.errors import BadInput

if TYPE_CHECKING:
    from fork.formats.report import Report


def abort(root: Path, command: str, *, also_continue: bool) -> "Report":
    from fork.report.carrying import aborted_report
    from fork.series import conflicts

    if also_continue:
        raise BadInput("--continue and --abort exclude each other", hint="give one of them")
    return aborted_report(command, conflicts.abort(root, command))


def required(value: str | None, name: str, command: str, *, resuming: bool) -> str:
    """An argument that only --continue can do without."""
    if not value and not resuming:
        raise BadInput(f"{name} is missing", hint=f"see `fork {command} --help`")
    return value or ""
