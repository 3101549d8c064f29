"""`fork refresh`."""

from pathlib import Path
from typing import TYPE_CHECKING

from fork.cli import resuming
from fork.cli.app import Abort, Continue, Offline, command

if TYPE_CHECKING:
    from fork.formats.report import Report


@command("refresh", "Edit patches")
def refresh(resume: Continue = False, abort: Abort = False, offline: Offline = False) -> "Report":
    """Regenerate the series, so that each patch applies to the pin at its stated lines."""
    from fork.operations.refresh import refresh
    from fork.overlay.overlay import find_root
    from fork.report.carrying import refresh_report

    root = find_root(Path.cwd())
    if abort:
        return resuming.abort(root, "refresh", also_continue=resume)
    return refresh_report(*refresh(root, resume=resume, offline=offline))
