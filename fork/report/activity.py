"""Shows what a command is busy with, on standard error."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from fork.formats.terminal import escape_line

if TYPE_CHECKING:
    from rich.progress import Progress


class Activity:
    """A spinner and a clock for each running step on a terminal; a line for each in a log."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._spinners: Progress | None = None

    @contextmanager
    def __call__(self, doing: str) -> Iterator[None]:
        if not sys.stderr.isatty():
            sys.stderr.write(escape_line(f"... {doing}") + "\n")
            sys.stderr.flush()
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


def _start_spinners() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn())
    spinners = Progress(*columns, console=Console(stderr=True), transient=True)
    spinners.start()
    return spinners
