"""The arguments and the report of `fork refresh`."""

from fork.cli.options import Offline, overlay_context
from fork.cli.resuming import Continue, resumable
from fork.cli.wording import outcome_blocks, outcome_fields
from fork.formats.report import Report, count
from fork.operations.refresh import refresh


@resumable("refresh")
def run(resume: Continue = False, offline: Offline = False) -> Report:
    tag, carried = refresh(overlay_context(offline), resume=resume)
    rewritten = sum(outcome.how != "unchanged" for outcome in carried.outcomes)
    return Report(
        f"Refreshed on {tag}: {rewritten} of {count(len(carried.outcomes), 'patch')} rewritten",
        outcome_blocks(carried),
        {"tag": tag, "patches": outcome_fields(carried)},
        next="review the diff, and commit it" if rewritten else None,
    )
