"""The ledger as one HTML page that needs no network and no script."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from fork.errors import BadInput, located
from fork.formats import events, fork_md
from fork.formats.ledger import plots
from fork.formats.ledger.text import render as render_text
from fork.formats.ledger.timeline import Timeline
from fork.formats.overlay_report import OverlayReport
from fork.formats.report import Notice, Report, count
from fork.formats.terminal import printable
from fork.ledger.events import Event
from fork.ledger.measurements import BaselineComparison
from fork.ledger.patch_log import LedgerView, PatchLog
from fork.ledger.receipts import CANDIDATE, ProbeResult, Promotion, Receipt, Receipts, detail_of
from fork.overlay.upstream_map import parse_ref

if TYPE_CHECKING:
    import jinja2

ATTESTS = False
FOR_SCANNERS = False
_FORGE = re.compile(r"(?:https://|ssh://git@|git@)(git(?:hub|lab)\.com)[:/]([\w./-]+?)(?:\.git)?/?")


class _Symbol(NamedTuple):
    """How a mark is drawn. Shape and glyph tell marks apart, so colour is never the only sign."""

    shape: str
    glyph: str
    meaning: str


_SYMBOLS = {
    "added": _Symbol("step", "+", "joined the series"),
    "restored": _Symbol("step", "↺", "carried again"),
    "retired": _Symbol("step", "✓", "released by history and the gate"),
    "dropped": _Symbol("step", "✕", "given up, with a reason"),
    "kept": _Symbol("history", "→", "carried on to this release"),
    "merged": _Symbol("history", "≈", "carried on, after a conflict"),
    "proposed": _Symbol("history", "↓", "its fix is in this release"),
    "required": _Symbol("traffic", "R", "fails without it"),
    "retirable": _Symbol("traffic", "✓", "passes without it"),
    "waived": _Symbol("traffic", "W", "excused from a probe"),
    "passes": _Symbol("traffic", "P", "passes with it; not tried without"),
    "disputed": _Symbol("traffic", "D", "passes without it, against history"),
    "unprobed": _Symbol("traffic", "U", "no probe guards it"),
    "inconclusive": _Symbol("traffic", "?", "could not be judged"),
    "still-broken": _Symbol("traffic", "!", "the bug is still there"),
    "blind": _Symbol("traffic", "B", "the probe cannot see the bug"),
    "broken": _Symbol("traffic", "✕", "fails with it and without"),
    "harmful": _Symbol("traffic", "H", "fails only with it"),
}
_COMPARISON_TONES = {"same": "good", "differs": "bad", "slower": "bad", "unknown": "warn"}


def render(view: LedgerView) -> Report:
    project = view.upstream.rstrip("/").rpartition("/")[2].removesuffix(".git")
    frame = {"body": "ledger/overlay.html.j2", "subject": f"{project} at {view.tag}"}
    return replace(render_text(view), document=_fill_with(view, "page", at="", **frame))


def part_of_page(view: LedgerView, path: str) -> str:
    """One overlay's ledger, for `page_of_many`."""
    return _fill_with(view, "overlay", at=f"{_anchor(path)}:")


def page_of_many(overview: Report, overlays: Sequence[OverlayReport]) -> str:
    """The `document` of each one's report is its `part_of_page`, if it could be read."""
    return _fill(
        "page",
        body="ledger/many.html.j2",
        subject=count(len(overlays), "overlay"),
        overlays=overlays,
        states=Counter(each.state for each in overlays),
        notes=[b for b in overview.blocks if isinstance(b, Notice) and b.level == "note"],
        anchor=_anchor,
        located=located,
    )


def _anchor(path: str) -> str:
    """An overlay's anchor: its path, so that a link outlasts a change of order."""
    return quote(os.fsencode(path))


def _fill(template: str, **values: Any) -> str:
    text = _templates().get_template(f"ledger/{template}.html.j2").render(values)
    # A CI runner takes ##[ for a command, wherever in its log it stands.
    return text.replace("##[", "##&#91;")


