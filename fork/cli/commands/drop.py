"""The arguments and the report of `fork drop`."""

from fork.cli.notices.production import production_fields, production_notices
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
    event, carried, was_retired = drop(context, patch, reason, resume=resume)
    left = [] if was_retired else [event]
    name, kind = event.patch, event.patches[0].kind
    return Report(
        f"Dropped {name} at {event.tag}: {event.reason}",
        [*outcome_blocks(carried), *production_notices(left)],
        event_fields(event, carried) | production_fields(left),
        next=f"commit the change; `fork restore {name}` brings the {kind} back",
    )
