"""The ledger by patch: the state of each, its events, and whether its bug has come back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

from fork.errors import BadInput
from fork.ledger.events import Event, PatchEntry
from fork.ledger.vex import Vex
from fork.overlay.inventory import ItemKind
from fork.overlay.overlay import Overlay

# "unlisted": out of the series with no event to say why, as after a rename.
PatchState = Literal["carried", "retiring", "retired", "dropped", "unlisted"]


class Regression(NamedTuple):
    """Evidence that a retired patch is needed again."""

    event: Event  # the bump or the gate that found it
    reason: str


class PatchLog(Struct):
    """One patch's state today, and every event that speaks of it, oldest first."""

    name: str
    state: PatchState = "unlisted"
    refs: list[str] = field(default_factory=list)
    fixes: list[str] = field(default_factory=list)  # security ids
    events: list[tuple[Event, PatchEntry]] = field(default_factory=list)
    removal: Event | None = None  # the `retired` or `dropped` event, while it stays out
    regression: Regression | None = None  # it is retired, and known to be needed again
    kind: ItemKind = "patch"
    reason: str | None = None  # a workaround's, as fork.yaml gives it today

    @property
    def first_tag(self) -> str | None:
        """The pin that first carried it. A patch listed by hand shows up at its first bump."""
        if not self.events:
            return None
        event, _ = self.events[0]
        return event.before.tag if event.before else event.tag


class BadNews(NamedTuple):
    """What every view of the ledger says first."""

    regressed: dict[str, Regression]
    failed_gate: Event | None  # the newest gate, unless it passed


class AttestedImage(NamedTuple):
    """An image that passed the gate, and where verifiers can find it."""

    gate: Event
    commit: str  # upstream's
    pushed: Sequence[tuple[str, str]]  # each repository, with the digest there


class LedgerView(NamedTuple):
    """All that `fork ledger` shows, in any format."""

    upstream: str
    tag: str
    events: Sequence[Event]  # oldest first
    logs: Sequence[PatchLog]
    is_whole: bool  # otherwise, only the patches that were asked for
    damage: Sequence[BadInput]
    news: BadNews  # of the whole overlay, whichever patches were asked for
    attested: AttestedImage | None = None
    vex: Vex | None = None


def patch_logs(overlay: Overlay, events: list[Event]) -> dict[str, PatchLog]:
    """The series in its order, the workarounds, then all that has left."""
    logs = {name: PatchLog(name) for name in overlay.inventory}
    for event in events:
        for entry in event.patches or ([PatchEntry(event.patch)] if event.patch else []):
            log = logs.get(entry.name) or logs.setdefault(entry.name, PatchLog(entry.name))
            log.events.append((event, entry))
            log.refs, log.kind = entry.refs or log.refs, entry.kind
            log.fixes = entry.fixes if entry.refs else log.fixes
            if event.kind in ("retired", "dropped"):
                log.state, log.removal = event.kind, event
            elif event.kind in ("added", "restored"):
                log.state, log.removal = "unlisted", None
    for name, listed in overlay.inventory.items():
        log = logs[name]
        log.state, log.removal = "retiring" if listed.retiring else "carried", None
        log.refs, log.kind = [str(ref) for ref in listed.refs], listed.kind
        log.fixes = overlay.map.fixes(name)
    for name, workaround in overlay.config.workarounds.items():
        logs[name].reason = workaround.reason
    retirements = {
        name: log.removal for name, log in logs.items() if log.state == "retired" and log.removal
    }
    for name, regression in _regressions(events, retirements).items():
        logs[name].regression = regression
    return logs


def bad_news(logs: Iterable[PatchLog], events: Sequence[Event]) -> BadNews:
    gate = next((event for event in reversed(events) if event.kind == "gated"), None)
    return BadNews(
        {log.name: log.regression for log in logs if log.regression},
        gate if gate and gate.detail.get("passed") is False else None,
    )


def _regressions(
    events: Sequence[Event], retirements: Mapping[str, Event]
) -> dict[str, Regression]:
    """What the newest bump, and the gates since, found of the patches retired before them.

    A gate that passes outvotes an earlier gate, but never history.
    """
    if not retirements:
        return {}
    events = [event for event in events if "refresh" not in event.detail]  # it asks no history
    start = max((n for n, event in enumerate(events) if event.kind == "bumped"), default=0)
    by_id = {event.id: event for event in events}
    relevant = [event for event in events[start:] if event.kind in ("bumped", "gated")]
    found = {}
    for name, retirement in retirements.items():
        guards = _guards(by_id.get(retirement.detail.get("receipt", "")), name)
        later = [event for event in relevant if event.id > retirement.id]
        if later and (reason := later[0].detail.get("regressed", {}).get(name)):
            found[name] = Regression(later[0], reason)
        elif regression := _by_traffic(later, guards):
            found[name] = regression
    return found


def _by_traffic(events: Sequence[Event], guards: set[str]) -> Regression | None:
    for event in reversed(events):
        ran = [p for p in _candidate_probes(event) if {p["name"], p["identity"]} & guards]
        past_failures = [s for s in event.detail.get("sightings", ()) if s["identity"] in guards]
        shown = [(p["name"], p["reason"]) for p in ran if p["outcome"] == "bug"]
        if shown := shown or [(each["probe"], each["reason"]) for each in past_failures]:
            return Regression(event, "{} shows the bug: {}".format(*shown[0]))
        if ran and all(probe["outcome"] == "passed" for probe in ran):
            break
    return None


def _guards(gate: Event | None, patch: str) -> set[str]:
    """The probes that saw the patch's bug, by name and, in case of a new name, by identity."""
    if gate is None:
        return set()
    controls = gate.detail.get("controls", ())
    names = {
        each["probe"] for each in controls if (each["patch"], each["sight"]) == (patch, "seen")
    }
    return names | {p["identity"] for p in _candidate_probes(gate) if p["name"] in names}


def _candidate_probes(event: Event) -> Iterator[dict[str, Any]]:
    """Read as stored: every command that writes FORK.md comes here, and needs no whole receipt."""
    for arm in event.detail.get("arms", ()) if event.kind == "gated" else ():
        if arm["role"] == "candidate":
            yield from arm.get("probes", ())
