"""What a command has to say, apart from how it is shown. All of it is plain text, never markup."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from fork.errors import Exit, ForkError

Tone = Literal["good", "warn", "bad", "plain"]


class Cell(NamedTuple):
    """Text in a table, with the tone that colours it."""

    text: str
    tone: Tone = "plain"


class Table(NamedTuple):
    """Rows under headings. Put the reason for each row last: that column may be long."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str | Cell]]

    def cells(self) -> list[list[Cell]]:
        return [[Cell(c) if isinstance(c, str) else c for c in row] for row in self.rows]


class Excerpt(NamedTuple):
    """Lines to show as they are, under a caption: a log's end, YAML to paste."""

    caption: str
    lines: Sequence[str]


class Notice(NamedTuple):
    """An error, a warning or a note. `file` is relative to the overlay."""

    level: Literal["error", "warning", "note"]
    message: str
    hint: str | None = None
    file: str | None = None
    line: int | None = None
    details: Sequence[str] = ()


Block = str | Table | Excerpt | Notice


@dataclass
class Report:
    """All that one command prints, in any medium, and its exit code."""

    title: str
    blocks: list[Block] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict)  # the fields of --json
    next: str | None = None  # what to do now, with the command in backticks
    exit: Exit = Exit.OK
    document: str | None = None  # printed instead of the above: a --format that was asked for
    folder: Path | None = None  # what notices' files are relative to, if not the one overlay


def error_notice(error: ForkError, level: Literal["error", "warning"] = "error") -> Notice:
    return Notice(level, error.message, error.hint, error.file, error.line, error.details)


def error_report(error: ForkError) -> Report:
    fields = {"message": "\n".join([str(error), *error.details]), "hint": error.hint}
    place = {"file": error.file, "line": error.line}
    return Report(
        "", [error_notice(error)], {"error": fields | place, **error.fields}, exit=error.exit
    )


def count(number: int, noun: str) -> str:
    """A number with its noun, as in "1 patch" and "2 patches"."""
    plural = noun + ("es" if noun.endswith(("ch", "x", "s")) else "s")
    return f"{number:,} {noun if number == 1 else plural}"
