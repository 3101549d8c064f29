"""A reply's body as it arrives: decompressed, timed, and never larger than the limit."""

import io
import time
import zlib

from fork.limits import MIB, REPLY_BYTES

_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32


class TooLarge(Exception):
    def __init__(self) -> None:
        super().__init__(f"the reply is over the limit of {REPLY_BYTES // MIB} MiB")


class Body:
    def __init__(self) -> None:
        self.spread = 0.0
        self._content = io.BytesIO()
        self._received = 0
        self._started: float | None = None
        self._encoding = ""
        self._inflater: zlib._Decompress | None = None
        self._error: str | None = None

    def expect_encoding(self, encoding: str | None) -> None:
        self._encoding = (encoding or "").strip().lower()

    def add(self, piece: bytes) -> None:
        self._received += len(piece)
        if self._received > REPLY_BYTES:
            raise TooLarge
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
            raise TooLarge
        if data:
            self._content.write(data)
            self._started = self._started or time.monotonic()
            self.spread = time.monotonic() - self._started
