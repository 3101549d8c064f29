"""Writes down what one fresh server answers to a probe, and reads it back."""

import os
import struct
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, NamedTuple

import msgspec

from fork.errors import writing
from fork.gate.compare.store import ReplyStore
from fork.gate.config.secrets import Redactor
from fork.gate.probes.protocol import Exchange, StepResult, Tally, Target
from fork.gate.probes.timings import Histogram
from fork.ledger.events import as_unicode
from fork.ledger.measurements import Capture
from fork.limits import MIB
from fork.overlay.config.probes import Probe

_SLOT = struct.Struct("<QQd")  # where a step's record starts, its size, and the seconds it took
_SIZE = struct.Struct("<Q")
_WARM_UP_SHARE = 5  # one round in so many, and at least the first


class CapturedStep(NamedTuple):
    """One step of one round. A capture has all the rounds of a step together."""

    step: int
    round: int
    exchanges: list[Exchange]


class Capturer:
    """Steps end in any order, so each has a slot of its own in an index on the disk."""

    def __init__(self, probe: Probe, target: Target, records: IO[bytes], index: IO[bytes]) -> None:
        assert probe.compare is not None
        self._compare, self._rounds = probe.compare, probe.rounds_per_boot
        self._records, self._index = records, index
        self._started = time.time()
        self._redact = target.redact.of_long_values if isinstance(target.redact, Redactor) else str
        # These differ from arm to arm, though both runs of the baseline may agree on them.
        self._places = {target.endpoint.authority: f"{target.endpoint.host}:{{port}}"}
        self._places |= {str(target.tree): "{tree}"} if target.tree else {}

    def add(self, number: int, step: int, result: StepResult) -> None:
        if number >= self._rounds:
            return  # only the candidate is sent more
        exchanges = [*map(self._cleaned, result.exchanges if self._compare.replies else ())]
        record = msgspec.msgpack.encode(CapturedStep(step, number, exchanges))
        seconds = sum(each.seconds for each in result.exchanges)
        slot = _SLOT.pack(self._records.tell(), len(record), seconds)
        os.pwrite(self._index.fileno(), slot, (step * self._rounds + number) * _SLOT.size)
        self._records.write(record)

    def finish(self, store: ReplyStore, tally: Tally) -> Capture:
        ended = time.time()
        self._records.flush()
        replies = store.add(_compressed(self._in_order())) if self._compare.replies else None
        is_timed = self._compare.slowdown and tally.completed == tally.requests
        return Capture(self._started, ended, replies, self._typical_round() if is_timed else None)

    def _cleaned(self, exchange: Exchange) -> Exchange:
        text = exchange.body.decode(errors="surrogateescape")
        for place, name in self._places.items():
            text = text.replace(place, name)
        return exchange._replace(
            request=as_unicode(self._redact(exchange.request)),
            source=as_unicode(exchange.source),
            content_type=self._redact(exchange.content_type),
            body=self._redact(text).encode(errors="surrogateescape"),
            seconds=0.0,  # so that the same replies have the same digest
        )

    def _slots(self) -> Iterator[tuple[int, int, float]]:
        self._index.seek(0)
        while slot := self._index.read(_SLOT.size):
            yield _SLOT.unpack(slot)

    def _in_order(self) -> Iterator[bytes]:
        for start, size, _ in self._slots():
            if size:
                yield _SIZE.pack(size) + os.pread(self._records.fileno(), size, start)

    def _typical_round(self) -> float:
        """Each request's usual time, added up: a stall does not count, and a slow route does."""
        total, times = 0.0, Histogram()
        warm_up = max(self._rounds // _WARM_UP_SHARE, 1)
        for position, (_, _, seconds) in enumerate(self._slots()):
            if (number := position % self._rounds) >= warm_up:
                times.add(seconds)
            if number == self._rounds - 1:
                total, times = total + times.trimmed_mean(), Histogram()
        return round(total, 7)


def capture(
    probe: Probe,
    target: Target,
    store: ReplyStore,
    send: Callable[[Callable[[int, int, StepResult], None]], Tally],
) -> Tally:
    """`send` runs the probe, and tells its argument of each step."""
    with (
        writing(store.folder),
        tempfile.TemporaryFile(dir=store.folder) as records,
        tempfile.TemporaryFile(dir=store.folder) as index,
    ):
        capturer = Capturer(probe, target, records, index)
        tally = send(capturer.add)
        tally.captures.append(capturer.finish(store, tally))
    return tally


def read_capture(store: ReplyStore, digest: str) -> Iterator[CapturedStep]:
    decoder, waiting = msgspec.msgpack.Decoder(CapturedStep), bytearray()
    for block in _decompressed(store.read(digest)):
        waiting += block
        while len(waiting) >= _SIZE.size:
            if len(waiting) < (end := _SIZE.size + _SIZE.unpack_from(waiting)[0]):
                break
            yield decoder.decode(waiting[_SIZE.size : end])
            del waiting[:end]


def _compressed(blocks: Iterable[bytes]) -> Iterator[bytes]:
    deflater = zlib.compressobj(zlib.Z_BEST_SPEED)
    yield from map(deflater.compress, blocks)
    yield deflater.flush()


def _decompressed(blocks: Iterable[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    for block in blocks:
        while block:
            yield inflater.decompress(block, MIB)
            block = inflater.unconsumed_tail
    yield inflater.flush()
