"""The ledger as one HTML page that needs no network and no script."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

import jinja2

from fork.errors import BadInput
from fork.formats import events, fork_md
from fork.formats.events import evidence, notices, outcome, summary
from fork.formats.terminal import printable
from fork.ledger.events import Event, PatchEntry
from fork.ledger.patch_log import LedgerView, PatchLog
from fork.ledger.receipts import Promotion, Receipt, detail_of
from fork.overlay.upstream_map import parse_ref

_FORGE = re.compile(r"(?:https://|ssh://git@|git@)(git(?:hub|lab)\.com)[:/]([\w./-]+?)(?:\.git)?/?")


@dataclass(slots=True)
class TimelineMark:
    """One event in a patch's life. It stands for `times` of them if they only repeat it."""

    event: Event
    entry: PatchEntry
    column: int
    word: str
    lines: list[str]
    times: int = 1


@dataclass(slots=True)
class PinStay:
    """Neighbouring cells of a row. Only a single cell has marks."""

    width: int
    enters: bool  # the patch is carried at its left edge
    leaves: bool  # and at its right
    marks: list[TimelineMark] = field(default_factory=list)


class TimelineRow(NamedTuple):
    log: PatchLog
    row_marks: list[TimelineMark]
    spans: list[PinStay]


class Timeline:
    def __init__(self, events: Sequence[Event], logs: Sequence[PatchLog], pin: str) -> None:
        self.tags: list[str] = []
        self._latest: dict[str, int] = {}
        self._columns = {event.id: self._place(event) for event in events}
        self.pin_column = self._column(pin)
        rows = [self._row(log) for log in sorted(logs, key=lambda log: log.name)]
        self.rows = sorted(
            rows,
            key=lambda row: (
                not row.log.regression,
                row.log.state not in ("carried", "retiring"),
            ),
        )

    def _place(self, event: Event) -> int:
        """Only a bump returns to a tag. Another event there came from a branch that lagged."""
        if event.before:
            self._column(event.before.tag)
        if event.kind == "bumped" and self.tags[-1:] != [event.tag]:
            self._latest.pop(event.tag, None)
        return self._column(event.tag)

    def _column(self, tag: str) -> int:
        if tag not in self._latest:
            self._latest[tag] = len(self.tags)
            self.tags.append(tag)
        return self._latest[tag]

    def _row(self, log: PatchLog) -> TimelineRow:
        row_marks: list[TimelineMark] = []
        for event, entry in log.events:
            lines = evidence(event, entry) or [summary(event)]
            mark = TimelineMark(event, entry, self._columns[event.id], outcome(event, entry), lines)
            last = row_marks[-1] if row_marks else None
            if last and (last.column, last.word, last.lines) == (mark.column, mark.word, lines):
                mark.times += row_marks.pop().times
            row_marks.append(mark)
        return TimelineRow(log, row_marks, list(self._spans(log, row_marks)))

    def _spans(self, log: PatchLog, row_marks: list[TimelineMark]) -> Iterator[PinStay]:
        cells: dict[int, list[TimelineMark]] = {}
        if not row_marks:
            cells[self.pin_column] = []
        elif row_marks[0].event.kind == "bumped" and row_marks[0].column:
            cells[row_marks[0].column - 1] = []  # listed by hand before its first event
        for mark in row_marks:
            marks = cells.setdefault(mark.column, [])
            if marks and marks[-1].word == mark.word:
                marks.pop()
            marks.append(mark)
        position, carried, last = 0, False, max(cells)
        for column, marks in sorted(cells.items()):
            if column > position:
                yield PinStay(column - position, carried, carried)
            has_left = bool(marks) and marks[-1].word in ("retired", "dropped")
            stays = not has_left and not (column == last and log.state == "unlisted")
            yield PinStay(1, carried, stays, marks)
            position, carried = column + 1, stays
        if position < len(self.tags):
            yield PinStay(len(self.tags) - position, carried, carried)


