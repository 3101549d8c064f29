"""Reads server-sent events."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")


class ServerEvent(NamedTuple):
    name: str
    data: str
    is_closed: bool  # False for a last event that no blank line follows
    start: int  # in the stream's text
    end: int


def read_events(text: str) -> Iterator[ServerEvent]:
    name, data, start = "", list[str](), int(text.startswith("\ufeff"))
    for line in _LINE.finditer(text, start):
        field, _, value = line[1].partition(":")
        if not line[1]:
            if data or name == "error":  # which says enough without data
                yield ServerEvent(name, "\n".join(data), line[0] != "", start, line.start())
            name, data, start = "", [], line.end()
        elif field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = value.removeprefix(" ")
