"""Each patch's life: where it stands today, and every event that speaks of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from fork.ledger.events import Event, PatchEntry
from fork.operations.regressions import Regression, regressions_in
from fork.overlay.overlay import Overlay

# "unlisted": out of the series with no event to say why, as after a rename.
PatchState = Literal["carried", "retiring", "retired", "dropped", "unlisted"]


class PatchEvent(NamedTuple):
    event: Event
    mention: PatchEntry


@dataclass
class PatchLog:
    name: str
    state: PatchState = "unlisted"
    refs: list[str] = field(default_factory=list)
    moments: list[PatchEvent] = field(default_factory=list)
    departure: Event | None = None
    regression: Regression | None = None  # it is retired, and known to be needed again

    @property
    def first_tag(self) -> str | None:
        """The pin that first carried it. A patch listed by hand shows up at its first bump."""
        if not self.moments:
            return None
        event = self.moments[0].event
        return event.before.tag if event.before else event.tag


class BadNews(NamedTuple):
    regressed: dict[str, Regression]
    failed_gate: Event | None  # the newest gate, unless it passed


def bad_news(lives: Iterable[PatchLog], events: Sequence[Event]) -> BadNews:
    gate = next((event for event in reversed(events) if event.kind == "gated"), None)
    return BadNews(
        {life.name: life.regression for life in lives if life.regression},
        gate if gate and gate.detail.get("passed") is False else None,
    )


def patch_logs(overlay: Overlay, events: list[Event]) -> dict[str, PatchLog]:
    """The series in its order, then the patches that left it."""
    lives = {name: PatchLog(name) for name in overlay.series.entries}
    for event in events:
        for mention in _mentions(event):
            life = lives.get(mention.name) or lives.setdefault(mention.name, PatchLog(mention.name))
            life.moments.append(PatchEvent(event, mention))
            life.refs = mention.refs or life.refs
            if event.kind in ("retired", "dropped"):
                life.state, life.departure = event.kind, event
            elif event.kind in ("added", "restored"):
                life.state, life.departure = "unlisted", None
    for name, entry in overlay.series.entries.items():
        life = lives[name]
        life.state, life.departure = "retiring" if entry.retiring else "carried", None
        life.refs = [str(ref) for ref in overlay.map.refs(name)]
    retirements = {
        name: life.departure
        for name, life in lives.items()
        if life.state == "retired" and life.departure
    }
    for name, regression in regressions_in(events, retirements).items():
        lives[name].regression = regression
    return lives


def _mentions(event: Event) -> list[PatchEntry]:
    return event.patches or ([PatchEntry(event.patch)] if event.patch else [])