class Mark(NamedTuple):
    """The shape says who speaks, and the glyph says what, so that colour is never the only sign."""

    shape: str
    glyph: str
    meaning: str


_MARKS = {
    "added": Mark("step", "+", "joined the series"),
    "restored": Mark("step", "↺", "carried again"),
    "retired": Mark("step", "✓", "released by both witnesses"),
    "dropped": Mark("step", "✕", "given up without them"),
    "kept": Mark("history", "→", "carried on to this release"),
    "merged": Mark("history", "≈", "carried on, after a conflict"),
    "proposed": Mark("history", "↓", "its fix is in this release"),
    "required": Mark("traffic", "R", "fails without it"),
    "retirable": Mark("traffic", "✓", "passes without it"),
    "waived": Mark("traffic", "W", "excused from a probe"),
    "disputed": Mark("traffic", "D", "passes without it, against history"),
    "unprobed": Mark("traffic", "U", "no probe guards it"),
    "inconclusive": Mark("traffic", "?", "could not be judged"),
    "still-broken": Mark("traffic", "!", "the bug is still there"),
    "blind": Mark("traffic", "B", "the probe cannot see the bug"),
    "broken": Mark("traffic", "✕", "fails with it and without"),
    "harmful": Mark("traffic", "H", "fails only with it"),
}


def ledger_page(view: LedgerView) -> str:
    timeline = Timeline(view.events, view.logs, view.tag)
    used = {mark.word for row in timeline.rows for mark in row.row_marks}
    marks = {word: mark for word, mark in _MARKS.items() if word in used}
    marks |= {word: Mark("history", "·", "") for word in sorted(used - marks.keys())}
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("fork"),
        # Every value is escaped here. Autoescape does it anew for each repeat, in twice the time.
        finalize=cache(_as_text),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    return templates.get_template("ledger.html.j2").render(
        view=view,
        timeline=timeline,
        project=view.upstream.rstrip("/").rpartition("/")[2].removesuffix(".git"),
        warnings=notices(view.news),
        states=Counter(_state(row.log) for row in timeline.rows),
        state=_state,
        marks=marks,
        tones={
            word: events.toned(word).tone for word in (*marks, "retiring", "unlisted", "regressed")
        },
        places={e.id: (n, e.tag, events.when(e)) for n, e in enumerate(view.events, 1)},
        link=cache(partial(_link, view.upstream)),
        particulars=_particulars,
        short=events.short_ref,
        state_label=fork_md.state_label,
        summary=events.summary,
    )


def _state(log: PatchLog) -> str:
    return "regressed" if log.regression else log.state


def _as_text(value: object) -> str:
    return html.escape(printable(str(value))).replace("##[", "##&#91;")


def _link(upstream: str, word: str) -> str | None:
    """Where a REF can be read, if upstream is on a forge whose addresses we know."""
    with suppress(BadInput):
        ref = parse_ref(word)
        if ref.project:
            return ref.text
        if ref.kind != "none" and (forge := _FORGE.fullmatch(upstream)):
            pulls = "pull" if forge[1] == "github.com" else "-/merge_requests"
            folder = pulls if ref.kind == "pull" else "commit"
            return f"https://{forge[1]}/{forge[2]}/{folder}/{ref.value}"
    return None


def _particulars(event: Event) -> Iterator[str]:
    """What each arm of a gate was sent, or where a promotion went."""
    with suppress(BadInput):
        if event.kind == "promoted":
            yield from (f"{t.name} is {t.digest}" for t in detail_of(event, Promotion).targets)
        for arm in detail_of(event, Receipt).arms if event.kind == "gated" else ():
            counts = [f"{p.name} {p.failures} of {p.requests} failed" for p in arm.probes]
            yield f"{arm.name} at {arm.tag}: {'; '.join([*counts, *arm.faults]) or arm.state}"
