"""How many fresh servers a probe with `compare` gets, and in which order on the two arms."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fork.gate.compare import slowdown
from fork.ledger.measurements import Capture
from fork.ledger.receipts import BASELINE, CANDIDATE, Role
from fork.overlay.config.probes import Probe

_OTHER = {BASELINE: CANDIDATE, CANDIDATE: BASELINE}
_BOOTS_TO_SHOW_NOISE = 2
MOST_RECHECKS = 8  # a set of two then passes for a change of order once in 1,024 gates


def least_boots(probe: Probe, role: Role) -> int:
    if probe.is_timed:
        return max(probe.boots, slowdown.LEAST_BOOTS)
    return max(probe.boots, _BOOTS_TO_SHOW_NOISE if role == BASELINE else 1)


class Turns:
    """Lets the baseline's thread and the candidate's run one at a time. An arm gives way when it is
    a boot ahead, so they boot in the order ABBAAB, and a machine that drifts favours neither."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._turn = BASELINE
        self._ended: set[str] = set()
        self._seconds: dict[tuple[str, str], list[float]] = defaultdict(list)
        self._settled: set[str] = set()

    @contextmanager
    def taken_by(self, role: Role) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._turn == role)
        try:
            yield
        finally:
            self._ended.add(role)
            self._give_way(role)

    def wants_boot(self, role: Role, probe: Probe, seconds: list[float]) -> bool:
        assert probe.compare and probe.compare.slowdown
        self._seconds[role, probe.name] = seconds
        if len(seconds) > len(self._seconds[_OTHER[role], probe.name]) and self._is_open(
            role, probe
        ):
            self._give_way(role)
            with self._changed:
                self._changed.wait_for(lambda: self._turn == role)
        old, new = (self._seconds[each, probe.name] for each in (BASELINE, CANDIDATE))
        if len(old) == len(new) and slowdown.is_settled(old, new, probe.compare.slowdown):
            self._settled.add(probe.name)
        return self._is_open(role, probe) and len(seconds) < slowdown.MOST_BOOTS

    def _is_open(self, role: Role, probe: Probe) -> bool:
        mine, theirs = (self._seconds[each, probe.name] for each in (role, _OTHER[role]))
        can_follow = _OTHER[role] not in self._ended or len(mine) < len(theirs)
        return can_follow and probe.name not in self._settled

    def _give_way(self, role: Role) -> None:
        with self._changed:
            self._turn = role if _OTHER[role] in self._ended else _OTHER[role]
            self._changed.notify_all()


class Pace:
    """For the baseline, or a candidate that has one. Without `turns` the other arm runs apart."""

    def __init__(self, role: Role, turns: Turns | None = None) -> None:
        self._role, self._turns = role, turns
        self._done: set[str] = set()

    def wants_boot(self, probe: Probe, captures: Sequence[Capture]) -> bool:
        """Asked after each boot. It may wait for the arm's turn."""
        if probe.name in self._done or not self._wants_boot(probe, captures):
            self._done.add(probe.name)
            return False
        if self._role == BASELINE and len(captures) == 1 and captures[0].replies:
            # Or both runs could agree on a time in whole seconds, in a form that we do not know.
            time.sleep(min(max(captures[0].ended + 1 - time.time(), 0), 1))
        return True

    def _wants_boot(self, probe: Probe, captures: Sequence[Capture]) -> bool:
        seconds = [each.seconds for each in captures if each.seconds]
        if not probe.is_timed or len(seconds) < len(captures):
            is_short = self._role == BASELINE and len(captures) < _BOOTS_TO_SHOW_NOISE
            return is_short or len(captures) < probe.boots
        if self._turns is None:
            return len(captures) < max(probe.boots, slowdown.BOOTS_APART)
        is_open = self._turns.wants_boot(self._role, probe, seconds)
        return is_open or len(captures) < max(probe.boots, _BOOTS_TO_SHOW_NOISE)
