"""Each patch's life: where it stands today, and every event that speaks of it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from fork.ledger.events import Event, Mention
from fork.overlay.overlay import Overlay

# "unlisted": out of the series with no event to say why, as after a rename.
State = Literal["carried", "retiring", "retired", "dropped", "unlisted"]


class Moment(NamedTuple):
    event: Event
    mention: Mention


@dataclass
class Life:
    name: str
    state: State = "unlisted"
    refs: list[str] = field(default_factory=list)
    moments: list[Moment] = field(default_factory=list)
    departure: Event | None = None

    @property
    def first_tag(self) -> str | None:
        """The pin that first carried it. A patch listed by hand shows up at its first bump."""
        if not self.moments:
            return None
        event = self.moments[0].event
        return event.before.tag if event.before else event.tag


def lives_of(overlay: Overlay, events: list[Event]) -> dict[str, Life]:
    """The series in its order, then the patches that left it."""
    lives = {name: Life(name) for name in overlay.series.entries}
    for event in events:
        for mention in _mentions(event):
            life = lives.get(mention.name) or lives.setdefault(mention.name, Life(mention.name))
            life.moments.append(Moment(event, mention))
            life.refs = mention.refs or life.refs
            if event.kind in ("retired", "dropped"):
                life.state, life.departure = event.kind, event
            elif event.kind in ("added", "restored"):
                life.state, life.departure = "unlisted", None
    for name, entry in overlay.series.entries.items():
        life = lives[name]
        life.state, life.departure = "retiring" if entry.retiring else "carried", None
        life.refs = [str(ref) for ref in overlay.map.refs(name)]
    return lives


def _mentions(event: Event) -> list[Mention]:
    return event.patches or ([Mention(event.patch)] if event.patch else [])
