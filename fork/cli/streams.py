"""Standard output and error that remember a failed write, and never raise.

Left alone, Python, Typer and Rich each end a full disk or a closed pipe with exit 1, which scripts
read as a refusal, and a progress line that cannot be written would stop the work.
"""

import io
import os
import select
import sys
from typing import Any, TextIO


class _Descriptor(io.FileIO):
    failure: OSError | None = None

    def write(self, data: Any) -> int:
        try:
            while self.failure is None:
                if (written := super().write(data)) is not None:
                    return written
                select.select([], [self], [])  # a full pipe that someone left non-blocking
        except OSError as error:
            self.failure = error
        return len(data)


def guard() -> None:
    """Put such streams in place of the process's own."""
    sys.stdout, sys.stderr = _guarded(sys.stdout, 1), _guarded(sys.stderr, 2)


def failure() -> str | None:
    """Why some of what was written so far did not arrive, if so."""
    for name, stream in (("output", sys.stdout), ("error", sys.stderr)):
        stream.flush()
        descriptor = getattr(getattr(stream, "buffer", None), "raw", None)
        if isinstance(descriptor, _Descriptor) and descriptor.failure:
            return f"could not write to standard {name}: {descriptor.failure.strerror}"
    return None


def _guarded(stream: TextIO | None, number: int) -> TextIO:
    if stream is None:
        # It was closed. Writes must fail, and the next file that we open must not take its number.
        os.dup2(os.open(os.devnull, os.O_RDONLY), number)
    return io.TextIOWrapper(
        io.BufferedWriter(_Descriptor(number, "w", closefd=False)),
        encoding=stream.encoding if stream else "utf-8",
        errors="backslashreplace",
        line_buffering=bool(stream and stream.line_buffering),
    )
