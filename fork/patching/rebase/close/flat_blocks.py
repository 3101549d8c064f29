"""Blocks that neither indentation nor a parser shows: those of make, CMake and the shell, the
stages of a Dockerfile, and the items of a list."""

import re
from collections.abc import Iterable
from itertools import combinations

from fork.patching.rebase.close import lines as shapes
from fork.patching.rebase.close.neighbours import OTHER_BLOCK
from fork.patching.rebase.close.weave import Doubt, Weave

_OPENS = rb"\s*(@?if(n?eq|n?def)?|for(each)?|while|case|define|function|macro)\b|.*<<-?['\"]?[A-Z]"
_CLOSES = rb"\s*(end(if|ef|foreach|while|function|macro)|fi|done|esac|EO[A-Z]|END)\b"
_DIVIDES = rb"\s*(else|elif|elseif)\b|FROM |\[|---$|\s*- [\w-]+:"


def check_flat_blocks(woven: Weave) -> None:
    """An edit may not open, close or divide the block that the other side's lines are in."""
    for upper, lower in (pair for g in woven.groups for pair in combinations(g.in_order, 2)):
        first = next(filter(None, map(shapes.code_of, lower.new)), b"")
        if upper.is_upstreams == lower.is_upstreams or not first:
            continue
        if _open_ends(upper.old, first) != _open_ends(upper.new, first):
            raise Doubt(OTHER_BLOCK)


def _open_ends(lines: Iterable[bytes], below: bytes) -> list[bytes]:
    """The lines that open, close or divide a block that reaches the line `below`, unindented."""
    ends: list[bytes] = []
    for line in filter(None, map(shapes.code_of, lines)):
        if re.match(_CLOSES, line) and ends and re.match(_OPENS, ends[-1]):
            ends.pop()
        elif re.match(_OPENS, line) or re.match(_CLOSES, line):
            is_whole = re.search(rb"\b(fi|done|esac)\b", line) and re.match(_OPENS, line)
            ends += [] if is_whole else [line]
        elif re.match(_DIVIDES, line) and not (ends and re.match(_OPENS, ends[-1])):
            is_next = re.match(_DIVIDES, below) and shapes.depth_of(below) <= shapes.depth_of(line)
            ends += [] if is_next or shapes.depth_of(below) < shapes.depth_of(line) else [line]
    return ends
