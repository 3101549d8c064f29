"""Reads a reply into what is compared: JSON, text or events, without what only carried it."""

import json
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from email.message import Message
from functools import lru_cache
from typing import Any, NamedTuple

from fork.gate.http.streams import read_events
from fork.gate.probes.expect import without
from fork.gate.probes.protocol import Exchange, Wrong
from fork.gate.probes.replay.deltas import joined
from fork.limits import REPLY_BYTES

_GZIP = b"\x1f\x8b\x08"
_STARTS_WITH_AN_EVENT = re.compile(r"\s*(?:data|event):")
_KEEP_ALIVE = ("ping", "keepalive", "keep-alive", "heartbeat")
# In streams other than OpenAI's chat, these hold the next piece of a text.
_PIECES = {"content", "text", "delta", "token", "response", "thinking", "partial_json"}
# These only count or date the pieces, and so follow from how the text was cut.
_OF_THE_CUT = {"sequence_number", "seq", "created", "created_at", "obfuscation", "tokens_predicted"}


class StreamPart(NamedTuple):
    """An event, or a run of them that is one text in pieces."""

    name: str
    data: Any  # JSON, or PlainEvents


class PlainEvents(NamedTuple):
    """Data that is not JSON. Nothing says whether these are whole messages, or pieces of one."""

    texts: list[str]


class Stream(NamedTuple):
    parts: list[StreamPart]


@lru_cache(maxsize=64)
def media_type(header: str) -> tuple[str, str | None]:
    """The content type in one spelling, and a multipart body's boundary."""
    message = Message()
    message["content-type"] = header
    (kind, _), *pairs = message.get_params() or [("", "")]
    given = {name.lower(): str(value) for name, value in pairs if name}
    boundary = given.pop("boundary", None)
    if (charset := given.pop("charset", "utf-8").lower()) not in ("utf-8", "utf8"):
        given["charset"] = charset
    return "; ".join([kind.lower(), *(f"{k}={v}" for k, v in sorted(given.items()))]), boundary


def document_of(exchange: Exchange, ignored: Sequence[str]) -> Any:
    kind, boundary = media_type(exchange.content_type)
    text = _unzipped(exchange.body).decode(errors="surrogateescape")
    if boundary:
        return text.replace(f"--{boundary}", "--{boundary}")
    is_stream = "event-stream" in kind or ("yaml" not in kind and _STARTS_WITH_AN_EVENT.match(text))
    if is_stream and (events := [(each.name, each.data) for each in read_events(text)]):
        return _stream(events, ignored)
    if "json" in kind or text.lstrip("\ufeff \t\r\n").startswith(("{", "[")):
        with suppress(ValueError):
            # One line of JSON Lines may be all that is left of a stream whose deltas were merged.
            if not re.search("ndjson|jsonl|json-?lines", kind):
                return _json(text, ignored)
        lines = [line for line in re.split("[\r\n\0\x1e]", text) if line.strip()]
        if lines and all(line.startswith("{") for line in lines):
            return _stream([("", line) for line in lines], ignored)
    return text


def _unzipped(body: bytes) -> bytes:
    """A .gz file holds the time at which it was made."""
    if body.startswith(_GZIP):
        with suppress(zlib.error):
            inflater = zlib.decompressobj(zlib.MAX_WBITS | 16)
            content = inflater.decompress(body, REPLY_BYTES)
            if inflater.eof:
                return _GZIP + content + inflater.unused_data
    return body


def _json(text: str, ignored: Sequence[str]) -> Any:
    try:
        return without(json.loads(text.removeprefix("\ufeff"), parse_constant=str), ignored)
    except (RecursionError, Wrong):
        raise ValueError("nested too deeply") from None


def _stream(events: list[tuple[str, str]], ignored: Sequence[str]) -> Stream:
    parts: list[StreamPart] = []
    for event in joined([*_parsed(events, ignored)]):
        part = StreamPart(event["event"], _with_lists(event["data"]))
        if parts and parts[-1].name == part.name and _continue(parts[-1].data, part.data):
            continue
        parts.append(part)
    return Stream(parts)


def _parsed(events: list[tuple[str, str]], ignored: Sequence[str]) -> Iterator[dict[str, Any]]:
    for name, text in events:
        data: Any = text if text == "[DONE]" else PlainEvents([text])
        if text.lstrip().startswith(("{", "[")):
            with suppress(ValueError):
                data = _json(text, ignored)
        if name not in _KEEP_ALIVE:
            yield {"event": "" if name == "message" else name, "data": data}


def _with_lists(data: Any) -> Any:
    """`joined` keeps these by their index, while a JSONPath knows them as lists."""
    match data:
        case {"choices": dict(choices)}:
            data["choices"] = [choices[index] for index in sorted(choices)]
            for choice in data["choices"]:
                match choice:
                    case {"delta": {"tool_calls": dict(calls)} as delta}:
                        delta["tool_calls"] = [calls[index] for index in sorted(calls)]
    return data


def _continue(whole: Any, piece: Any) -> bool:
    """Adds `piece` to `whole`, if they differ in nothing but the text that they carry."""
    if isinstance(whole, PlainEvents) and isinstance(piece, PlainEvents):
        whole.texts.extend(piece.texts)
        return True
    if not (places := _pieces_in(whole, piece)):
        return False
    for holder, key, text in places:
        holder[key] += text
    return True


def _pieces_in(whole: Any, piece: Any) -> list[tuple[dict[str, Any], str, Any]] | None:
    """None if the two differ in anything else."""
    if not (isinstance(whole, dict) and isinstance(piece, dict) and whole.keys() == piece.keys()):
        return [] if whole == piece else None
    places = []
    for key, value in piece.items():
        is_text = key in _PIECES and isinstance(value, str)
        is_tokens = key in ("tokens", "logprobs") and isinstance(value, list)
        if (is_text or is_tokens) and type(whole[key]) is type(value):
            places.append((whole, key, value))
        elif key not in _OF_THE_CUT:
            if (inner := _pieces_in(whole[key], value)) is None:
                return None
            places += inner
    return places


def counts_the_pieces(key: str) -> bool:
    """In a stream, such a field's value is not compared."""
    return key in _OF_THE_CUT
