"""The table of patches in FORK.md.

It holds one row a patch, in the order of their names, and only what changes when that patch
arrives or leaves. So a gate or a bump on one branch does not collide with work on another.
Only bad news breaks that order: it stands above the table, and a regressed patch is its first row.
"""

from collections.abc import Sequence

from fork.ledger.patch_log import BadNews, PatchLog
from fork.report.bad_news import notices
from fork.report.events import short_ref
from fork.report.markdown import escape, table_lines
from fork.report.model import Table


def patch_table(lives: Sequence[PatchLog], pin: str) -> Table:
    rows = [
        (life.name, origin(life), life.first_tag or pin, state_label(life), why(life))
        for life in sorted(lives, key=lambda life: (not life.regression, life.name))
        if life.state != "unlisted"
    ]
    return Table(("patch", "upstream", "since", "state", "why"), rows)


def section_lines(lives: Sequence[PatchLog], pin: str, news: BadNews) -> list[str]:
    warnings = (f"**Warning:** {escape(notice.message)}" for notice in notices(news))
    heading = [line for warning in warnings for line in (warning, "")]
    return ["", *heading, *table_lines(patch_table(lives, pin)), ""]


def origin(life: PatchLog) -> str:
    return " ".join(map(short_ref, life.refs)) or "not mapped"


def state_label(life: PatchLog) -> str:
    said = f"{life.state} at {life.departure.tag}" if life.departure else life.state
    return f"regressed at {life.regression.event.tag}, {said}" if life.regression else said


def why(life: PatchLog) -> str:
    """The reason for its regression, or else for its latest arrival or departure."""
    if life.regression:
        return " ".join(life.regression.reason.split())
    reasons = (event.reason for event, _ in reversed(life.moments) if event.patch and event.reason)
    reason = life.departure.reason if life.departure else next(reasons, None)
    return " ".join((reason or "").split())
