"""A TCP proxy that counts what passes, so that a command's traffic is observed, not claimed.

Whatever the protocol, a request is a run of bytes from the client, and the server's next bytes
answer it. Requests that are sent without waiting for an answer therefore count as one.
"""

import asyncio
import contextlib
import re
import socket
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from fork.gate.http.client import READ_BYTES, read_reply
from fork.gate.http.endpoint import LOOPBACK, Endpoint
from fork.gate.http.streams import require_no_error
from fork.gate.probes.protocol import Wrong
from fork.limits import REPLY_BYTES

_STATUS_LINE = b"HTTP/1."
_EXPECTED_ERROR = re.compile(rb"^x-expect-error:[ \t]*(\S[^\r\n]*)", re.IGNORECASE | re.MULTILINE)
_REQUEST_LINE = re.compile(rb"[A-Z]+ \S+ HTTP/1\.")
_HEAD_BYTES = 65_536  # more than servers take
_REQUEST_PATH = re.compile(rb"[A-Z]+ (/[^ ?]*)\S* HTTP/")


@dataclass
class Counts:
    """What passed through the proxy, over all its connections."""

    requests: int = 0
    answered: int = 0
    to_ready_path: int = 0
    broken: int = 0  # connections that the server refused or reset
    server_errors: int = 0  # replies with a 5xx status
    other_replies: int = 0  # without those that only say that the server is up
    stream_error: tuple[str, ...] = ()  # the first, as a Fault's parts


class CountingProxy:
    """Relays each connection to the server, byte for byte."""

    def __init__(self, server: Endpoint, ready_path: str | None) -> None:
        self.counts = Counts()
        self._endpoint = server
        self._ready_path = (ready_path or "").partition("?")[0].encode()
        self._relays: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def listening(self) -> AsyncIterator[int]:
        """Listens on a free port of the loopback address, which it yields."""
        server = await asyncio.start_server(self._accept, LOOPBACK, 0, backlog=socket.SOMAXCONN)
        try:
            yield server.sockets[0].getsockname()[1]
        finally:
            server.close()
            for relay in self._relays:
                relay.cancel()
            await asyncio.gather(*self._relays, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        relay = asyncio.create_task(self._relay(reader, writer))
        self._relays.add(relay)
        relay.add_done_callback(self._relays.discard)

    async def _relay(
        self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter
    ) -> None:
        is_waiting, watcher = False, ReplyWatcher(self.counts)

        def asked(data: bytes) -> None:
            nonlocal is_waiting
            is_to_ready_path = self._is_to_ready_path(data)
            if not is_waiting:
                self.counts.requests += 1
                self.counts.to_ready_path += is_to_ready_path
            is_waiting = True
            watcher.asked(data, is_to_ready_path=is_to_ready_path)

        def answered(data: bytes) -> None:
            nonlocal is_waiting
            self.counts.answered += is_waiting
            is_waiting = False
            watcher.answered(data)

        with contextlib.closing(to_client), contextlib.ExitStack() as at_the_end:
            at_the_end.callback(watcher.finish)
            try:
                from_server, to_server = await asyncio.open_connection(*self._endpoint)
            except OSError:
                self.counts.broken += 1
                return

            async def pump_replies() -> None:
                await _pump(from_server, to_client, answered)
                self.counts.broken += from_server.exception() is not None

            with contextlib.closing(to_server):
                await asyncio.gather(_pump(from_client, to_server, asked), pump_replies())

    def _is_to_ready_path(self, request: bytes) -> bool:
        line = _REQUEST_PATH.match(request) if self._ready_path else None
        return line is not None and line[1].rstrip(b"/") == self._ready_path.rstrip(b"/")


class ReplyWatcher:
    """Reads one connection's bytes as HTTP, to count statuses and find errors in streams."""

    def __init__(self, counts: Counts) -> None:
        self._counts = counts
        self._request, self._reply = b"", bytearray()
        self._is_to_ready_path = False

    def asked(self, data: bytes, *, is_to_ready_path: bool) -> None:
        if _REQUEST_LINE.match(data) and (self._reply or not self._request):
            self.finish()
            self._request, self._is_to_ready_path = b"", is_to_ready_path
        if len(self._request) < _HEAD_BYTES:
            self._request += data

    def answered(self, data: bytes) -> None:
        is_http = _STATUS_LINE.startswith(self._reply[: len(_STATUS_LINE)])
        if is_http and len(self._reply) < REPLY_BYTES:
            self._reply += data

    def finish(self) -> None:
        """Judges the reply so far, whole or not."""
        if not self._reply:
            return
        reply, self._reply = read_reply(bytes(self._reply)), bytearray()
        if reply.status // 100 == 5:
            self._counts.server_errors += 1
        elif not self._is_to_ready_path:
            self._counts.other_replies += 1
        head = self._request.partition(b"\r\n\r\n")[0]
        expected = [text.decode(errors="replace").strip() for text in _EXPECTED_ERROR.findall(head)]
        try:
            require_no_error(reply, lambda error: any(map(error.contains, expected)))
        except Wrong as wrong:
            self._counts.stream_error = self._counts.stream_error or wrong.args


async def _pump(
    source: asyncio.StreamReader, sink: asyncio.StreamWriter, note: Callable[[bytes], None]
) -> None:
    try:
        while data := await source.read(READ_BYTES):
            note(data)
            sink.write(data)
            await sink.drain()
        sink.write_eof()
    except OSError:
        sink.close()