@cache
def _templates() -> "jinja2.Environment":
    import jinja2  # slow to load, and only this format needs it

    return jinja2.Environment(
        loader=jinja2.PackageLoader("fork"),
        autoescape=True,
        # What a macro gives is markup, made of values that came through here.
        finalize=lambda value: value if hasattr(value, "__html__") else printable(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )


def _fill_with(view: LedgerView, template: str, **more: str) -> str:
    timeline = Timeline(view.events, view.logs, view.tag)
    receipts = dict(_receipts(view))
    gates = [(e, receipts[e.id]) for e in view.events if e.id in receipts and view.is_whole]
    used = {mark.word for row in timeline.rows for mark in row.marks}
    symbols = {word: symbol for word, symbol in _SYMBOLS.items() if word in used}
    symbols |= {word: _Symbol("history", "·", "") for word in sorted(used - symbols.keys())}
    return _fill(
        template,
        **more,
        view=view,
        timeline=timeline,
        warnings=events.notices(view.news),
        states=Counter(_state(row.log) for row in timeline.rows),
        state=_state,
        symbols=symbols,
        tones={
            word: events.toned(word).tone
            for word in (*symbols, "retiring", "unlisted", "regressed")
        },
        places={e.id: (n, e.tag, events.when(e)) for n, e in enumerate(view.events, 1)},
        link=cache(partial(_link, view.upstream)),
        details=lambda event: _details(event, receipts.get(event.id)),
        plots=plots.plots_of(gates),
        machines=list(plots.machine_changes(gates)),
        comparisons=_comparisons(gates),
        comparison_tones=_COMPARISON_TONES,
        newest_gate=gates[-1] if gates else None,
        count=count,
        duration=plots.duration,
        label=events.labelled,
        short=events.short_ref,
        state_label=fork_md.state_label,
        summary=events.summary,
    )


def _state(log: PatchLog) -> str:
    return "regressed" if log.regression else log.state


def _link(upstream: str, word: str) -> str | None:
    """Where a REF can be read, if upstream is on a forge whose addresses we know."""
    with suppress(BadInput):
        ref = parse_ref(word)
        if ref.project:
            return ref.text
        if ref.kind in ("commit", "pull") and (forge := _FORGE.fullmatch(upstream)):
            pulls = "pull" if forge[1] == "github.com" else "-/merge_requests"
            folder = pulls if ref.kind == "pull" else "commit"
            return f"https://{forge[1]}/{forge[2]}/{folder}/{ref.value}"
    return None


def _receipts(view: LedgerView) -> Iterator[tuple[str, Receipt]]:
    """Each event's id and receipt. One that cannot be read still shows as an event."""
    for event in (event for event in view.events if event.kind == "gated"):
        with suppress(BadInput):
            receipt = detail_of(event, Receipt)
            if any(arm.role == CANDIDATE for arm in receipt.arms):
                yield event.id, receipt


def _comparisons(gates: Receipts) -> list[tuple[Event, list[tuple[str, BaselineComparison]]]]:
    """Each release's newest comparison with its baseline, by probe; newest release first."""
    by_tag: dict[str, tuple[Event, list[tuple[str, BaselineComparison]]]] = {}
    for event, receipt in reversed(gates):
        if made := [(p.name, p.comparison) for p in receipt.candidate.probes if p.comparison]:
            by_tag.setdefault(event.tag, (event, made))
    return list(by_tag.values())


def _details(event: Event, receipt: Receipt | None) -> Iterator[str]:
    """What each arm of a gate was sent, or where a promotion went."""
    with suppress(BadInput):
        if event.kind == "promoted":
            yield from (f"{t.name} is {t.digest}" for t in detail_of(event, Promotion).targets)
    for arm in receipt.arms if receipt else ():
        counts = map(_sent, arm.probes)
        yield f"{arm.name} at {arm.tag}: {'; '.join([*counts, *arm.faults]) or arm.state}"


def _sent(probe: ProbeResult) -> str:
    result = f"{probe.failures} of {probe.requests} failed" if probe.boots else probe.outcome
    if probe.comparison and probe.comparison.outcome in ("differs", "slower"):
        result += f", {probe.comparison.outcome}"
    return f"{probe.name}{' (advisory)' * probe.advisory} {result}"
