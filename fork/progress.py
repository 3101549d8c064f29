"""Lets any layer say what it is busy with, while only the command line prints."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

Display = Callable[[str], AbstractContextManager[object]]

Progress = Display

_display: Display = nullcontext


def show_with(display: Display) -> None:
    global _display
    _display = display


@contextmanager
def step(doing: str) -> Iterator[None]:
    """Wrap work that may take seconds: fetching, building, waiting. Safe from any thread."""
    with _display(doing):
        yield
