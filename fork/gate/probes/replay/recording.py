"""Reads a file of recorded traffic, HAR or JSON Lines, one request at a time and with its line."""

import codecs
import json
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO, Any

from fork.errors import BadInput
from fork.gate.probes.replay.entry import Recorded, read_entry
from fork.limits import MIB

_JSON_LINES = 'write one request a line, like {"method": "GET", "path": "/", "status": 200}'
_HAR = "correct it, or export the recording again"
_ENTRY_LENGTH = 256 * MIB  # each is parsed whole, in memory
_READ_LENGTH = 65_536
_LOOKAHEAD = 32  # a value that ends, or goes wrong, this near the end of what is read may be cut
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")
_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()


def read_recording(path: Path, label: str) -> Iterator[tuple[int, Recorded]]:
    with path.open("rb") as raw:
        is_wide = raw.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    with path.open(encoding="utf-16" if is_wide else "utf-8-sig", errors="surrogateescape") as file:
        try:
            yield from _requests(file, label)
        except UnicodeDecodeError:
            raise BadInput("is not text", hint="save it as UTF-8", file=label) from None


def _requests(file: IO[str], label: str) -> Iterator[tuple[int, Recorded]]:
    start = file.read(_READ_LENGTH).lstrip()
    file.seek(0)
    is_har = label.lower().endswith(".har") or re.match(r'\{\s*"log"\s*:\s*\{', start)
    is_one_document = start.startswith("[") or (is_har and start)
    values = _JsonDocument(file, label).entries() if is_one_document else _json_lines(file, label)
    for line, value in values:
        try:
            recorded = read_entry(value)
        except (ValueError, RecursionError) as error:
            raise BadInput(
                f"cannot replay this request: {error}",
                hint="correct the entry, or remove it" if is_har else _JSON_LINES,
                file=label,
                line=line,
            ) from None
        if recorded:
            yield line, recorded


def _json_lines(file: IO[str], label: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(iter(lambda: file.readline(_ENTRY_LENGTH), ""), 1):
        _require_text(line, label, number)
        _require_short(line, label, number)
        # Each of several files that were joined may have had a byte order mark.
        line = line.removeprefix("\ufeff").strip()
        if line and not line.startswith(("#", "//")):
            try:
                value = json.loads(line)
            except (ValueError, RecursionError) as error:
                column = error.colno if isinstance(error, json.JSONDecodeError) else 0
                raise _not_json(error, column, _JSON_LINES, label, number) from None
            yield number, value


class _JsonDocument:
    """A HAR, or a plain JSON list. The json module reads only whole values, and keeps no positions,
    so this walks down to the entries and gives it one at a time."""

    def __init__(self, file: IO[str], label: str) -> None:
        self._file, self._label = file, label
        self._text, self._at = "", 0
        self._line, self._column = 1, 1  # of `_at`

    def entries(self) -> Iterator[tuple[int, Any]]:
        keys = [] if self._peek() == "[" else ["log", "entries"]
        is_found = yield from self._list_at(keys)
        if self._peek():
            raise self._error(json.JSONDecodeError("Extra data", self._text, self._at))
        if not is_found:
            problem = "is not HAR: it lacks the list `log.entries`"
            raise BadInput(problem, hint=_HAR, file=self._label, line=1)

    def _list_at(self, keys: list[str]) -> Generator[tuple[int, Any], None, bool]:
        if self._peek() != ("{" if keys else "["):
            self._value()
            return False
        is_found = not keys
        for _ in self._items("}" if keys else "]"):
            if not keys:
                yield self._line, self._value()
                continue
            key = self._value()
            self._take(":")
            if key == keys[0]:
                is_found |= yield from self._list_at(keys[1:])
            else:
                self._value()
        return is_found

    def _items(self, closing: str) -> Iterator[None]:
        """Stops at the start of each, for the caller to read it."""
        self._move_to(self._at + 1)
        is_first = True
        while self._peek() != closing:
            if not is_first:
                self._take(",")
                self._peek()
            is_first = False
            yield
        self._take(closing)

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                may_be_cut = error.pos > len(self._text) - _LOOKAHEAD or "Unterminated" in error.msg
                if not (may_be_cut and self._read_more()):
                    raise self._error(error) from None
            except (ValueError, RecursionError) as error:
                raise _not_json(error, 0, _HAR, self._label, self._line) from None
            else:
                if end <= len(self._text) - _LOOKAHEAD or not self._read_more():
                    self._move_to(end)
                    return value

    def _take(self, character: str) -> None:
        if self._peek() != character:
            raise self._error(
                json.JSONDecodeError(f"Expecting '{character}'", self._text, self._at)
            )
        self._move_to(self._at + 1)

    def _peek(self) -> str:
        """The next character that is not white space. At the end there is none, and no move."""
        while (gap := _SPACE.match(self._text, self._at)) and gap.end() == len(self._text):
            if not self._read_more():
                return ""
        self._move_to(gap.end() if gap else self._at)
        return self._text[self._at]

    def _move_to(self, place: int) -> None:
        if lines := self._text.count("\n", self._at, place):
            self._line += lines
            self._column = place - self._text.rindex("\n", self._at, place)
        else:
            self._column += place - self._at
        self._at = place

    def _read_more(self) -> bool:
        _require_short(rest := self._text[self._at :], self._label, self._line)
        if more := self._file.read(max(len(rest), _READ_LENGTH)):
            self._text, self._at = rest + more, 0
            _require_text(self._text, self._label, self._line)
        return bool(more)

    def _error(self, error: json.JSONDecodeError) -> BadInput:
        self._move_to(max(min(error.pos, len(self._text.rstrip())), self._at))
        return _not_json(error, self._column, _HAR, self._label, self._line)


def _require_text(text: str, label: str, first_line: int) -> None:
    if stray := _NOT_TEXT.search(text):
        problem = "holds a NUL byte" if stray[0] == "\0" else "is not UTF-8"
        line = first_line + text.count("\n", 0, stray.start())
        raise BadInput(problem, hint="save it as UTF-8", file=label, line=line)


def _require_short(text: str, label: str, line: int) -> None:
    if len(text) >= _ENTRY_LENGTH:
        problem = f"this request is over the limit of {_ENTRY_LENGTH // MIB} MiB"
        raise BadInput(problem, hint="remove it", file=label, line=line)


def _not_json(error: Exception, column: int, hint: str, label: str, line: int) -> BadInput:
    problem = "it is nested too deeply, or holds too long a number"
    if isinstance(error, json.JSONDecodeError):
        problem = f"{error.msg.removesuffix(' at')} at column {column}"
    return BadInput(f"is not valid JSON: {problem}", hint=hint, file=label, line=line)
