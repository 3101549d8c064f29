"""Sends one request exactly as written, and reads its whole reply under one deadline."""

import contextlib
import http.client
import io
import socket
import time
import zlib
from collections.abc import Callable
from http import HTTPStatus
from threading import Event
from types import SimpleNamespace
from typing import Any, NamedTuple
from urllib.parse import quote

from fork import __version__
from fork.gate.http.endpoint import Endpoint
from fork.gate.http.messages import HttpRequest, Reply
from fork.gate.probes.protocol import (
    EndedEarly,
    Exchange,
    Fault,
    LeftToCompare,
    StepResult,
    Target,
    Wrong,
)
from fork.limits import MIB, REPLY_BYTES

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_POLL_SECONDS = 0.2  # how soon a wait notices that it was cancelled
READ_BYTES = 65_536
_KEPT_IN_A_PATH = "!\"$%&'()*+,/:;<=>?@[\\]^`{|}~"


class Caller(NamedTuple):
    """Makes a probe's step of one request to an arm."""

    target: Target
    timeout: float

    def ask(
        self, request: HttpRequest, check: Callable[[Reply], None], label: str, cancelled: Event
    ) -> StepResult:
        """Sends it. `check` gets a whole reply and may raise Wrong; `label` heads a fault."""
        reply = exchange(self.target.endpoint, request, self.timeout, cancelled)
        result = self._judge(reply, check, label)
        seen = Exchange(
            f"{request.method} {request.path.partition('?')[0]}",
            label.partition(": ")[0].removesuffix(":"),
            reply.status if result.completed else 0,
            reply.header("content-type") or "",
            reply.body,
            reply.seconds,
        )
        return result._replace(exchanges=[seen])

    def _judge(self, reply: Reply, check: Callable[[Reply], None], label: str) -> StepResult:
        if reply.unfinished:
            fault = Fault((label, reply.unfinished), False, reply.transcript(), reply.timed_out)
            return StepResult(1, 0, [fault])
        try:
            if reply.garbled:
                raise Wrong(reply.garbled)
            check(reply)
        except LeftToCompare:
            return StepResult(1, 1, [], only_compared=1)
        except Wrong as wrong:
            # With neither a length nor chunks, a crash looks just like the reply's end.
            whole = reply.framed or (not isinstance(wrong, EndedEarly) and self.target.is_alive())
            return StepResult(
                1, int(whole), [Fault((label, *wrong.args), whole, reply.transcript())]
            )
        return StepResult(1, 1, [])


def exchange(endpoint: Endpoint, request: HttpRequest, timeout: float, cancelled: Event) -> Reply:
    """A failure is not raised: the reply says why it is unfinished."""
    reply, body = Reply(), _Body()
    with _DeadlineSocket(timeout, cancelled) as connected:
        try:
            connected.settimeout(timeout)
            connected.connect(endpoint)
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # A server may answer, say with 413, and hang up before it has read everything.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                _send(connected, endpoint, request)
            with http.client.HTTPResponse(connected, method=request.method) as response:
                _receive_head(response, reply)
                if connected.has_ended:  # http.client takes that for the end of the headers
                    raise http.client.IncompleteRead(b"")
                _receive_body(response, reply, body)
        except TimeoutError:
            reply.unfinished = f"timed out: no whole reply within {timeout:g} s"
            reply.timed_out = True
        except (OSError, ValueError, http.client.HTTPException, _TooLarge) as error:
            reply.unfinished = _explain(error)
    reply.seconds, reply.arrivals = time.monotonic() - body.asked, body.arrivals
    reply.body, reply.spread, reply.garbled = body.content(), body.spread, body.problem()
    return reply


def read_reply(received: bytes) -> Reply:
    """As much of a reply as these bytes hold. Its status is 0 if they are not HTTP."""
    reply, body = Reply(), _Body()
    source: Any = SimpleNamespace(makefile=lambda _mode: io.BytesIO(received))
    with (
        contextlib.suppress(OSError, ValueError, http.client.HTTPException, _TooLarge),
        http.client.HTTPResponse(source) as response,
    ):
        _receive_head(response, reply)
        _receive_body(response, reply, body)
    reply.body = body.content()
    return reply


def _send(connected: socket.socket, endpoint: Endpoint, request: HttpRequest) -> None:
    writer = http.client.HTTPConnection(*endpoint)
    writer.sock = connected
    path = quote(request.path, _KEPT_IN_A_PATH, errors="replace")
    writer.putrequest(request.method, path, skip_host=True, skip_accept_encoding=True)
    given = {name.lower(): value for name, value in request.headers}
    usual = {
        "Host": endpoint.authority,
        "User-Agent": f"forkgate/{__version__}",
        "Accept": "*/*",
        "Connection": "close",
    }
    chunked = given.get("transfer-encoding", "").lower() == "chunked"
    if not chunked and (request.body is not None or request.method in ("POST", "PUT", "PATCH")):
        usual["Content-Length"] = str(len(request.body or b""))
    defaults = [(name, value) for name, value in usual.items() if name.lower() not in given]
    for name, value in defaults + request.headers:
        writer.putheader(name, value.encode(errors="replace"))
    writer.endheaders((request.body or b"") if chunked else request.body, encode_chunked=chunked)


