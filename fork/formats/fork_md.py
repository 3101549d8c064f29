"""The table of patches in FORK.md.

It holds one row a patch, in the order of their names, and only what changes when that patch
arrives or leaves. So a gate or a bump on one branch does not collide with work on another.
Only bad news breaks that order: it stands above the table, and a regressed patch is its first row.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from fork.errors import BadInput
from fork.formats.events import evidence_note, labelled, notices, short_ref
from fork.formats.markdown import escape, table_lines
from fork.formats.report import Table
from fork.ledger.patch_log import BadNews, PatchLog
from fork.overlay.overlay import Overlay
from fork.overlay.textfile import TextFile

PAGE_NAME = "FORK.md"
START, END = "<!-- forkgate:ledger -->", "<!-- /forkgate:ledger -->"
_MARKER = re.compile(r" {0,3}<!--\s*(/?)forkgate:ledger\s*-->\s*")
_FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})")


def patch_table(logs: Sequence[PatchLog], pin: str) -> Table:
    rows = [
        (
            labelled(log.name, log.kind),
            origin(log),
            log.first_tag or pin,
            state_label(log),
            _why(log),
        )
        for log in sorted(logs, key=lambda log: (not log.regression, log.name))
        if log.state != "unlisted"
    ]
    return Table(("patch", "upstream", "since", "state", "why"), rows)


def section_lines(logs: Sequence[PatchLog], pin: str, news: BadNews) -> list[str]:
    """What belongs between the markers."""
    warnings = (f"**Warning:** {escape(notice.message)}" for notice in notices(news))
    heading = [line for warning in warnings for line in (warning, "")]
    return ["", *heading, *table_lines(patch_table(logs, pin)), ""]


def without_evidence(row: str) -> str:
    """The row as earlier releases wrote it, which is no fault in a page."""
    return re.sub(r"; evidence: [^;|]*(?= \|$)", "", row)


def origin(log: PatchLog) -> str:
    """The upstream changes that the patch is mapped to."""
    return " ".join(map(short_ref, log.refs)) or "not mapped"


def state_label(log: PatchLog) -> str:
    said = f"{log.state} at {log.removal.tag}" if log.removal else log.state
    return f"regressed at {log.regression.event.tag}, {said}" if log.regression else said


class Page:
    """FORK.md and its marked section. `line` is that of the start marker, if there is one."""

    def __init__(self, data: bytes) -> None:
        self._text = TextFile(data, PAGE_NAME)
        markers = list(_markers(self._text.lines))
        if markers and [is_end for _, is_end in markers] != [False, True]:
            raise BadInput(
                "the ledger's markers do not make one pair",
                hint=f"keep one line {START}, and below it one line {END}",
                file=PAGE_NAME,
                line=markers[-1][0] + 1,
            )
        self.line = markers[0][0] + 1 if markers else None
        self.section = self._text.lines[self.line : markers[1][0]] if markers else []

    def with_section(self, lines: Sequence[str]) -> bytes:
        assert self.line is not None
        for _ in self.section:
            self._text.delete(self.line)
        for index, line in enumerate(lines, self.line):
            self._text.insert(index, line)
        self.section = list(lines)
        return self._text.render()


def read_page(overlay: Overlay) -> Page:
    data = overlay.read(PAGE_NAME) or b""
    return Page(data if b"forkgate:ledger" in data.replace(b"\0", b"") else b"")


def marked_page(overlay: Overlay) -> Page | None:
    """The page, if it has a section that can be written. `check` reports one that cannot."""
    with suppress(BadInput):
        page = read_page(overlay)
        if page.line and (overlay.root / PAGE_NAME).resolve().is_relative_to(
            overlay.root.resolve()
        ):
            return page
    return None


def _why(log: PatchLog) -> str:
    """The reason for its regression, or else for its removal or its latest arrival."""
    if log.regression:
        return " ".join(log.regression.reason.split())
    reasons = (event.reason for event, _ in reversed(log.events) if event.patch and event.reason)
    reason = log.removal.reason if log.removal else log.reason or next(reasons, None)
    return " ".join((reason or "").split()) + (evidence_note(log.removal) if log.removal else "")


def _markers(lines: Sequence[str]) -> Iterator[tuple[int, bool]]:
    """Each marker's line, and whether it is the end marker. One in a code block does not count."""
    fence = ""
    for index, line in enumerate(lines):
        if found := _FENCE.match(line):
            fence = "" if fence and found[1].startswith(fence) else fence or found[1]
        elif not fence and (marker := _MARKER.fullmatch(line)):
            yield index, bool(marker[1])
