"""The function or block that a hunk sits in, told by indentation alone."""

import re

from fork.patching.model import Hunk
from fork.patching.placement import Text

_LOOK_BACK = 4000  # bytes; most blocks open nearer, and a whole file takes long to search
_LAST_LINE_WITHIN = rb"(?s).*\n(([ \t]{0,%d})\w[^\n]*\n)"


def has_strayed(hunk: Hunk, then: Text, now: Text) -> bool:
    """Is its one match now in another block, though the block that held it is still there?
    So it looks when upstream copies a function and then edits the original."""
    first = next((line for line in hunk.old if line.strip()), b"")
    if not (depth := len(first) - len(first.lstrip(b" \t"))):
        return False
    context = b"".join(hunk.old)
    at_then, at_now = then.data.find(context), now.data.find(context)
    above = _above(then, at_then, _LOOK_BACK)
    if now.data.endswith(above, 0, at_now):
        return False
    left = _openers(above, depth) - _openers(_above(now, at_now, 2 * _LOOK_BACK), depth)
    return any(opener in now.data for opener in left)


def _above(text: Text, offset: int, size: int) -> bytes:
    return text.data[offset - size : offset] if offset > size else b"\n" + text.data[:offset]


def _openers(above: bytes, depth: int) -> set[bytes]:
    """The nearest line that is indented less, the nearest above that, and so on."""
    openers = set()
    while depth and (found := re.match(_LAST_LINE_WITHIN % (depth - 1), above)):
        openers.add(found[1])
        depth, above = len(found[2]), above[: found.start(1)]
    return openers
