"""`fork sync`."""

from pathlib import Path
from typing import TYPE_CHECKING

from fork.cli import resuming
from fork.cli.app import Abort, Continue, Offline, command

if TYPE_CHECKING:
    from fork.formats.report import Report


@command("sync", "Bump")
def sync(resume: Continue = False, abort: Abort = False, offline: Offline = False) -> "Report":
    """Merge the pinned tag into a fork that holds upstream's tree, and commit."""
    from fork.operations.sync import sync
    from fork.overlay.overlay import find_root
    from fork.report.sync import sync_report

    root = find_root(Path.cwd())
    if abort:
        return resuming.abort(root, "sync", also_continue=resume)
    return sync_report(sync(root, resume=resume, offline=offline))
