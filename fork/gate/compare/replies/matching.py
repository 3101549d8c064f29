"""Finds, for each reply of the candidate, the baseline's replies to the same request."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from fork.gate.compare.capture import CapturedStep, read_capture
from fork.gate.compare.replies.clock import Clock
from fork.gate.compare.replies.fields import compare_reply
from fork.gate.compare.replies.grouping import FindingGroups
from fork.gate.compare.replies.order import excuse_moves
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
    rechecks: Sequence[Capture] | None = None,
) -> tuple[FindingGroups, int]:
    """And the number of replies for which the baseline has too few to show their noise.

    `rechecks` are further boots of the baseline, or None if it cannot have any.
    """
    ignored = probe.compare.ignore if probe.compare else []
    sides = enumerate((old, new, rechecks or ()))
    streams = [_marked(store, each, side) for side, captures in sides for each in captures]
    groups, uncompared = FindingGroups(is_rechecked=rechecks is not None), 0
    masked = versions.masked if versions else lambda reply: reply
    merged = heapq.merge(*streams, key=lambda each: each[0][:2])
    for _, steps in groupby(merged, lambda each: each[0].step):
        earlier: RepliesByBoot = []
        for olds, news, again in _rounds(steps):
            for exchanges in news:
                for number, replies in enumerate(zip(exchanges, *olds, *earlier, strict=True)):
                    reply, *before = map(masked, replies)
                    if len(olds) < 2 or sum(each.status > 0 for each in before) == 1:
                        uncompared += 1
                        continue
                    found = compare_reply(before, reply, ignored, clock)
                    own = (masked(boot[number]) for boot in again)
                    excuse_moves(found, (compare_reply(before, x, ignored, clock) for x in own))
                    groups.add(reply, found)
            # Rounds that are sent at once reach the server in any order.
            earlier = olds[:1] if probe.concurrency > 1 else []
        groups.end_request()
    return groups, uncompared


def _marked(store: ReplyStore, capture: Capture, side: int) -> Iterator[tuple[CapturedStep, int]]:
    return ((step, side) for step in read_capture(store, capture.replies or ""))


def _rounds(
    steps: Iterable[tuple[CapturedStep, int]],
) -> Iterator[tuple[RepliesByBoot, RepliesByBoot, RepliesByBoot]]:
    for _, same_round in groupby(steps, lambda each: each[0].round):
        sides: tuple[RepliesByBoot, RepliesByBoot, RepliesByBoot] = [], [], []
        for step, side in same_round:
            sides[side].append(step.exchanges)
        yield sides
