"""The ledger as tables: every event, or the events of the patches that were asked for."""

from collections.abc import Collection, Iterator
from typing import Any

from msgspec.structs import asdict

from fork.formats.events import evidence, labelled, notices, outcome, summary, toned, when
from fork.formats.fork_md import origin, state_label
from fork.formats.report import Block, Cell, Report, Table, count, error_notice, error_report
from fork.ledger.events import Event
from fork.ledger.patch_log import LedgerView, PatchLog

ATTESTS = False
FOR_SCANNERS = False


def render(view: LedgerView) -> Report:
    """Bad news comes first. Formats that print a document keep this JSON and exit code."""
    report = _all_events(view) if view.is_whole else _patch_logs(view)
    report.blocks = [*notices(view.news), *report.blocks, *map(error_notice, view.damage)]
    asked = () if view.is_whole else {log.name for log in view.logs}
    report.data = {
        "events": [_event_fields(event, asked) for event in view.events],
        "patches": [
            {
                "name": log.name,
                "kind": log.kind,
                "state": log.state,
                "refs": log.refs,
                "fixes": log.fixes,
                "regressed": log.regression is not None,
            }
            for log in view.logs
        ],
        "failed_gate": gate.id if (gate := view.news.failed_gate) else None,
    }
    if view.damage:
        failed = error_report(view.damage[0])
        report.exit, report.data = failed.exit, report.data | failed.data
    return report


def _all_events(view: LedgerView) -> Report:
    if not view.events:
        return Report("The ledger has no events yet", next="`fork add` or `fork bump` makes one")
    rows = [
        (when(event), event.tag, toned(event.kind), event.patch or "", summary(event))
        for event in view.events
    ]
    return Report(
        f"Ledger at {view.tag}: {count(len(rows), 'event')}",
        [Table(("time (UTC)", "tag", "event", "patch", "what"), rows)],
        next="`fork ledger PATCH` tells one patch's life" if view.logs else None,
    )


def _patch_logs(view: LedgerView) -> Report:
    if len(view.logs) == 1:
        log = view.logs[0]
        return Report(_headline(log, view.tag), _log_blocks(log))
    blocks = [b for log in view.logs for b in (_headline(log, view.tag), *_log_blocks(log))]
    return Report(f"{count(len(view.logs), 'patch')} from this change", blocks)


def _headline(log: PatchLog, pin: str) -> str:
    if log.state == "unlisted":
        place = "the series" if log.kind == "patch" else "fork.yaml"
        return f"{log.name}: no longer in {place}, and no event says why"
    return f"{labelled(log.name, log.kind)}: {state_label(log)}" + (
        "" if log.removal else f" at {pin}"
    )


def _log_blocks(log: PatchLog) -> list[Block]:
    source = f"upstream: {origin(log)}" + (f"; fixes {', '.join(log.fixes)}" if log.fixes else "")
    source += f"; reason: {log.reason}" if log.reason else ""
    if not log.events:
        return [source, "No event speaks of it yet."]
    return [source, Table(("time (UTC)", "tag", "event", "result", "why"), list(_rows(log)))]


def _rows(log: PatchLog) -> Iterator[tuple[str | Cell, ...]]:
    for event, entry in log.events:
        first, *rest = evidence(event, entry) or [summary(event)]
        result = outcome(event, entry)
        shown = "" if result == event.kind else toned(result)
        yield when(event), event.tag, toned(event.kind), shown, first
        yield from (("", "", "", "", line) for line in rest)


def _event_fields(event: Event, asked: Collection[str]) -> dict[str, Any]:
    """An event for --json. Given the patches `asked` for, it speaks only of those."""
    entries = [m for m in event.patches if m.name in asked] if asked else event.patches
    own = entries[0] if entries and (event.patch or asked) else None
    return {
        "id": event.id,
        "kind": event.kind,
        "patch": event.patch or (own and own.name),
        "tag": event.tag,
        "commit": event.commit,
        "time": event.time,
        "reason": event.reason or (own and own.reason),
        "history": own and own.history,
        "verdict": own and own.verdict,
        "artifact": event.artifact,
        "undoes": event.undoes,
        "evidence": event.evidence,
        "patches": list(map(asdict, entries)),
    }
