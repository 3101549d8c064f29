"""Finds, for each reply of the candidate, the baseline's replies to the same request."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from fork.gate.compare.capture import CapturedStep, read_capture
from fork.gate.compare.replies.clock import Clock
from fork.gate.compare.replies.fields import compare_reply
from fork.gate.compare.replies.grouping import FindingGroups
from fork.gate.compare.replies.versions import VersionMask
from fork.gate.compare.store import ReplyStore
from fork.gate.probes.protocol import Exchange
from fork.ledger.measurements import Capture
from fork.overlay.config.probes import Probe

RepliesByBoot = list[list[Exchange]]  # one step of one round, as each boot answered it


def compare_captures(
    probe: Probe,
    old: Sequence[Capture],
    new: Sequence[Capture],
    store: ReplyStore,
    clock: Clock,
    versions: VersionMask | None = None,
) -> tuple[FindingGroups, int]:
    """And the number of replies for which the baseline has too few to show their noise."""
    ignored = probe.compare.ignore if probe.compare else []
    streams = [_marked(store, each, is_new=False) for each in old]
    streams += (_marked(store, each, is_new=True) for each in new)
    groups, uncompared = FindingGroups(), 0
    merged = heapq.merge(*streams, key=lambda each: each[0][:2])
    for _, steps in groupby(merged, lambda each: each[0].step):
        earlier: RepliesByBoot = []
        for olds, news in _rounds(steps):
            for exchanges in news:
                for replies in zip(exchanges, *olds, *earlier, strict=True):
                    reply, *before = map(versions.masked, replies) if versions else replies
                    if len(olds) < 2 or sum(each.status > 0 for each in before) == 1:
                        uncompared += 1
                    else:
                        groups.add(reply, compare_reply(before, reply, ignored, clock))
            # Rounds that are sent at once reach the server in any order.
            earlier = olds[:1] if probe.concurrency > 1 else []
        groups.end_request()
    return groups, uncompared


def _marked(
    store: ReplyStore, capture: Capture, *, is_new: bool
) -> Iterator[tuple[CapturedStep, bool]]:
    return ((step, is_new) for step in read_capture(store, capture.replies or ""))


def _rounds(
    steps: Iterable[tuple[CapturedStep, bool]],
) -> Iterator[tuple[RepliesByBoot, RepliesByBoot]]:
    for _, same_round in groupby(steps, lambda each: each[0].round):
        sides: tuple[RepliesByBoot, RepliesByBoot] = [], []
        for step, is_new in same_round:
            sides[is_new].append(step.exchanges)
        yield sides
