"""Reads server-sent events."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")


class ServerEvent(NamedTuple):
    name: str
    data: str
    is_closed: bool  # False for a last event that no blank line follows


def read_events(text: str) -> Iterator[ServerEvent]:
    name, data = "", list[str]()
    for line in _LINE.finditer(text.removeprefix("\ufeff")):
        field, _, value = line[1].partition(":")
        if not line[1]:
            if data:
                yield ServerEvent(name, "\n".join(data), is_closed=line[0] != "")
            name, data = "", []
        elif field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = value.removeprefix(" ")
