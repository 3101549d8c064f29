"""Where two texts differ, in memory: the witness compares too many to start git for each."""

from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from fork.history.versions import END, START

_CONTEXT_BYTES = 2500


class Surroundings(NamedTuple):
    above: list[bytes]
    within: list[bytes]
    below: list[bytes]


class LineSpan(NamedTuple):
    """Whole lines of `data`."""

    data: bytes
    start: int
    end: int

    def split(self, lines: Callable[[bytes], list[bytes]]) -> Surroundings:
        data, start, end = self
        top = data.rfind(b"\n", 0, max(0, start - _CONTEXT_BYTES)) + 1
        bottom = data.find(b"\n", end + _CONTEXT_BYTES) + 1
        above = ([] if top else [START]) + lines(data[top:start])
        below = lines(data[end:bottom]) if bottom else [*lines(data[end:]), END]
        return Surroundings(above, lines(data[start:end]), below)


@lru_cache(maxsize=8)  # a fix is looked at quickly first, and then perhaps closely
def differences(old: bytes, new: bytes) -> list[tuple[LineSpan, LineSpan]]:
    """Paragraphs are compared first, which leaves few lines for the slow comparison."""
    paragraphs = _compare(LineSpan(old, 0, len(old)), LineSpan(new, 0, len(new)), b"\n\n")
    return [lines for pair in paragraphs for lines in _compare(*pair, b"\n")]


def _compare(old: LineSpan, new: LineSpan, separator: bytes) -> Iterator[tuple[LineSpan, LineSpan]]:
    (was, old_offsets), (now, new_offsets) = _cut(old, separator), _cut(new, separator)
    if not was or not now or len(was) == len(now) == 1:
        yield from [(old, new)] if was != now else ()
        return
    most = min(len(was), len(now))
    head = next((at for at in range(most) if was[at] != now[at]), most)
    tail = next((at for at in range(most - head) if was[~at] != now[~at]), most - head)
    matcher = SequenceMatcher(None, was[head : len(was) - tail], now[head : len(now) - tail])
    for verb, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if verb != "equal":
            yield (
                LineSpan(old.data, old_offsets[head + old_start], old_offsets[head + old_end]),
                LineSpan(new.data, new_offsets[head + new_start], new_offsets[head + new_end]),
            )


def _cut(span: LineSpan, separator: bytes) -> tuple[list[bytes], list[int]]:
    """The pieces, each with its separator, and the offset of each and of the end."""
    *whole, rest = span.data[span.start : span.end].split(separator)
    pieces = [piece + separator for piece in whole] + ([rest] if rest else [])
    return pieces, list(accumulate(map(len, pieces), initial=span.start))
