"""`fork check`."""

from pathlib import Path
from typing import TYPE_CHECKING

from fork.cli.app import Offline, command

if TYPE_CHECKING:
    from fork.report.model import Report


@command("check", "Look")
def check(offline: Offline = False) -> "Report":
    """List every problem of the overlay at once. For CI."""
    from fork.operations.check import check
    from fork.overlay.overlay import find_root
    from fork.report.check import check_report

    return check_report(check(find_root(Path.cwd()), offline=offline))
