"""`fork restore`."""

from pathlib import Path
from typing import TYPE_CHECKING

from fork.cli import options
from fork.cli.app import command
from fork.cli.options import Abort, Continue, Offline, OptionalPatch, Reason
from fork.cli.wording import _fields, outcome_blocks
from fork.formats.report import Notice, Report
from fork.operations.restore import Restored

if TYPE_CHECKING:
    from fork.formats.report import Report


@command("restore", "Bump")
def restore(
    patch: OptionalPatch = None,
    reason: Reason = None,
    resume: Continue = False,
    abort: Abort = False,
    offline: Offline = False,
) -> "Report":
    """Cancel a proposal, or bring back a retired or dropped patch, merged onto the pin."""
    from fork.operations.restore import restore
    from fork.overlay.overlay import find_root

    root = find_root(Path.cwd())
    if abort:
        return options.abort(root, "restore", also_continue=resume)
    patch = options.required(patch, "PATCH", "restore", resuming=resume)
    return restore_report(restore(root, patch, reason, resume=resume, offline=offline))


def restore_report(restored: Restored) -> Report:
    event = restored.event
    report = Report(
        f"Restored {event.patch}, which was {restored.was}, to the series on {event.tag}",
        outcome_blocks(restored.carried),
        _fields(event, restored.carried) | {"was": restored.was},
        next="`fork gate`, since the candidate has changed",
    )
    if any(outcome.how == "empty" for outcome in restored.carried.outcomes):
        warning = f"{event.tag} already has this change, so the series does not apply to it"
        report.blocks.append(Notice("warning", warning))
        report.next = f"`fork bump` to a tag without it, or `fork bump {event.tag}` to propose it"
    return report
