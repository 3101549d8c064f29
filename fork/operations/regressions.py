"""Retired patches that the ledger knows to be needed again, read without asking upstream."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from fork.history.model import Finding
from fork.ledger.events import Event


class Regression(NamedTuple):
    event: Event  # the bump or the gate that found it
    reason: str


def regressed_detail(findings: Mapping[str, Finding]) -> dict[str, Any]:
    """The `detail` of a `bumped` event: the retired patches whose fix the new pin lacks."""
    reasons = {name: f"{each.history}: {each.evidence[0]}" for name, each in findings.items()}
    return {"regressed": reasons} if reasons else {}


def regressions_in(
    events: Sequence[Event], retirements: Mapping[str, Event]
) -> dict[str, Regression]:
    """What the newest bump, and the gates since, found of the patches retired before them.

    A gate that passes outvotes an earlier gate, but never history.
    """
    if not retirements:
        return {}
    start = max((n for n, event in enumerate(events) if event.kind == "bumped"), default=0)
    by_id = {event.id: event for event in events}
    found = {}
    for name, retirement in retirements.items():
        guards = _guards(by_id.get(retirement.detail.get("receipt", "")), name)
        later = [event for event in events[start:] if event.id > retirement.id]
        if regression := _by_history(later, name) or _by_traffic(later, guards):
            found[name] = regression
    return found


def _by_history(events: Sequence[Event], name: str) -> Regression | None:
    reason = events[0].detail.get("regressed", {}).get(name) if events else None
    return Regression(events[0], reason) if reason else None


def _by_traffic(events: Sequence[Event], guards: set[str]) -> Regression | None:
    for event in reversed(events):
        ran = [p for p in _candidate_probes(event) if {p["name"], p["identity"]} & guards]
        stuck = [s for s in event.detail.get("sightings", ()) if s["identity"] in guards]
        shown = [(p["name"], p["reason"]) for p in ran if p["outcome"] == "bug"]
        if shown := shown or [(each["probe"], each["reason"]) for each in stuck]:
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
    """As stored: every command that writes FORK.md comes here, and need not load the gate."""
    for arm in event.detail.get("arms", ()) if event.kind == "gated" else ():
        if arm["role"] == "candidate":
            yield from arm.get("probes", ())
