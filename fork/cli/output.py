"""Writes a command's report, its progress and its --verbose log to the right stream."""

import json
import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Self, TextIO

import msgspec

from fork.cli import streams
from fork.errors import Exit
from fork.formats import terminal
from fork.formats.report import Notice, Report
from fork.formats.terminal import escape_line

if TYPE_CHECKING:
    from rich.progress import Progress


SCHEMA = 1


def emit(
    report: Report, tell_runner: Callable[[Report, str, TextIO], None] | None, *, as_json: bool
) -> Exit:
    """Returns the exit code: the report's own only if all of the report arrived."""
    is_for_a_program = as_json or report.document is not None
    if as_json:
        terminal.show(report, sys.stderr)
        sys.stdout.write(_indented(_json(report)) + "\n")
    elif report.document is not None:
        if report.exit:  # the document may be going to a file, where nobody sees why
            terminal.show(report, sys.stderr)
        else:
            notices = (block for block in report.blocks if isinstance(block, Notice))
            terminal.show(Report("", [n for n in notices if n.level != "note"]), sys.stderr)
        sys.stdout.write(report.document)
    else:
        terminal.show(report, sys.stdout if report.title else sys.stderr)
    problem = streams.failure()
    if tell_runner:
        told = replace(report, exit=Exit.UNDETERMINED) if problem else report
        try:
            tell_runner(told, _json(report), sys.stderr if is_for_a_program else sys.stdout)
        except OSError as error:
            problem = problem or f"could not report to GitHub Actions: {error}"
    if not (problem := problem or streams.failure()):
        return report.exit
    hint = "what the command changed stays changed, and `fork ledger` lists it"
    terminal.show(Report("", [Notice("error", problem, hint)]), sys.stderr)
    return Exit.UNDETERMINED


def _indented(text: str) -> str:
    """Several times as fast as json's own indenting. A lone surrogate leaves it on one line."""
    try:
        return msgspec.json.format(text, indent=2)
    except msgspec.DecodeError:
        return text


def _json(report: Report) -> str:
    document = {} if report.document is None else {"document": report.document}
    text = json.dumps({"schema": SCHEMA, **report.data, **document})
    # A CI runner reads "##[" anywhere in a line as the start of a command.
    return text.replace("##[", "##\\u005b")


class Activity:
    """A spinner and a clock for each running step on a terminal; a line for each in a log."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._spinners: Progress | None = None

    @contextmanager
    def __call__(self, doing: str) -> Iterator[None]:
        if not sys.stderr.isatty():
            _log_line(f"... {doing}")
            yield
            return
        with self._guard:
            spinners = self._spinners = self._spinners or _start_spinners()
            task = spinners.add_task(escape_line(doing), total=None)
        try:
            yield
        finally:
            with self._guard:
                spinners.remove_task(task)
                if not spinners.tasks:
                    spinners.stop()
                    self._spinners = None


class CommandLog(logging.Handler):
    """Once started, shows each command that forkgate runs, as `sh -x` would, until the end of
    its `with` block."""

    def __enter__(self) -> Self:
        self._logger = logging.getLogger("fork")
        self._former_level = self._logger.level
        return self

    def __exit__(self, *_: object) -> None:
        self._logger.removeHandler(self)
        self._logger.setLevel(self._former_level)

    def start(self) -> None:
        self._logger.addHandler(self)
        self._logger.setLevel(logging.DEBUG)

    def emit(self, record: logging.LogRecord) -> None:
        _log_line(f"+ {record.getMessage()}")


def _log_line(text: str) -> None:
    sys.stderr.write(escape_line(text) + "\n")
    sys.stderr.flush()


def _start_spinners() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
    spinners = Progress(*columns, console=Console(stderr=True), transient=True)
    spinners.start()
    return spinners
