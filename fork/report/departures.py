"""The reports of `fork drop` and `fork restore`."""

from typing import Any

from fork.formats.report import Notice, Report
from fork.ledger.events import Event
from fork.operations.drop import Dropped
from fork.operations.restore import Restored
from fork.report.carrying import outcome_blocks, outcome_fields
from fork.series.rewrite import Carried


def drop_report(dropped: Dropped) -> Report:
    event = dropped.event
    return Report(
        f"Dropped {event.patch} at {event.tag}: {event.reason}",
        outcome_blocks(dropped.carried),
        _fields(event, dropped.carried),
        next=f"commit the change; `fork restore {event.patch}` brings the patch back",
    )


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


def _fields(event: Event, carried: Carried) -> dict[str, Any]:
    return {
        "patch": event.patch,
        "tag": event.tag,
        "event": event.id,
        "patches": outcome_fields(carried.outcomes),
    }
