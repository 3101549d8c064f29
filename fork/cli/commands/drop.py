"""The arguments and the report of `fork drop`."""

from fork.cli.options import Offline, OptionalPatch, Reason, overlay_context
from fork.cli.resuming import Continue, required, resumable
from fork.cli.wording import event_fields, outcome_blocks
from fork.formats.report import Report
from fork.operations.drop import drop


@resumable("drop")
def run(
    patch: OptionalPatch = None,
    reason: Reason = None,
    resume: Continue = False,
    offline: Offline = False,
) -> Report:
    context = overlay_context(offline)
    patch = required(patch, "PATCH", "drop", resuming=resume)
    reason = required(reason, "--reason", "drop", resuming=resume)
    event, carried = drop(context, patch, reason, resume=resume)
    return Report(
        f"Dropped {event.patch} at {event.tag}: {event.reason}",
        outcome_blocks(carried),
        event_fields(event, carried),
        next=f"commit the change; `fork restore {event.patch}` brings the patch back",
    )
