"""Reports as text: coloured and wrapped on a terminal, plain and whole in a log."""

import re
from typing import TextIO

from fork.errors import located
from fork.formats.report import Block, Cell, Excerpt, Notice, Report, Table, Tone

_UNPRINTABLE = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDEST_STATE = 14  # a column no wider than this holds words such as `inconclusive`
_STYLES: dict[Tone, str] = {"good": "green", "warn": "yellow", "bad": "bold red", "plain": ""}
_LEVEL_TONES: dict[str, Tone] = {"error": "bad", "warning": "warn", "note": "plain"}


def show(report: Report, stream: TextIO) -> None:
    blocks: list[Block] = [report.title] if report.title else []
    blocks += (block for block in report.blocks if not isinstance(block, Table) or block.rows)
    if report.next:
        blocks.append(f"next: {report.next}")
    write = _write_styled if stream.isatty() else _write_plain
    for previous, block in zip([None, *blocks], blocks, strict=False):
        if previous is not None and not (
            isinstance(block, Notice) and isinstance(previous, Notice)
        ):
            stream.write("\n")
        write(block, stream)
    stream.flush()


def printable(text: str) -> str:
    """One line, with control characters spelled out."""
    if text.isprintable():
        return text
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def escape_line(text: str) -> str:
    """One line that neither a terminal nor a CI runner takes for a command."""
    text = printable(text)
    if text.lstrip().startswith("::"):
        text = text.replace("::", "\\::", 1)
    return text.replace("##[", "##\\[")


def _lines(block: str | Excerpt | Notice) -> list[Cell]:
    if isinstance(block, str):
        return [Cell(block)]
    if isinstance(block, Excerpt):
        return [Cell(block.caption), *(Cell(f"    {line}") for line in block.lines)]
    headline = f"{block.level}: {located(block.message, block.file, block.line)}"
    return [
        Cell(headline, _LEVEL_TONES[block.level]),
        *(Cell(f"  {detail}") for detail in block.details),
        *([Cell(f"hint: {block.hint}")] if block.hint else []),
    ]


def _write_plain(block: Block, stream: TextIO) -> None:
    if not isinstance(block, Table):
        stream.writelines(escape_line(line.text) + "\n" for line in _lines(block))
        return
    rows = [[column.upper() for column in block.columns]]
    rows += ([escape_line(cell.text) for cell in row] for row in block.cells())
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        stream.write("  ".join(map(str.ljust, row, widths)).rstrip() + "\n")


def _write_styled(block: Block, stream: TextIO) -> None:
    from rich.console import Console
    from rich.table import Table as RichTable
    from rich.text import Text

    console = Console(file=stream, highlight=False)
    if not isinstance(block, Table):
        for line in _lines(block):
            console.print(Text(escape_line(line.text), _STYLES[line.tone]), soft_wrap=True)
        return
    cells = [
        [Text(escape_line(cell.text), _STYLES[cell.tone]) for cell in row] for row in block.cells()
    ]
    table = RichTable(box=None, pad_edge=False, header_style="bold")
    for index, column in enumerate(block.columns):
        # States stay whole; names and reasons fold, and nothing is cut off.
        is_short = all(len(row[index]) <= _WIDEST_STATE for row in cells)
        table.add_column(Text(column.upper()), overflow="fold", no_wrap=is_short)
    for row in cells:
        table.add_row(*row)
    console.print(table)
