"""Patches across releases: a column for each stay on a pin, and a mark for each piece of news."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fork.ledger.events import Event, PatchEntry
from fork.ledger.patch_log import PatchLog
from fork.report.events import evidence, outcome, summary


@dataclass(slots=True)
class TimelineMark:
    """One event in a patch's life. It stands for `times` of them if they only repeat it."""

    event: Event
    mention: PatchEntry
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
    life: PatchLog
    entries: list[TimelineMark]
    spans: list[PinStay]


class Timeline:
    def __init__(self, events: Sequence[Event], lives: Sequence[PatchLog], pin: str) -> None:
        self.tags: list[str] = []
        self._latest: dict[str, int] = {}
        self._columns = {event.id: self._place(event) for event in events}
        self.pin_column = self._column(pin)
        rows = [self._row(life) for life in sorted(lives, key=lambda life: life.name)]
        self.rows = sorted(
            rows,
            key=lambda row: (
                not row.life.regression,
                row.life.state not in ("carried", "retiring"),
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

    def _row(self, life: PatchLog) -> TimelineRow:
        entries: list[TimelineMark] = []
        for event, mention in life.moments:
            lines = evidence(event, mention) or [summary(event)]
            entry = TimelineMark(
                event, mention, self._columns[event.id], outcome(event, mention), lines
            )
            last = entries[-1] if entries else None
            if last and (last.column, last.word, last.lines) == (entry.column, entry.word, lines):
                entry.times += entries.pop().times
            entries.append(entry)
        return TimelineRow(life, entries, list(self._spans(life, entries)))

    def _spans(self, life: PatchLog, entries: list[TimelineMark]) -> Iterator[PinStay]:
        cells: dict[int, list[TimelineMark]] = {}
        if not entries:
            cells[self.pin_column] = []
        elif entries[0].event.kind == "bumped" and entries[0].column:
            cells[entries[0].column - 1] = []  # listed by hand before its first event
        for entry in entries:
            marks = cells.setdefault(entry.column, [])
            if marks and marks[-1].word == entry.word:
                marks.pop()
            marks.append(entry)
        position, carried, last = 0, False, max(cells)
        for column, marks in sorted(cells.items()):
            if column > position:
                yield PinStay(column - position, carried, carried)
            has_left = bool(marks) and marks[-1].word in ("retired", "dropped")
            stays = not has_left and not (column == last and life.state == "unlisted")
            yield PinStay(1, carried, stays, marks)
            position, carried = column + 1, stays
        if position < len(self.tags):
            yield PinStay(len(self.tags) - position, carried, carried)
