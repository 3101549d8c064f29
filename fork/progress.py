"""Lets any layer say what it is busy with, while only the command line prints."""

from collections.abc import Callable
from contextlib import AbstractContextManager

# `with progress("fetching v2"):` goes around work that may take seconds, in any thread.
# `contextlib.nullcontext` is the one that shows nothing.
Progress = Callable[[str], AbstractContextManager[object]]