def _receive_head(response: http.client.HTTPResponse, reply: Reply) -> None:
    response.begin()
    while response.status in (HTTPStatus.PROCESSING, HTTPStatus.EARLY_HINTS):  # begin skips 100
        response.headers = None  # type: ignore[assignment]
        response.begin()
    reply.status, reply.reason = response.status, response.reason
    reply.headers = response.getheaders()
    reply.framed = response.chunked or response.length is not None


def _receive_body(response: http.client.HTTPResponse, reply: Reply, body: "_Body") -> None:
    body.expect_encoding(reply.header("content-encoding"))
    while piece := response.read1(READ_BYTES):
        body.add(piece)
    if response.length:
        raise http.client.IncompleteRead(b"")


def _explain(error: Exception) -> str:
    match error:
        case ConnectionRefusedError():
            return "connection refused"
        case http.client.RemoteDisconnected():
            return "the server closed the connection without a reply"
        case ConnectionError():
            return "connection reset before the reply was whole"
        case http.client.IncompleteRead():
            return "the reply ended early: the connection closed before its end"
        case http.client.HTTPException() | ValueError():
            return f"the reply is not HTTP: {error}"
    return str(error)


class _DeadlineSocket(socket.socket):
    """A socket's own timeout starts again with each byte, so a dripping reply would never end."""

    def __init__(self, timeout: float, cancelled: Event) -> None:
        super().__init__()
        self._deadline = time.monotonic() + timeout
        self._cancelled = cancelled
        self.has_ended = False

    def recv_into(self, *arguments: Any, **options: Any) -> int:
        count = self._in_time(super().recv_into, *arguments, **options)
        self.has_ended = count == 0
        return count

    def sendall(self, data: Any, flags: int = 0) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._in_time(self.send, rest, flags) :]

    def _in_time(self, call: Callable[..., int], *arguments: Any, **options: Any) -> int:
        while (left := self._deadline - time.monotonic()) > 0 and not self._cancelled.is_set():
            self.settimeout(min(left, _POLL_SECONDS))
            with contextlib.suppress(TimeoutError):
                return call(*arguments, **options)
        raise TimeoutError


class _TooLarge(Exception):
    def __init__(self) -> None:
        super().__init__(f"the reply is over the limit of {REPLY_BYTES // MIB} MiB")


class _Body:
    """A reply's body, decompressed as it arrives, and never larger than the limit."""

    def __init__(self) -> None:
        self.asked = time.monotonic()
        self.arrivals: list[tuple[int, float]] = []
        self._content = io.BytesIO()
        self._received = 0
        self._encoding = ""
        self._inflater: zlib._Decompress | None = None
        self._error: str | None = None

    @property
    def spread(self) -> float:
        return self.arrivals[-1][1] - self.arrivals[0][1] if self.arrivals else 0.0

    def expect_encoding(self, encoding: str | None) -> None:
        self._encoding = (encoding or "").strip().lower()

    def add(self, piece: bytes) -> None:
        self._received += len(piece)
        if self._received > REPLY_BYTES:
            raise _TooLarge
        if self._encoding not in ("gzip", "x-gzip", "deflate"):
            self._keep(piece)
        elif self._error is None:
            try:
                self._inflate(piece)
            except zlib.error as error:
                self._error = str(error)

    def content(self) -> bytes:
        return self._content.getvalue()

    def problem(self) -> str | None:
        if self._inflater is None or (self._inflater.eof and self._error is None):
            return None
        return f"the body is not valid {self._encoding}: {self._error or 'it is cut short'}"

    def _inflate(self, piece: bytes) -> None:
        while piece:
            if self._inflater is None or self._inflater.eof:  # gzip allows several members
                # Some servers send `deflate` without the zlib wrapper that it calls for.
                is_bare = self._encoding == "deflate" and piece[0] & 0x0F != zlib.DEFLATED
                self._inflater = zlib.decompressobj(-zlib.MAX_WBITS if is_bare else _GZIP_OR_ZLIB)
            self._keep(self._inflater.decompress(piece, MIB))
            piece = self._inflater.unused_data or self._inflater.unconsumed_tail

    def _keep(self, data: bytes) -> None:
        if self._content.tell() + len(data) > REPLY_BYTES:
            self._content = io.BytesIO()
            raise _TooLarge
        if data:
            self._content.write(data)
            self.arrivals.append((self._content.tell(), time.monotonic() - self.asked))
