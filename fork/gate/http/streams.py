"""The events of a streamed reply, and the errors that a server reports inside one."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from fork.gate.http.messages import Reply
from fork.gate.probes.protocol import Wrong

_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_JSON_LINES_TYPE = re.compile(r"ndjson|jsonl|json-?lines|json-seq|stream\+json")
# Streams are often labelled as plain text or JSON, or not at all, so their start is looked at too.
_STARTS_WITH_AN_EVENT = re.compile(r"\s*(?:(?:id|retry)?:[^\r\n]*+\s++)*(?:data|event):")
_STARTS_WITH_JSON_LINES = re.compile(r"\s*\{.*\}[ \t\r]*[\n\0]\s*\{")
# A line that is one JSON object. json-seq starts it with 0x1E, vLLM's demo server ends it with NUL,
# and older versions of llama.cpp put `error:` where `data:` belongs.
_OBJECT_LINE = re.compile(r"(?<![^\r\n\0\ufeff])[\x1e \t]*(error: ?)?(\{[^\r\n\0]*)")
_WORD = re.compile(r"[^\W_]{3,}")  # shorter ones are shared by chance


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


class StreamError(NamedTuple):
    data: str
    start: int  # of its event, in the reply's text
    end: int

    def is_named_by(self, expectation: str, request: str) -> bool:
        """Whether `expectation` has a word of this error's own, which it did not echo."""
        own = _words(" ".join(_values(_decoded(self.data)))) - _words(request)
        return bool(_words(expectation) & (own | {"error"}))


def require_no_error(
    reply: Reply, is_expected: Callable[[StreamError], bool] = lambda _: False
) -> None:
    for error in stream_errors(reply.text, reply.header("content-type")):
        if not is_expected(error):
            raise Wrong("the server sent an error in the stream:", error.data)


def stream_errors(text: str, content_type: str | None) -> Iterator[StreamError]:
    """Of server-sent events or JSON Lines. Any other body, such as one JSON value, has none."""
    label, start = (content_type or "").lower(), int(text.startswith("\ufeff"))
    # YAML too may start with `data:`.
    if "yaml" in label or not re.search("error", text, re.IGNORECASE):
        return
    if "text/event-stream" in label or _STARTS_WITH_AN_EVENT.match(text, start):
        for event in read_events(text):
            if event.name.strip().lower() == "error" or _is_error(_decoded(event.data)):
                yield StreamError(event.data, event.start, event.end)
    elif not _JSON_LINES_TYPE.search(label) and not _STARTS_WITH_JSON_LINES.match(text, start):
        return
    for line in _OBJECT_LINE.finditer(text):
        if line[1] or _is_error(_decoded(line[2])):
            yield StreamError(line[2], *line.span())


def _is_error(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    error = value.get("error")
    # null, false, 0 and "" say that there is none, and a fraction is a measurement.
    has_error = bool(error) and not isinstance(error, float)
    return has_error or "error" in (value.get("object"), value.get("type"))


def _decoded(data: str) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return data


def _values(document: Any) -> Iterator[str]:
    """Without the keys, which healthy events have too."""
    waiting = [document]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting += value.values() if isinstance(value, dict) else value
        elif value is not None:
            yield str(value)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))
