"""Turns one entry of a recording, in HAR's form or a plainer one, into a request to send."""

import base64
import re
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

import msgspec
from msgspec import UNSET, Struct

from fork.gate.http.messages import NOT_IN_A_HEADER, Headers, HttpRequest
from fork.gate.probes.expect import encode
from fork.overlay.config.probes import HTTP_TOKEN

# These describe the recorded connection, not the request.
_NOT_REPLAYED = re.compile(
    r":.*|proxy-.*|host|connection|keep-alive|te|trailer|upgrade|http2-settings|expect"
    r"|content-length|transfer-encoding",
    re.IGNORECASE,
)
_NEVER_ANSWERED = (-1, 0, 101)  # browsers' statuses for no reply, and the switch to a WebSocket


class Recorded(NamedTuple):
    """A request, and the reply that it got then."""

    request: HttpRequest
    host: str  # with its port, if it was recorded with one
    status: int | None  # None takes any 2xx
    body: bytes | None  # None if it was not recorded


class _Pair(Struct):
    name: str
    value: str | int | None = ""


class _RecordedContent(Struct, rename="camel"):
    text: str | None = None
    encoding: str | None = None
    mime_type: str | None = None
    params: list[_Pair] | None = None


class _Bodied(Struct):
    json: Any = UNSET
    body: Any = None
    body_base64: str | None = None


class _RecordedRequest(_Bodied, rename={"post_data": "postData", "body_size": "bodySize"}):
    method: str = "GET"
    url: str | None = None
    path: str | None = None
    headers: list[_Pair] | dict[str, str | int] | None = None
    post_data: _RecordedContent | None = None
    body_size: Any = None


class _Response(_Bodied):
    status: int | None = None
    content: _RecordedContent | None = None


class _RecordedEntry(Struct):
    request: _RecordedRequest | None = None
    response: _Response | None = None
    status: int | None = None


def read_entry(value: Any) -> Recorded | None:
    """None for what a browser records but no server answered. A ValueError says what is wrong."""
    entry = msgspec.convert(value, _RecordedEntry, strict=False)
    request = entry.request or msgspec.convert(value, _RecordedRequest, strict=False)
    response = entry.response or _Response()
    status = entry.status if response.status is None else response.status
    method = request.method.strip()
    place = _host_and_path(request)
    if place is None or method.upper() == "CONNECT" or status in _NEVER_ANSWERED:
        return None
    if not HTTP_TOKEN.fullmatch(method):
        raise ValueError("`method` must be one word, such as POST")
    if status is not None and not 200 <= status <= 599:
        raise ValueError(f"{status} is not the status of a reply")
    body, content_type = _body(request, request.post_data)
    body = _as_latin1(request) or body
    headers = _headers(request)
    if content_type and all(name.lower() != "content-type" for name, _ in headers):
        headers.append(("Content-Type", content_type))
    for name, text in headers:
        if not HTTP_TOKEN.fullmatch(name) or NOT_IN_A_HEADER.search(text):
            raise ValueError(f"the header {name!r} cannot be sent")
    host, path = place
    reply_body, _ = _body(response, response.content)
    return Recorded(HttpRequest(method.upper(), path, headers, body), host, status, reply_body)


def _host_and_path(request: _RecordedRequest) -> tuple[str, str] | None:
    if request.path and request.path.startswith("/"):
        return "", request.path.partition("#")[0]
    url = urlsplit((request.url or request.path or "").strip())
    if re.fullmatch(r"data|blob|about|file|wss?|chrome|.*-extension", url.scheme):
        return None
    if url.scheme not in ("", "http", "https") or not (url.netloc or url.path.startswith("/")):
        raise ValueError("it needs a `path` that starts with /, or an http or https `url`")
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    return url.netloc.rpartition("@")[2].lower(), path


def _headers(request: _RecordedRequest) -> Headers:
    pairs = request.headers or []
    if isinstance(pairs, dict):
        pairs = [_Pair(name, value) for name, value in pairs.items()]
    headers = []
    for pair in pairs:
        text = _text(pair).strip()
        if pair.name.lower() == "accept-encoding":  # ask only for what we can decompress
            text = ", ".join(re.findall(r"\b(?:gzip|deflate)\b[^,]*", text)) or "identity"
        if not _NOT_REPLAYED.fullmatch(pair.name):
            headers.append((pair.name, text))
    return headers


def _body(message: _Bodied, content: _RecordedContent | None) -> tuple[bytes | None, str | None]:
    """The bytes, and the content type that their form implies."""
    if content is not None:
        return _har_body(content), content.mime_type
    if message.body_base64 is not None:
        return _from_base64(message.body_base64), None
    if isinstance(message.body, str):
        return _utf8(message.body), None
    if message.json is UNSET and message.body is None:
        return None, None
    document = message.body if message.json is UNSET else message.json
    return encode(document), "application/json"


def _har_body(content: _RecordedContent) -> bytes | None:
    if content.params and not content.text:
        if "multipart" in (content.mime_type or ""):
            raise ValueError("its multipart body was not recorded, only the names of the parts")
        return urlencode([(pair.name, _text(pair)) for pair in content.params]).encode()
    if content.text is None:
        return None
    return _from_base64(content.text) if content.encoding == "base64" else _utf8(content.text)


def _as_latin1(request: _RecordedRequest) -> bytes | None:
    """HAR has no `encoding` for a request, so some tools write a binary body a character a byte.
    Only its recorded size tells that from UTF-8."""
    content = request.post_data
    if content and content.text and not content.encoding and request.body_size == len(content.text):
        with suppress(UnicodeEncodeError):
            return content.text.encode("latin-1")
    return None


def _text(pair: _Pair) -> str:
    return "" if pair.value is None else str(pair.value)


def _utf8(text: str) -> bytes:
    return text.encode(errors="replace")


def _from_base64(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise ValueError("a body that is marked as base64 is not") from None
