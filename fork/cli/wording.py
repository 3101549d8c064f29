"""Words that the reports of several commands share."""

from collections.abc import Iterable
from typing import Any

from fork.formats.report import Block, Notice, Table
from fork.ledger.events import Event
from fork.patching.apply.round_trip import Problem
from fork.patching.rebase.series import How, RebaseResult
from fork.series.rewrite import RebasedSeries

HOW: dict[How, str] = {
    "unchanged": "applies at its stated lines",
    "moved": "moved, so only its @@ lines change",
    "merged": "merged with the changes around it",
    "rest": "upstream has part of it, and the rest is carried",
    "empty": "its change is already there",
    "conflict": "does not merge",
    "left": "left out",
}


def unportable_notices(problems: Iterable[Problem]) -> list[Notice]:
    return [Notice("warning", p.message, p.hint, p.patch.file, p.line) for p in problems]


def outcome_blocks(carried: RebasedSeries) -> list[Block]:
    rows = [(outcome.patch.name, outcome.how, HOW[outcome.how]) for outcome in carried.outcomes]
    merges = (notice for outcome in carried.outcomes for notice in merge_notices(outcome))
    table = Table(("patch", "result", "why"), rows)
    return [table, *merges, *unportable_notices(carried.unportable)]


def outcome_fields(carried: RebasedSeries) -> list[dict[str, Any]]:
    return [
        {"name": outcome.patch.name, "result": outcome.how, "merges": merge_fields(outcome)}
        for outcome in carried.outcomes
    ]


def merge_notices(outcome: RebaseResult) -> list[Notice]:
    return [
        Notice(
            "warning",
            f"merged {merge.path}:{merge.line}, where git would stop: {merge.why}",
            file=outcome.patch.file,
            details=merge.lines,
        )
        for merge in outcome.close_merges
    ]


def merge_fields(outcome: RebaseResult) -> list[dict[str, Any]]:
    return [merge._asdict() for merge in outcome.close_merges]


def event_fields(event: Event, carried: RebasedSeries) -> dict[str, Any]:
    patches = outcome_fields(carried)
    return {"patch": event.patch, "tag": event.tag, "event": event.id, "patches": patches}


def pin_doubt_notice(tag: str, doubt: str) -> Notice:
    message = f"could not check that the image holds {tag}: {doubt}"
    hint = "a stale base would go unseen; say in `image.installed` where upstream's files are"
    return Notice("warning", message, hint)


def passed_over_notices(gate: Event | None) -> list[Notice]:
    if gate is None:
        return []
    message = f"a newer gate could send no request, and was passed over: {gate.id}"
    return [Notice("warning", message, "if the build was to blame, run `fork gate` again")]
