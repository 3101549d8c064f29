"""Runs a probe's steps round after round, some at a time, and stops when that is pointless."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait

from fork.gate.probes.protocol import ProbeStep, StepResult, Tally
from fork.gate.probes.tallying import Scorer

_TIMEOUTS_IN_A_ROW = 3


class RoundRunner:
    def __init__(
        self, steps: Sequence[ProbeStep], count: int, scorer: Scorer, is_alive: Callable[[], bool]
    ) -> None:
        self._work = ((number, step) for number in range(count) for step in steps)
        self._size = count * len(steps)
        self._scorer = scorer
        self._is_alive = is_alive
        self._lock = threading.Lock()
        self._cancelled = threading.Event()
        self._timeouts = 0
        self._stopped = False

    def run(self, concurrency: int) -> Tally:
        started = time.monotonic()
        with ThreadPoolExecutor(concurrency) as pool:
            try:
                workers = [pool.submit(self._drain) for _ in range(min(concurrency, self._size))]
                wait(workers, return_when=FIRST_EXCEPTION)
            finally:
                self._cancelled.set()
        for worker in workers:
            worker.result()
        tally = self._scorer.finish()
        tally.seconds = time.monotonic() - started
        return tally

    def _drain(self) -> None:
        while work := self._take():
            number, step = work
            outcome = step(self._cancelled)
            # Outside the lock: it waits a moment, for a server that is just dying.
            died = any(not fault.completed for fault in outcome.faults) and not self._is_alive()
            with self._lock:
                self._scorer.add(number, outcome)
                self._stopped |= self._is_pointless(outcome, died)

    def _take(self) -> tuple[int, ProbeStep] | None:
        with self._lock:
            return None if self._stopped or self._cancelled.is_set() else next(self._work, None)

    def _is_pointless(self, outcome: StepResult, died: bool) -> bool:
        timed_out = any(fault.timed_out for fault in outcome.faults)
        self._timeouts = self._timeouts + 1 if timed_out else 0
        return died or self._timeouts >= _TIMEOUTS_IN_A_ROW
