"""Reads a file of recorded traffic, HAR or JSON Lines, and keeps each request's line."""

import json
import re
from collections.abc import Iterator
from typing import Any

from fork.errors import BadInput
from fork.gate.probes.replay.entry import Recorded, read_entry
from fork.overlay.textfile import TextFile

_GAP = re.compile(r"[\s,]*")
_JSON_LINES = 'write one request a line, like {"method": "GET", "path": "/", "status": 200}'
_HAR = "correct it, or export the recording again"


def read_recording(data: bytes, label: str) -> list[tuple[int, Recorded]]:
    text = "\n".join(TextFile(data, label).lines)
    if stray := re.search("[\udc80-\udcff]", text):
        line = text.count("\n", 0, stray.start()) + 1
        raise BadInput("is not UTF-8", hint="save it as UTF-8", file=label, line=line)
    is_har = label.lower().endswith(".har") or re.match(r'\s*\{\s*"log"\s*:\s*\{', text)
    is_one_document = text.lstrip().startswith("[") or (is_har and text.strip())
    recording = []
    for line, value in _entries(text, label) if is_one_document else _json_lines(text, label):
        try:
            if recorded := read_entry(value):
                recording.append((line, recorded))
        except (ValueError, RecursionError) as error:
            raise BadInput(
                f"cannot replay this request: {error}",
                hint="correct the entry, or remove it" if is_har else _JSON_LINES,
                file=label,
                line=line,
            ) from None
    return recording


def _json_lines(text: str, label: str) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(text.split("\n"), 1):
        # Each of several files that were joined may have had a byte order mark.
        line = line.removeprefix("\ufeff").strip()
        if line and not line.startswith(("#", "//")):
            yield number, _parse(line, label, number, _JSON_LINES)


def _entries(text: str, label: str) -> Iterator[tuple[int, Any]]:
    """The entries of a HAR, or of a plain JSON list, each with its line."""
    match _parse(text, label, 1, _HAR):
        case {"log": {"entries": list(entries)}} | list(entries):
            lines = _entry_lines(text)
            return ((next(lines, 1), entry) for entry in entries)
    raise BadInput("is not HAR: it lacks the list `log.entries`", hint=_HAR, file=label, line=1)


def _entry_lines(text: str) -> Iterator[int]:
    """The json module keeps no positions, so step through the list once more."""
    opening = re.search(r'(^|"entries"\s*:)\s*\[', text)
    decoder, line, counted = json.JSONDecoder(), 1, 0
    position = opening.end() if opening else len(text)
    while (gap := _GAP.match(text, position)) and text.startswith("{", start := gap.end()):
        line += text.count("\n", counted, start)
        yield line
        counted, (_, position) = start, decoder.raw_decode(text, start)
    yield line + text.count("\n", counted, start)


def _parse(text: str, label: str, first_line: int, hint: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        problem = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        line = first_line + error.lineno - 1
    except (ValueError, RecursionError):
        problem, line = "it is nested too deeply, or holds too long a number", first_line
    raise BadInput(f"is not valid JSON: {problem}", hint=hint, file=label, line=line)
