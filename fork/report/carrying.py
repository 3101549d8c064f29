"""Words for what became of carried patches, and the reports of the commands that only do that."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from fork.formats.report import Block, Notice, Report, Table, count
from fork.patching.apply.round_trip import Problem
from fork.patching.rebase.series import How, RebaseResult
from fork.series.rewrite import Carried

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


def outcome_blocks(carried: Carried) -> list[Block]:
    rows = [(outcome.patch.name, outcome.how, HOW[outcome.how]) for outcome in carried.outcomes]
    return [Table(("patch", "result", "why"), rows), *unportable_notices(carried.unportable)]


def outcome_fields(outcomes: Iterable[RebaseResult]) -> list[dict[str, Any]]:
    return [{"name": outcome.patch.name, "result": outcome.how} for outcome in outcomes]


def refresh_report(tag: str, carried: Carried) -> Report:
    rewritten = sum(outcome.how != "unchanged" for outcome in carried.outcomes)
    return Report(
        f"Refreshed on {tag}: {rewritten} of {count(len(carried.outcomes), 'patch')} rewritten",
        outcome_blocks(carried),
        {"tag": tag, "patches": outcome_fields(carried.outcomes)},
        next="review the diff, and commit it" if rewritten else None,
    )


def aborted_report(command: str, kept: Sequence[Path]) -> Report:
    return Report(
        f"Aborted `fork {command}`; the overlay is as it was",
        [Notice("note", f"your edits are kept in {folder}") for folder in kept],
        {"aborted": True, "kept": list(map(str, kept))},
    )
