"""A report as Markdown of a limited size. What needs attention is the last to go."""

import bisect
from dataclasses import replace

from fork.report import markdown
from fork.report.model import Block, Excerpt, Notice, Report, Table

# GitHub takes 65,536 characters; the rest is for what a workflow writes around the report.
PULL_REQUEST_BODY = 60_000
_LONGEST_TEXT = 500
_URGENCY = {"bad": 0, "error": 0, "warn": 1, "warning": 1, "good": 2, "plain": 3, "note": 3}
_SHORTENED = "Shortened to fit here. Run the command to see all of it."


def markdown_within(report: Report, size: int) -> str:
    """At most `size` bytes; empty if not even the title fits."""

    def keeping(most: int) -> str:
        return markdown.render(_shortened(report, most))

    whole = markdown.render(report)
    if len(whole.encode()) <= size:
        return whole
    tries = range(whole.count("\n") + 1)
    too_many = bisect.bisect_right(tries, size, key=lambda most: len(keeping(most).encode()))
    return keeping(too_many - 1) if too_many else ""


def _shortened(report: Report, most: int) -> Report:
    """With `most` blocks, and as many rows or lines in each."""
    ranks = [_URGENCY[block.level] if isinstance(block, Notice) else -1 for block in report.blocks]
    blocks = [_cut(report.blocks[index], most) for index in _most_urgent(ranks, most)]
    after = report.next and _clip(report.next)
    return replace(report, title=_clip(report.title), blocks=[*blocks, _SHORTENED], next=after)


def _cut(block: Block, most: int) -> Block:
    if isinstance(block, Table):
        cells = block.cells()
        kept = _most_urgent([min(_URGENCY[cell.tone] for cell in row) for row in cells], most)
        rows = [[cell._replace(text=_clip(cell.text)) for cell in cells[index]] for index in kept]
        return Table(block.columns, rows)
    if isinstance(block, Excerpt):
        last_lines = block.lines[max(len(block.lines) - most, 0) :]
        return Excerpt(_clip(block.caption), [_clip(line) for line in last_lines])
    if isinstance(block, Notice):
        details = [_clip(line) for line in block.details[:most]]
        return block._replace(message=_clip(block.message), details=details)
    return _clip(block)


def _most_urgent(ranks: list[int], most: int) -> list[int]:
    return sorted(sorted(range(len(ranks)), key=ranks.__getitem__)[:most])


def _clip(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
