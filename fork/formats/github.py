"""A report in the words of a GitHub Actions runner: annotations and step outputs."""

import hashlib
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from fork.errors import Exit, located
from fork.formats.report import Notice, Report, count
from fork.formats.terminal import escape_line, printable

_ANNOTATIONS_A_LEVEL = 10  # GitHub shows no more for one step
_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_LONGEST_MESSAGE = 4000  # the runner cuts a message off at 4,096 characters
# A later step gets an output through its environment, where Linux takes 128 KiB a variable.
_LARGEST_OUTPUT = 120_000


def annotations(report: Report, in_repository: Callable[[str], str | None]) -> Iterator[str]:
    """One line each. `in_repository` gives the path by which GitHub knows a notice's file."""
    notices = [block for block in report.blocks if isinstance(block, Notice)]
    if report.exit is not Exit.OK and all(notice.level != "error" for notice in notices):
        notices.append(Notice("error", report.title, report.next))
    for level in _COMMANDS:
        shown = [notice for notice in notices if notice.level == level]
        if len(shown) > _ANNOTATIONS_A_LEVEL:
            last = _ANNOTATIONS_A_LEVEL - 1
            rest = count(len(shown) - last, f"more {level}")
            shown[last:] = [Notice(shown[0].level, f"{rest}: see the summary or the log")]
        for notice in shown:
            yield _annotation(notice, in_repository(notice.file) if notice.file else None)


def outputs(values: Mapping[str, Any]) -> str:
    """The text for GITHUB_OUTPUT. Lists and objects are left out, and so is what is too large."""
    entries = []
    for name, value in values.items():
        if isinstance(value, bool):
            value = str(value).lower()
        elif not isinstance(value, str | int | float | None):
            continue
        text = "" if value is None else "\n".join(map(printable, str(value).split("\n")))
        if re.fullmatch(r"[A-Za-z_][\w-]*", name) and len(text.encode()) <= _LARGEST_OUTPUT:
            end = hashlib.sha256(text.encode()).hexdigest()  # no text can hold its own digest
            entries.append(f"{name}<<{end}\n{text}\n{end}" if "\n" in text else f"{name}={text}")
    return "".join(f"{entry}\n" for entry in entries)


def _annotation(notice: Notice, file: str | None) -> str:
    headline = notice.message if file else located(notice.message, notice.file, notice.line)
    message = "\n".join(map(escape_line, [headline, *notice.details]))[:_LONGEST_MESSAGE]
    if notice.hint:
        message += "\n" + escape_line(f"hint: {notice.hint}")[:_LONGEST_MESSAGE]
    place = {"file": file, "line": file and notice.line, "title": "forkgate"}
    properties = ",".join(f"{key}={_property(str(value))}" for key, value in place.items() if value)
    return f"::{_COMMANDS[notice.level]} {properties}::{_data(message)}"


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(escape_line(text)).replace(":", "%3A").replace(",", "%2C")
