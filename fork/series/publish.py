"""Writes a command's changes, and keeps FORK.md in step with the series, map and ledger."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from fork.errors import BadInput, ForkError, Refused
from fork.formats.fork_md import (
    PAGE_NAME,
    Page,
    marked_page,
    read_page,
    section_lines,
    without_evidence,
)
from fork.ledger.ledger import Ledger
from fork.ledger.patch_log import bad_news, patch_logs
from fork.overlay.overlay import Overlay

_LINES_SHOWN = 5  # of each side of a stale section; enough to see what is wrong


def publish(overlay: Overlay) -> list[str]:
    """Write a command's changes, with FORK.md brought up to date, in one step. Returns the paths
    that changed."""
    if page := marked_page(overlay):
        with suppress(BadInput):  # a damaged ledger must not stop a command that does not need it
            stage_page(overlay, page)
    return overlay.publish()


def has_section(overlay: Overlay) -> bool:
    """Whether FORK.md has the markers. Broken ones count, so that `check` reports them."""
    try:
        return read_page(overlay).line is not None
    except BadInput:
        return True


def page_faults(overlay: Overlay, ledger: Ledger) -> tuple[list[ForkError], list[ForkError]]:
    """The problems and the warnings of FORK.md. It is only a warning if the page lacks a patch
    that was listed by hand, or the line on a failed gate."""
    page, tag = read_page(overlay), overlay.config.upstream.tag
    logs = list(patch_logs(overlay, ledger.events).values())
    news = bad_news(logs, ledger.events)
    wanted = _meaning(section_lines(logs, tag, news))
    older = {_plain(without_evidence(line)): line for line in wanted.values()}
    found = _meaning(older.get(_plain(line), line) for line in page.section)
    if found.keys() == wanted.keys():
        return [], []
    extra, lacking = found.keys() - wanted.keys(), wanted.keys() - found.keys()
    details = [f"- {line}" for key, line in found.items() if key in extra][:_LINES_SHOWN]
    details += [f"+ {line}" for key, line in wanted.items() if key in lacking][:_LINES_SHOWN]
    fault = partial(Refused, hint="run `fork ledger --update`", file=PAGE_NAME, line=page.line)
    recorded = [log for log in logs if log.events]
    of_patches = news._replace(failed_gate=None)
    if extra or (recorded and lacking & _meaning(section_lines(recorded, tag, of_patches)).keys()):
        return [fault("the ledger's section is out of date", details=details)], []
    if lacking - _meaning(section_lines(logs, tag, of_patches)).keys():
        return [], [fault("the ledger's section does not say that the newest gate failed")]
    if logs:
        return [], [fault("the ledger's section lacks patches that were listed by hand")]
    return [], []


def stage_page(overlay: Overlay, page: Page) -> None:
    events = Ledger(overlay).events
    logs = list(patch_logs(overlay, events).values())
    lines = section_lines(logs, overlay.config.upstream.tag, bad_news(logs, events))
    if list(map(_plain, filter(str.strip, page.section))) != list(_meaning(lines)):
        overlay.write(PAGE_NAME, page.with_section(lines))


def _meaning(lines: Iterable[str]) -> dict[str, str]:
    return {_plain(line): line for line in lines if line.strip()}


def _plain(line: str) -> str:
    """A Markdown formatter may pad the table's columns."""
    return re.sub(r"\|:?-+:?(?=\|)", "|-", re.sub(r"\s*\|\s*", "|", line.strip()))
