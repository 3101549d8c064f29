"""The HTTP replies on one connection of a command, read as they pass the proxy."""

import re
from dataclasses import dataclass

from fork.gate.probes.protocol import Wrong
from fork.gate.probes.stream_errors import require_no_error
from fork.gate.probes.wire import read_reply
from fork.limits import REPLY_BYTES

_STATUS_LINE = b"HTTP/1."
_EXPECTED_ERROR = re.compile(rb"^x-expect-error:[ \t]*(\S[^\r\n]*)", re.IGNORECASE | re.MULTILINE)
_REQUEST_LINE = re.compile(rb"[A-Z]+ \S+ HTTP/1\.")
_HEAD_BYTES = 65_536  # more than servers take


@dataclass
class Heard:
    """Of all the connections of one run."""

    server_errors: int = 0  # replies with a 5xx status
    other_replies: int = 0  # without those that only say that the server is up
    stream_error: tuple[str, ...] = ()  # the first, as a Fault's parts


class Listener:
    def __init__(self, heard: Heard) -> None:
        self._heard = heard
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
            self._heard.server_errors += 1
        elif not self._is_to_ready_path:
            self._heard.other_replies += 1
        head = self._request.partition(b"\r\n\r\n")[0]
        expected = [text.decode(errors="replace").strip() for text in _EXPECTED_ERROR.findall(head)]
        try:
            require_no_error(reply, lambda error: any(text in error.data for text in expected))
        except Wrong as wrong:
            self._heard.stream_error = self._heard.stream_error or wrong.args
