"""git's binary patches: deflated data in base 85, whole or as a delta."""

import hashlib
import re
import zlib
from base64 import b85decode
from collections.abc import Iterator
from itertools import islice

from fork import limits
from fork.patching.model import BinaryBlock
from fork.patching.parse.hunks import Cursor

_BLOCK = re.compile(rb"(literal|delta) (\d{1,12})\r?$")
_LINE_LENGTHS = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
_SHORTEST_ID = 7  # git's own default; a shorter id could match by chance
_HINT = "make the patch again with `git diff --binary`"


def read_block(cursor: Cursor) -> BinaryBlock:
    if not (start := _BLOCK.match(cursor.peek())):
        raise cursor.error("the binary patch lacks its data for one direction", _HINT)
    if int(start[2]) > limits.PATCH_BYTES:
        raise cursor.error(
            f"the binary data is over the limit of {limits.PATCH_BYTES // limits.MIB} MiB",
            "keep a file of that size outside the series",
        )
    first_line = cursor.line
    cursor.take()
    try:
        lines = iter(cursor.take, b"")
        chunks = [b85decode(line[1:])[: _LINE_LENGTHS.index(line[0]) + 1] for line in lines]
        block = BinaryBlock(start[1] == b"delta", int(start[2]), b"".join(chunks))
        _inflate(block)
    except (ValueError, zlib.error):
        raise cursor.error("the binary data is damaged", _HINT, first_line) from None
    return block


def expand(block: BinaryBlock, source: bytes) -> bytes | None:
    """What `block` makes of `source`; None if it is a delta that does not fit."""
    if not block.is_delta:
        return _inflate(block)
    try:
        return _apply_delta(iter(_inflate(block)), source)
    except StopIteration:
        return None


def is_blob(data: bytes, blob: str) -> bool:
    """Is `blob`, perhaps cut short, git's id for `data`?"""
    stored = b"blob %d\0%s" % (len(data), data)
    ids = (hashlib.new(kind, stored, usedforsecurity=False) for kind in ("sha1", "sha256"))
    return len(blob) >= _SHORTEST_ID and any(known.hexdigest().startswith(blob) for known in ids)


def _inflate(block: BinaryBlock) -> bytes:
    inflater = zlib.decompressobj()
    data = inflater.decompress(block.deflated, block.size + 1)
    if len(data) != block.size or not inflater.eof:
        raise ValueError("not the stated size")
    return data


def _apply_delta(delta: Iterator[int], source: bytes) -> bytes | None:
    source_size, size = _varint(delta), _varint(delta)
    if source_size != len(source) or size > len(source) + limits.PATCH_BYTES:
        return None
    result = bytearray()
    for command in delta:
        if command & 0x80:  # copy; the low bits say which bytes of the start and length follow
            fields = bytes([next(delta) if command >> bit & 1 else 0 for bit in range(7)])
            start = int.from_bytes(fields[:4], "little")
            result += source[start : start + (int.from_bytes(fields[4:], "little") or 0x10000)]
        else:
            result.extend(islice(delta, command))
        if len(result) > size:
            return None
    return bytes(result) if len(result) == size else None


def _varint(delta: Iterator[int]) -> int:
    value = 0
    for shift in range(0, 64, 7):
        byte = next(delta)
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return value
