"""An arm's log: searched as the server wrote it, and kept with its secrets taken out. And the
lines of `--verbose`."""

import json
import logging
import os
import re
import sys
import tempfile
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from fork.limits import MIB
from fork.overlay.transaction import WORK

_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_BLOCK = 4 * MIB
_TAIL_LINES = 25
_QUOTED_LINES = 5
_LINE_LENGTH = 300


_LOGGER = logging.getLogger("fork")


def log_path(arm_name: str) -> str:
    return f"{WORK}/logs/{arm_name}.log"


def log_command(doing: str, command: Sequence[str] = ()) -> None:
    """For `--verbose`. As JSON, since that is a spelling in which secrets are recognised."""
    _LOGGER.debug("%s", f"{doing}: {json.dumps(list(command))}" if command else doing)


@contextmanager
def logging_without(redact: Callable[[str], str]) -> Iterator[None]:
    """Takes secrets out of all that is logged meanwhile."""

    def clean(record: logging.LogRecord) -> bool:
        record.msg, record.args = redact(record.getMessage()), ()
        return True

    _LOGGER.addFilter(clean)
    try:
        yield
    finally:
        _LOGGER.removeFilter(clean)


class ArmLog:
    """`places` are folders that a receipt calls by name, such as {tree}."""

    def __init__(self, path: Path, redact: Callable[[str], str], places: dict[str, Path]) -> None:
        self._path, self._redact = path, redact
        everywhere = {"~": Path.home()} | places
        if sys.base_prefix not in ("/usr", "/usr/local"):  # those hold more, and tell nothing
            everywhere["{python}"] = Path(sys.base_prefix)
        self._places = sorted(everywhere.items(), key=lambda place: -len(str(place[1])))
        self._tail: deque[str] = deque(maxlen=_TAIL_LINES)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"")

    @contextmanager
    def section(self, heading: str, *, is_aside: bool = False) -> Iterator[IO[bytes]]:
        """A file with no name, so that a raw secret is never left on the disk. An aside is kept,
        but leaves `tail` to the server."""
        tail = self._tail.copy()
        with tempfile.TemporaryFile(dir=self._path.parent) as output:
            try:
                yield output
            finally:
                self._keep(heading, output)
                self._tail = tail if is_aside else self._tail

    @property
    def tail(self) -> list[str]:
        return [self.clean(line) for line in self._tail]

    def forget_tail(self) -> None:
        self._tail.clear()

    def clean(self, text: str) -> str:
        """One line, fit for a receipt: no secret, and no path of this machine."""
        text = self._redact(text)
        for name, path in self._places:
            if len(path.parts) > 1:
                text = re.sub(rf"(?<![\w/]){re.escape(str(path))}(?![\w.-])", name, text)
        text = re.sub(r"\S*/pytest-of-[^/\s]+", "{tmp}", text)  # that holds the user's name
        return text if len(text) <= _LINE_LENGTH else f"{text[: _LINE_LENGTH - 3]}..."

    def _keep(self, heading: str, output: IO[bytes]) -> None:
        with self._path.open("a", encoding="utf-8") as kept:
            kept.write(f"==== {heading}\n")
            for block in _blocks(output):
                text = self._redact(block)
                kept.write(text if text.endswith("\n") else f"{text}\n")
                self._tail += filter(
                    str.strip, text.rsplit("\n", 2 * _TAIL_LINES)[-2 * _TAIL_LINES :]
                )


class Matches:
    """How often each pattern was found, and the line of its first match."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.lines: dict[str, str] = {}

    def search(self, output: IO[bytes], patterns: Collection[str]) -> "Matches":
        for block in _blocks(output) if patterns else ():
            for pattern in set(patterns):
                for found in re.finditer(pattern, block, re.MULTILINE):
                    self.counts[pattern] += 1
                    if pattern not in self.lines:
                        start = block.rfind("\n", 0, found.start()) + 1
                        self.lines[pattern] = block[start:].partition("\n")[0].strip()
        return self


def text_of(output: IO[bytes]) -> str:
    """The end of a command's output, where its errors are."""
    return "".join(deque(_blocks(output), maxlen=2))


def last_lines(output: IO[bytes], redact: Callable[[str], str]) -> list[str]:
    """To quote under an error."""
    lines = filter(str.strip, redact(text_of(output)).splitlines())
    return [f"| {line.strip()}" for line in deque(lines, maxlen=_QUOTED_LINES)]


def _blocks(output: IO[bytes]) -> Iterator[str]:
    """Whole lines. It leaves the file's position alone, which a running server shares."""
    position = 0
    while block := os.pread(output.fileno(), _BLOCK, position):
        if len(block) == _BLOCK:
            block = block[: block.rfind(b"\n") + 1] or block
        position += len(block)
        yield _COLOURS.sub("", block.decode(errors="backslashreplace")).replace("\r\n", "\n")
