"""Carries captured replies in an arm's result file, which stays JSON yet is never read whole."""

import base64
import binascii
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import IO

from fork.gate.compare.store import ReplyStore
from fork.ledger.receipts import ArmResult

# The last key of the file. It holds a list for each capture, with a block of base64 on each line.
_OPENING = b'"captured": ['


def with_replies(document: bytes, arms: Iterable[ArmResult], store: ReplyStore) -> Iterator[bytes]:
    """`document` is a JSON object."""
    captures = (each for arm in arms for p in arm.probes for each in (*p.captures, *p.rechecks))
    if not (digests := dict.fromkeys(each.replies for each in captures if each.replies)):
        yield document
        return
    yield document.rstrip().removesuffix(b"}").rstrip() + b",\n " + _OPENING
    for number, digest in enumerate(digests):
        yield b",\n  [" if number else b"\n  ["
        for index, block in enumerate(store.read(digest)):
            yield b'%s\n   "%s"' % (b"," * (index > 0), base64.b64encode(block))
        yield b"\n  ]"
    yield b"\n ]\n}\n"


def take_replies(file: IO[bytes], limit: int, store: ReplyStore | None) -> bytes:
    """Puts them in the store, and returns the document without them, cut at `limit` bytes.

    They need no seal: a damaged capture gets a digest that no arm asks for.
    """
    lines, document = iter(lambda: file.readline(limit), b""), bytearray()
    for line in lines:
        if line.strip() == _OPENING:
            break
        if len(document) > limit:
            return bytes(document)
        document += line
    else:
        return bytes(document)
    stripped = map(bytes.strip, lines)
    while store is not None and next(stripped, None) == b"[":
        store.add(map(_decoded, takewhile(lambda line: line.startswith(b'"'), stripped)))
    return bytes(document.rstrip().removesuffix(b",")) + b"}"


def _decoded(line: bytes) -> bytes:
    try:
        return base64.b64decode(line)  # which passes over the quotes and the comma
    except binascii.Error:
        return b""
