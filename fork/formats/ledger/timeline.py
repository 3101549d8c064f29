"""Lays the ledger out as a grid for its HTML page: a row for each patch, a column for each pin."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fork.formats.events import evidence, outcome, summary
from fork.ledger.events import Event, PatchEntry
from fork.ledger.patch_log import PatchLog


@dataclass(slots=True)
class TimelineMark:
    """One event in a patch's row. It stands for `times` events if the others only repeat it."""

    event: Event
    entry: PatchEntry
    column: int
    word: str
    lines: list[str]
    times: int = 1


@dataclass(slots=True)
class PinStay:
    """One cell of a row, `width` pins wide. Only a cell of one pin has marks."""

    width: int
    enters: bool  # the patch is carried at its left edge
    leaves: bool  # and at its right
    marks: list[TimelineMark] = field(default_factory=list)


class TimelineRow(NamedTuple):
    log: PatchLog
    marks: list[TimelineMark]
    spans: list[PinStay]


class Timeline:
    """`tags` head the columns. Regressed patches come first in `rows`, then the carried ones, and
    then those that left, latest first: the page opens at the newest release."""

    def __init__(self, events: Sequence[Event], logs: Sequence[PatchLog], pin: str) -> None:
        self.tags: list[str] = []
        self._latest: dict[str, int] = {}
        self._columns = {event.id: self._place(event) for event in events}
        self.pin_column = self._column(pin)
        self.rows = [self._row(log) for log in sorted(logs, key=self._rank)]

    def _rank(self, log: PatchLog) -> tuple[bool, bool, int, str]:
        left_at = self._columns.get(log.removal.id, 0) if log.removal else 0
        return not log.regression, log.state not in ("carried", "retiring"), -left_at, log.name

    def _place(self, event: Event) -> int:
        """The event's column. Only a bump opens a second one for a tag: any other event on an
        earlier tag came from a branch that lagged."""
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
