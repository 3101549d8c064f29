"""Reports as GitHub's Markdown, in which nobody's text becomes markup, a link or a mention."""

import bisect
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from fork.errors import located
from fork.formats.report import Block, Cell, Excerpt, Notice, Report, Table
from fork.formats.terminal import escape_line, printable

_MARKUP = re.compile(
    r"""[\\`*\[\]<>|&~$]
      | (?<![^\W_])_ | _(?![^\W_])     # inside a word it is no emphasis
      | :(?=:|//) | (?<=:): | (?<=www)\.  # workflow commands, and links that make themselves
      | ^[-+=\#] | \#$""",
    re.VERBOSE | re.IGNORECASE,
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
# GitHub finds mentions, issues and emoji after parsing, so a backslash does not stop it.
_NOTIFYING = re.compile(r"@(?=\w)|#(?=\d)|\bGH-(?=\d)|(?<![:\w]):(?=[\w+-]+:)", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "&#8203;"
_COMMAND = re.compile(r"(?<![^\s(])`(\S.*?)`(?=[.,;:)]*(?:\s|$))")
# GitHub takes 65,536 characters; the rest is for what a workflow writes around the report.
PULL_REQUEST_BODY = 60_000
_LONGEST_TEXT = 500  # of a line in a shortened report, so that no one line crowds out the others
_URGENCY = {"bad": 0, "error": 0, "warn": 1, "warning": 1, "good": 2, "plain": 3, "note": 3}
_SHORTENED = "Shortened to fit here. Run the command to see all of it."


def render(report: Report) -> str:
    parts = [f"### {escape(report.title)}"] if report.title else []
    parts += (_block(block) for block in report.blocks)
    if report.next:
        parts.append(f"**Next:** {_prose(report.next)}")
    return "\n\n".join(filter(None, parts)) + "\n"


def markdown_within(report: Report, size: int) -> str:
    """The report in at most `size` bytes, the most urgent parts kept; empty if nothing fits."""

    def keeping(most: int) -> str:
        return render(_shortened(report, most))

    whole = render(report)
    if len(whole.encode()) <= size:
        return whole
    tries = range(whole.count("\n") + 1)
    too_many = bisect.bisect_right(tries, size, key=lambda most: len(keeping(most).encode()))
    return keeping(too_many - 1) if too_many else ""


@lru_cache(maxsize=4096)
def escape(text: str) -> str:
    """One line that shows as `text`, in a paragraph, a heading, a list or a table."""
    text = _MARKUP.sub(r"\\\g<0>", printable(text).strip())
    text = _LIST_NUMBER.sub(r"\1\\\2", text)
    return _NOTIFYING.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)


def table_lines(table: Table) -> list[str]:
    return [
        _row(escape(column[:1].upper() + column[1:]) for column in table.columns),
        _row("---" for _ in table.columns),
        *(_row(map(_cell, row)) for row in table.cells()),
    ]


def _block(block: Block) -> str:
    if isinstance(block, Table):
        return "\n".join(table_lines(block)) if block.rows else ""
    if isinstance(block, Excerpt):
        return f"{_prose(block.caption)}\n\n{_fenced(block.lines)}"
    if isinstance(block, Notice):
        return _notice(block)
    return _prose(block)


def _notice(notice: Notice) -> str:
    message = located(notice.message, notice.file, notice.line)
    parts = [f"**{notice.level.capitalize()}:** {escape(message)}"]
    parts += [_fenced(notice.details)] if notice.details else []
    parts += [f"Hint: {_prose(notice.hint)}"] if notice.hint else []
    return "\n".join(f"> {line}".rstrip() for line in "\n\n".join(parts).split("\n"))


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _cell(cell: Cell) -> str:
    text = escape(cell.text)
    return (
        f"**{text}**" if cell.tone == "bad" and text[:1].isalnum() and text[-1].isalnum() else text
    )


def _prose(text: str) -> str:
    """A sentence of ours: a command in backticks becomes code, so that it can be copied."""
    pieces = _COMMAND.split(printable(text).strip())
    pieces[1::2] = map(_code, pieces[1::2])
    pieces[::2] = (piece.replace(piece.strip(), escape(piece.strip()), 1) for piece in pieces[::2])
    return "".join(pieces)


def _code(text: str) -> str:
    fence = "`" * (_longest_backticks(text) + 1)
    gap = " " if "`" in text else ""
    return f"{fence}{gap}{text}{gap}{fence}".replace("##[", "##\\[")


def _fenced(lines: Sequence[str]) -> str:
    body = "".join(f"{escape_line(line)}\n" for line in lines)
    fence = "`" * max(3, _longest_backticks(body) + 1)
    return f"{fence}text\n{body}{fence}"


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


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
    """The positions of the `most` lowest ranks, in their own order."""
    return sorted(sorted(range(len(ranks)), key=ranks.__getitem__)[:most])


def _clip(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…"
