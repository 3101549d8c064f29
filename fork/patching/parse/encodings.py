"""Undoes what saving or mailing did to a patch: compression, UTF-16 and transfer encodings."""

import bz2
import codecs
import gzip
import lzma
import re
import zlib
from collections.abc import Callable
from functools import partial
from io import BufferedIOBase, BytesIO
from typing import NamedTuple

from fork import limits
from fork.errors import BadInput
from fork.patching.parse.mime import decode_mails


class _Compression(NamedTuple):
    name: str
    start: re.Pattern[bytes]
    open: Callable[[BytesIO], BufferedIOBase]
    compress: Callable[[bytes], bytes]


_COMPRESSIONS = (
    _Compression("gzip", re.compile(b"\x1f\x8b"), gzip.open, partial(gzip.compress, mtime=0)),
    _Compression("bzip2", re.compile(b"BZh[1-9]1AY&SY"), bz2.open, bz2.compress),
    _Compression("xz", re.compile(b"\xfd7zXZ\0"), lzma.open, lzma.compress),
)
_UNREAD_PACKINGS = {b"\x28\xb5\x2f\xfd": "zstd", b"PK\x03\x04": "zip", b"\x1f\x9d": "compress"}
_WIDE_MARKS = {
    codecs.BOM_UTF32_LE: "UTF-32",  # it begins like UTF-16's
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}
_UNMARKED_UTF16 = re.compile(rb"(?P<LE>(?:[\t-~]\0){8})|(?P<BE>(?:\0[\t-~]){8})")


def decode(data: bytes, file: str) -> tuple[bytes, list[str]]:
    """The patch as plain text, and the encodings that it was in, outermost first."""
    encodings = []
    for step in (_unpacked, _narrowed, _unmailed):
        if decoded := step(data, file):
            data = decoded[0]
            encodings.append(decoded[1])
    return data, encodings


def is_packed(data: bytes) -> bool:
    return _compression_of(data) is not None


def packed_like(text: bytes, old: bytes) -> bytes:
    """`text`, compressed if `old` was, since the file's name says so."""
    compression = _compression_of(old)
    return compression.compress(text) if compression else text


def _compression_of(data: bytes) -> _Compression | None:
    return next((each for each in _COMPRESSIONS if each.start.match(data)), None)


def _unpacked(data: bytes, file: str) -> tuple[bytes, str] | None:
    for start, name in _UNREAD_PACKINGS.items():
        if data.startswith(start):
            hint = "unpack it; gzip, bzip2 and xz are read as they are"
            raise BadInput(f"the patch is packed with {name}", hint=hint, file=file)
    if not (compression := _compression_of(data)):
        return None
    name = compression.name
    try:
        with compression.open(BytesIO(data)) as stream:
            return stream.read(limits.PATCH_BYTES + 1), name  # the caller refuses that much
    except (OSError, EOFError, zlib.error, lzma.LZMAError):
        hint = "fetch or compress the patch again"
        raise BadInput(f"the {name} data is damaged", hint=hint, file=file) from None


def _narrowed(data: bytes, file: str) -> tuple[bytes, str] | None:
    name = next((name for mark, name in _WIDE_MARKS.items() if data.startswith(mark)), None)
    if unmarked := _UNMARKED_UTF16.match(data):
        name = f"UTF-16{unmarked.lastgroup}"
    if name is None:
        return None
    text = data.decode(name, errors="replace")
    # PowerShell reads git's output in the console's code page, which garbles all but ASCII.
    if doubtful := re.search(r"^\+.*[^\0-\x7f]", text, re.MULTILINE):
        raise BadInput(
            f"the patch is saved as {name}, and PowerShell's `>` may have garbled this line",
            hint="check it and save it as UTF-8, or make it again with `git diff --output=FILE`",
            file=file,
            line=text.count("\n", 0, doubtful.start()) + 1,
        )
    return text.encode(), name


def _unmailed(data: bytes, file: str) -> tuple[bytes, str] | None:
    has_fields = any(name in data for name in (b"ontent-T", b"ontent-t", b"ONTENT-T"))
    return decode_mails(data, file) if has_fields else None
