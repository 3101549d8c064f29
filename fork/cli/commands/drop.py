"""`fork drop`."""

from pathlib import Path
from typing import TYPE_CHECKING

from fork.cli import options
from fork.cli.app import command
from fork.cli.options import Abort, Continue, Offline, OptionalPatch, Reason
from fork.cli.wording import _fields, outcome_blocks
from fork.formats.report import Report
from fork.operations.drop import Dropped

if TYPE_CHECKING:
    from fork.formats.report import Report


@command("drop", "Bump")
def drop(
    patch: OptionalPatch = None,
    reason: Reason = None,
    resume: Continue = False,
    abort: Abort = False,
    offline: Offline = False,
) -> "Report":
    """Give a patch up without the witnesses, on the record. Needs --reason."""
    from fork.operations.drop import drop
    from fork.overlay.overlay import find_root

    root = find_root(Path.cwd())
    if abort:
        return options.abort(root, "drop", also_continue=resume)
    patch = options.required(patch, "PATCH", "drop", resuming=resume)
    reason = options.required(reason, "--reason", "drop", resuming=resume)
    return drop_report(drop(root, patch, reason, resume=resume, offline=offline))


def drop_report(dropped: Dropped) -> Report:
    event = dropped.event
    return Report(
        f"Dropped {event.patch} at {event.tag}: {event.reason}",
        outcome_blocks(dropped.carried),
        _fields(event, dropped.carried),
        next=f"commit the change; `fork restore {event.patch}` brings the patch back",
    )
