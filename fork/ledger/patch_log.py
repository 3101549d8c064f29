"""The ledger by patch: where each stands today, its events, and any bad news of it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from fork.errors import BadInput
from fork.ledger.events import Event, PatchEntry
from fork.overlay.overlay import Overlay
from fork.overlay.series import find_name, matches
from fork.overlay.upstream_map import Ref, parse_ref

_DIFF = re.compile(rb"^(?:diff |--- \S|Index: )", re.MULTILINE)


class Regression(NamedTuple):
    event: Event  # the bump or the gate that found it
    reason: str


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


# "unlisted": out of the series with no event to say why, as after a rename.
PatchState = Literal["carried", "retiring", "retired", "dropped", "unlisted"]


class PatchEvent(NamedTuple):
    event: Event
    entry: PatchEntry


@dataclass
class PatchLog:
    name: str
    state: PatchState = "unlisted"
    refs: list[str] = field(default_factory=list)
    events: list[PatchEvent] = field(default_factory=list)
    removal: Event | None = None
    regression: Regression | None = None  # it is retired, and known to be needed again

    @property
    def first_tag(self) -> str | None:
        """The pin that first carried it. A patch listed by hand shows up at its first bump."""
        if not self.events:
            return None
        event = self.events[0].event
        return event.before.tag if event.before else event.tag


class BadNews(NamedTuple):
    regressed: dict[str, Regression]
    failed_gate: Event | None  # the newest gate, unless it passed


def bad_news(logs: Iterable[PatchLog], events: Sequence[Event]) -> BadNews:
    gate = next((event for event in reversed(events) if event.kind == "gated"), None)
    return BadNews(
        {log.name: log.regression for log in logs if log.regression},
        gate if gate and gate.detail.get("passed") is False else None,
    )


def patch_logs(overlay: Overlay, events: list[Event]) -> dict[str, PatchLog]:
    """The series in its order, then the patches that left it."""
    logs = {name: PatchLog(name) for name in overlay.series.entries}
    for event in events:
        for entry in _entries(event):
            log = logs.get(entry.name) or logs.setdefault(entry.name, PatchLog(entry.name))
            log.events.append(PatchEvent(event, entry))
            log.refs = entry.refs or log.refs
            if event.kind in ("retired", "dropped"):
                log.state, log.removal = event.kind, event
            elif event.kind in ("added", "restored"):
                log.state, log.removal = "unlisted", None
    for name, listed in overlay.series.entries.items():
        log = logs[name]
        log.state, log.removal = "retiring" if listed.retiring else "carried", None
        log.refs = [str(ref) for ref in overlay.map.refs(name)]
    retirements = {
        name: log.removal for name, log in logs.items() if log.state == "retired" and log.removal
    }
    for name, regression in regressions_in(events, retirements).items():
        logs[name].regression = regression
    return logs


def _entries(event: Event) -> list[PatchEntry]:
    return event.patches or ([PatchEntry(event.patch)] if event.patch else [])


def search(
    text: str, logs: dict[str, PatchLog], read: Callable[[PatchLog], bytes]
) -> list[PatchLog]:
    """A name comes first. One upstream change may stand behind several patches."""
    named = matches(text, logs)
    if len(named) != 1 and (wanted := _as_ref(text)):
        found = [log for log in logs.values() if any(_same(wanted, r) for r in _refs(log))]
        found = found or [log for log in logs.values() if _header_cites(read(log), wanted)]
        if found:
            return found
        if not named:
            what = "pull request" if wanted.kind == "pull" else "commit"
            raise BadInput(
                f"no patch in the series or the ledger comes from {what} {wanted.value}",
                hint="`fork ledger` lists every event; `fork contains REF TAG` asks the upstream",
            )
    return [logs[find_name(text, logs, among="the series or the ledger")]]


def _as_ref(text: str) -> Ref | None:
    """Seven digits or more are a commit id, and 0005 is the start of a patch's name."""
    number = re.fullmatch(r"(?:#|(?=[1-9][0-9]{0,5}$))([0-9]+)", text)
    with suppress(BadInput):
        ref = parse_ref(f"pr:{number[1]}" if number else text)
        return None if ref.kind == "none" else ref
    return None


def _refs(log: PatchLog) -> Iterator[Ref]:
    words = set(log.refs)
    for _, entry in log.events:
        words.update(entry.refs, entry.commits, [entry.via] if entry.via else [])
    for word in words:
        with suppress(BadInput):
            yield parse_ref(word)


def _same(one: Ref, other: Ref) -> bool:
    if one.kind != other.kind or len({one.project, other.project} - {None}) > 1:
        return False
    if one.kind == "pull":
        return one.value == other.value
    return one.value.startswith(other.value) or other.value.startswith(one.value)


def _header_cites(patch: bytes, ref: Ref) -> bool:
    """A patch that is mapped to a commit often names its pull request only in its title."""
    header = _DIFF.split(patch, maxsplit=1)[0].decode(errors="replace")
    if ref.kind == "pull":
        pattern = rf"(?:\(#|\bPR:? ?#?|/pull/|/merge_requests/){ref.value}\b"
    else:
        pattern = rf"\b{ref.value}[0-9a-f]*\b"
    return re.search(pattern, header, re.IGNORECASE) is not None


class LedgerView(NamedTuple):
    upstream: str
    tag: str
    events: Sequence[Event]  # oldest first
    logs: Sequence[PatchLog]
    is_whole: bool  # otherwise, only the patches that were asked for
    damage: Sequence[BadInput]
    news: BadNews  # of the whole overlay, whichever patches were asked for
