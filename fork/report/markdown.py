"""Reports as GitHub's Markdown, in which nobody's text becomes markup, a link or a mention."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from fork.errors import located
from fork.report.model import Block, Cell, Excerpt, Notice, Report, Table
from fork.report.terminal import escape_line, printable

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


@lru_cache(maxsize=4096)
def escape(text: str) -> str:
    """One line that shows as `text`, in a paragraph, a heading, a list or a table."""
    text = _MARKUP.sub(r"\\\g<0>", printable(text).strip())
    text = _LIST_NUMBER.sub(r"\1\\\2", text)
    return _NOTIFYING.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)


def render(report: Report) -> str:
    parts = [f"### {escape(report.title)}"] if report.title else []
    parts += (_block(block) for block in report.blocks)
    if report.next:
        parts.append(f"**Next:** {_prose(report.next)}")
    return "\n\n".join(filter(None, parts)) + "\n"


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
    return "".join(
        _code(piece) if index % 2 else _between(piece) for index, piece in enumerate(pieces)
    )


def _between(text: str) -> str:
    words = text.strip()
    return text.replace(words, escape(words), 1)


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
