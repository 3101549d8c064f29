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
_JSON_STRING = re.compile(r'"(?>(?:\\.|[^"\\]++)*)"')
# As an event's name, `type` or `object`. The dotted ones are OpenAI's Responses and Assistants.
_ERROR_NAMES = ("error", "response.error", "response.failed", "thread.run.failed")
_ERROR_WORDS = ("error", "failed", "abort")  # a stream without them need not be parsed
GAVE_UP = ("error", "abort")  # as a finish_reason


class ServerEvent(NamedTuple):
    name: str
    data: str
    is_closed: bool  # False for a last event that no blank line follows


class StreamError(NamedTuple):
    """An event or line in which the server reports a failure."""

    data: str  # or the event's name, if it has no data
    finish_reason: str | None = None  # if nothing else marks it as an error

    def contains(self, text: str) -> bool:
        """Whether the data holds `text`, as sent or without JSON's escapes."""
        plain = _JSON_STRING.sub(lambda quoted: f'"{_decoded(quoted[0])}"', self.data)
        return bool(text) and (text in self.data or text in plain)


def read_events(text: str) -> Iterator[ServerEvent]:
    """Parses server-sent events."""
    name, data = "", list[str]()
    for line in _LINE.finditer(text.removeprefix("\ufeff")):
        field, _, value = line[1].partition(":")
        if not line[1]:
            if data or _is_error_name(name):  # which says enough without data
                yield ServerEvent(name, "\n".join(data), line[0] != "")
            name, data = "", []
        elif field == "data":
            data.append(value.removeprefix(" "))
        elif field == "event":
            name = value.removeprefix(" ")


def require_no_error(
    reply: Reply, is_expected: Callable[[StreamError], bool] = lambda _: False
) -> None:
    for error in stream_errors(reply.text, reply.header("content-type")):
        if not is_expected(error):
            reason = error.finish_reason
            how = [f"the server gave up, with finish_reason {reason}:"] if reason else []
            raise Wrong("the server sent an error in the stream:", *how, error.data)


def stream_errors(text: str, content_type: str | None) -> Iterator[StreamError]:
    """The errors in server-sent events or JSON Lines. Any other body has none."""
    label, text = (content_type or "").lower(), text.removeprefix("\ufeff")
    lowered = text.lower()
    # YAML too may start with `data:`.
    if "yaml" in label or not any(word in lowered for word in _ERROR_WORDS):
        return
    if "text/event-stream" in label or _STARTS_WITH_AN_EVENT.match(text):
        for event in read_events(text):
            yield from _error_in(event.name, event.data)
    elif not _JSON_LINES_TYPE.search(label) and not _STARTS_WITH_JSON_LINES.match(text):
        return
    for line in _OBJECT_LINE.finditer(text):
        yield from _error_in("error" if line[1] else "", line[2])


def _error_in(name: str, data: str) -> Iterator[StreamError]:
    value = _decoded(data)
    fields = value if isinstance(value, dict) else {}
    if _is_error_name(name) or _is_error(fields):
        yield StreamError(data or name)
    elif reason := next((each for each in _finish_reasons(fields) if each in GAVE_UP), None):
        yield StreamError(data, reason)


def _is_error_name(name: Any) -> bool:
    return isinstance(name, str) and name.strip().lower() in _ERROR_NAMES


def _is_error(fields: dict[str, Any]) -> bool:
    match fields:
        # null, false, 0 and "" say that there is none, and a fraction is a measurement.
        case {"error": error} if error and not isinstance(error, float):
            return True
        case {"response": {"error": error}} if error:
            return True
        case {"response": {"status": "failed"}} | {"object": "response", "status": "failed"}:
            return True
        case {"errors": [{"message": _}, *_]}:  # GraphQL
            return True
    return _is_error_name(fields.get("object")) or _is_error_name(fields.get("type"))


def _finish_reasons(fields: dict[str, Any]) -> Iterator[Any]:
    """Each `finish_reason` in an event or its choices. SGLang has it in `meta_info`."""
    choices = fields["choices"] if isinstance(fields.get("choices"), list) else []
    for holder in (*choices, fields, fields.get("meta_info")):
        match holder:
            case {"finish_reason": {"type": reason}} | {"finish_reason": reason}:
                yield reason


def _decoded(data: str) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return data
