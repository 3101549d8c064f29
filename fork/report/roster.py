"""The table of patches in FORK.md.

It holds one row a patch, in the order of their names, and only what changes when that patch
arrives or leaves. So a gate or a bump on one branch does not collide with work on another.
"""

from collections.abc import Sequence

from fork.operations.lives import Life
from fork.report.events import short_ref
from fork.report.markdown import table_lines
from fork.report.model import Table


def roster(lives: Sequence[Life], pin: str) -> Table:
    rows = [
        (life.name, origin(life), life.first_tag or pin, standing(life), why(life))
        for life in sorted(lives, key=lambda life: life.name)
        if life.state != "unlisted"
    ]
    return Table(("patch", "upstream", "since", "state", "why"), rows)


def section_lines(lives: Sequence[Life], pin: str) -> list[str]:
    return ["", *table_lines(roster(lives, pin)), ""]


def origin(life: Life) -> str:
    return " ".join(map(short_ref, life.refs)) or "not mapped"


def standing(life: Life) -> str:
    return f"{life.state} at {life.departure.tag}" if life.departure else life.state


def why(life: Life) -> str:
    """The reason for its latest arrival or departure."""
    reasons = (event.reason for event, _ in reversed(life.moments) if event.patch and event.reason)
    reason = life.departure.reason if life.departure else next(reasons, None)
    return " ".join((reason or "").split())
