"""The arguments and the report of `fork restore`."""

from fork.cli.notices.production import production_fields, production_notices
from fork.cli.options import Offline, OptionalPatch, Reason, overlay_context
from fork.cli.resuming import Continue, required, resumable
from fork.cli.wording import event_fields, outcome_blocks
from fork.formats.report import Notice, Report
from fork.operations.restore import restore


@resumable("restore")
def run(
    patch: OptionalPatch = None,
    reason: Reason = None,
    resume: Continue = False,
    offline: Offline = False,
) -> Report:
    context = overlay_context(offline)
    patch = required(patch, "PATCH", "restore", resuming=resume)
    event, was, carried, removal = restore(context, patch, reason, resume=resume)
    undone = [removal] if removal else []
    place = "the series" if event.patches[0].kind == "patch" else "fork.yaml"
    report = Report(
        f"Restored {event.patch}, which was {was}, to {place} on {event.tag}",
        [*outcome_blocks(carried), *production_notices(undone, is_back=True)],
        event_fields(event, carried) | {"was": was} | production_fields(undone),
        next="`fork gate`, since the candidate has changed",
    )
    if any(outcome.how == "empty" for outcome in carried.outcomes):
        warning = f"{event.tag} already has this change, so the series does not apply to it"
        report.blocks.append(Notice("warning", warning))
        report.next = f"`fork bump` to a tag without it, or `fork bump {event.tag}` to propose it"
    return report
