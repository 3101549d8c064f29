"""Ledger events and bad news in words, the same in a terminal, in Markdown and in HTML."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable

from fork.formats.report import Cell, Notice, Tone, count
from fork.ledger.events import Event, PatchEntry
from fork.ledger.patch_log import BadNews
from fork.overlay.inventory import ItemKind

_ACTIONS = {"keep": "kept", "propose": "proposed", "conflict": "merged", "review": "kept"}
_TONES: dict[str, Tone] = {
    **dict.fromkeys(("retired", "retirable", "required", "passes", "promoted"), "good"),
    **dict.fromkeys(("proposed", "waived", "disputed", "unprobed", "inconclusive"), "warn"),
    **dict.fromkeys(("dropped", "restored", "retiring", "unlisted"), "warn"),
    **dict.fromkeys(("still-broken", "blind", "broken", "harmful", "regressed"), "bad"),
}


def toned(word: str) -> Cell:
    """A state, an action or a verdict, with the tone that it has in every table."""
    return Cell(word, _TONES.get(word, "plain"))


def labelled(name: str, kind: ItemKind) -> str:
    """The name for a table's PATCH column, marked if it is a workaround."""
    return name if kind == "patch" else f"{name} ({kind})"


def counted(kinds: Iterable[ItemKind]) -> str:
    """As in "2 patches and 1 workaround"."""
    numbers = Counter(kinds) or {"patch": 0}
    return " and ".join(count(number, kind) for kind, number in sorted(numbers.items()))


def outcome(event: Event, entry: PatchEntry) -> str:
    """What the event meant for this patch, in one word."""
    if event.kind == "bumped" and entry.action:
        return _ACTIONS.get(entry.action, entry.action)
    if event.kind == "gated" and entry.verdict:
        return entry.verdict
    return event.kind


def evidence(event: Event, entry: PatchEntry) -> list[str]:
    """Why, a line at a time: first what a person said, then what history or the gate found."""
    said = (event.reason or "").splitlines() if event.patch else []
    found = [line for line in (entry.reason or "").splitlines() if line not in said]
    if event.evidence:
        said[:1] = ["".join(said[:1]) + evidence_note(event)]
    if (
        entry.history
        and event.kind != "gated"
        and not (found and found[0].startswith(entry.history))
    ):
        found[:1] = [": ".join([entry.history, *found[:1]])]
    found += (
        f"merged {merge['path']}:{merge['line']}, where git would stop: {merge['why']}"
        for merge in event.detail.get("merges", {}).get(entry.name, ())
    )
    if event.kind == "added" and not said + found and entry.refs:
        return [f"from {' '.join(map(short_ref, entry.refs))}"]
    return said + found or [line for line in (event.reason or "").splitlines() if line]


def evidence_note(event: Event) -> str:
    """The kinds of evidence that a retirement had, to follow its reason."""
    if not (kinds := event.evidence):
        return ""
    named = ["upstream's tests" if kind == "tests" else kind for kind in kinds if kind != "traffic"]
    traffic = "live traffic" if "traffic" in kinds else "no traffic was sent"
    return f"; evidence: {', '.join([*named, traffic])}"


def summary(event: Event) -> str:
    """The whole event on one line."""
    if event.patch:
        lines = evidence(event, event.entry_for(event.patch) or PatchEntry(event.patch))
        return lines[0] if lines else ""
    parts = [f"from {event.before.tag}"] if event.kind == "bumped" and event.before else []
    parts += (event.reason or "").splitlines()[:1]
    parts += ["by `fork refresh`"] if "refresh" in event.detail else []
    if event.kind in ("bumped", "gated") and event.patches:
        tally = Counter(outcome(event, entry) for entry in event.patches)
        parts.append(", ".join(f"{number} {word}" for word, number in tally.items()))
    if event.artifact:
        parts.append("artifact " + re.sub(r"([0-9a-f]{12})[0-9a-f]{28,}", r"\1", event.artifact))
    return "; ".join(parts)


def short_ref(word: str) -> str:
    return word[:12] if re.fullmatch(r"[0-9a-fA-F]{13,}", word) else word


def when(event: Event) -> str:
    return event.time[:16].replace("T", " ")


def notices(news: BadNews) -> list[Notice]:
    """The warnings that head every view of the ledger."""
    found = [
        Notice(
            "warning",
            f"{name} has regressed at {event.tag}: {' '.join(reason.split())}",
            f"run `fork restore {shlex.quote(name)}`, then `fork gate`",
        )
        for name, (event, reason) in sorted(news.regressed.items())
    ]
    if gate := news.failed_gate:
        said = [f"the newest gate failed at {gate.tag}", *(gate.reason or "").splitlines()[:1]]
        found.append(Notice("warning", ": ".join(said)))
    return found
