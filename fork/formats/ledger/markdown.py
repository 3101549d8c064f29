"""The ledger as Markdown: bad news, then FORK.md's table of patches, then the events."""

from dataclasses import replace

from fork.formats import markdown
from fork.formats.events import notices
from fork.formats.fork_md import patch_table
from fork.formats.ledger.text import render as render_text
from fork.formats.report import Report
from fork.ledger.patch_log import LedgerView

ATTESTS = False
FOR_SCANNERS = False


def render(view: LedgerView) -> Report:
    report = render_text(view)
    blocks = list(report.blocks)
    if view.is_whole:
        blocks.insert(len(notices(view.news)), patch_table(view.logs, view.tag))
    return replace(report, document=markdown.render(Report(report.title, blocks)))
