"""Runs a probe's steps round after round, and tallies them in memory that does not grow."""

import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import dataclass

from fork.gate.probes.protocol import Failure, Fault, ProbeStep, RoundSteps, StepResult, Tally

_EXAMPLES = 5  # distinct failures kept, plus the first of any new sort: a receipt stays small
_PART_LENGTH = 200  # characters: a failure that quotes two values still fits a few lines
_TIMEOUTS_IN_A_ROW = 3  # then the server hangs, and each further request would only cost time


class RoundRunner:
    """Runs `count` rounds on a pool of threads. Stops early if the server dies or hangs."""

    def __init__(
        self,
        steps: RoundSteps,
        count: int,
        scorer: "Scorer",
        is_alive: Callable[[], bool],
        observe: Callable[[int, int, StepResult], None] | None = None,
    ) -> None:
        """`observe` gets the numbers of each round and step, and its result, one at a time."""
        self._work = ((number, *each) for number in range(count) for each in enumerate(steps))
        self._observe = observe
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
            number, position, step = work
            started = time.monotonic()
            result = step(self._cancelled)
            seconds = time.monotonic() - started
            # Outside the lock: it waits a moment, for a server that is just dying.
            died = any(not fault.completed for fault in result.faults) and not self._is_alive()
            with self._lock:
                self._scorer.add(number, result, seconds)
                if self._observe:
                    self._observe(number, position, result)
                self._stopped |= self._should_stop(result, died)

    def _take(self) -> tuple[int, int, ProbeStep] | None:
        with self._lock:
            return None if self._stopped or self._cancelled.is_set() else next(self._work, None)

    def _should_stop(self, result: StepResult, died: bool) -> bool:
        timed_out = any(fault.timed_out for fault in result.faults)
        self._timeouts = self._timeouts + 1 if timed_out else 0
        return died or self._timeouts >= _TIMEOUTS_IN_A_ROW


@dataclass
class _Round:
    steps: int = 0
    failed: bool = False
    wrong: bool = False
    signature: bool = False


class Scorer:
    """Adds steps' results, which come in any order, into a `Tally`. Not safe across threads."""

    def __init__(self, steps: int, signature: str | None, redact: Callable[[str], str]) -> None:
        self._steps = steps
        self._signature = re.compile(signature, re.MULTILINE) if signature else None
        self._redact = redact
        self._open: dict[int, _Round] = {}
        self._tally = Tally()

    def add(self, number: int, result: StepResult, seconds: float) -> None:
        self._time(result, seconds)
        self._tally.requests += result.requests
        self._tally.completed += result.completed
        self._tally.to_ready_path += result.to_ready_path
        self._tally.passed_on_5xx += result.passed_on_5xx
        self._tally.only_compared += result.only_compared
        self._tally.failures += len(result.faults)
        current = self._open.setdefault(number, _Round())
        current.steps += 1
        for fault in result.faults:
            shows_signature = self._shows_signature(fault)
            current.failed = True
            current.wrong |= fault.completed
            current.signature |= shows_signature
            self._keep_example(fault, shows_signature)
        if current.steps == self._steps:
            self._count(self._open.pop(number))

    def finish(self) -> Tally:
        """A round that was cut short counts only if it had already failed."""
        for unfinished in self._open.values():
            if unfinished.failed:
                self._count(unfinished)
        return self._tally

    def _time(self, result: StepResult, seconds: float) -> None:
        for exchange in result.exchanges:
            if exchange.status:
                self._tally.latency.add(exchange.seconds)
        if not result.exchanges and all(fault.completed for fault in result.faults):
            self._tally.latency.add(seconds)
        if result.generation:
            self._tally.first_token.add(result.generation.first_token)
            if result.generation.tokens_per_second:
                self._tally.tokens_per_second.add(result.generation.tokens_per_second)

    def _count(self, done: _Round) -> None:
        self._tally.rounds += 1
        self._tally.failed_rounds += done.failed
        self._tally.wrong_rounds += done.wrong
        self._tally.signature_rounds += done.signature

    def _shows_signature(self, fault: Fault) -> bool:
        if self._signature is None or not fault.reached:
            return False
        return any(map(self._signature.search, (" ".join(fault.parts), fault.seen)))

    def _keep_example(self, fault: Fault, shows_signature: bool) -> None:
        examples = self._tally.examples
        sorts = {(example.completed, example.shows_signature) for example in examples}
        if len(examples) >= _EXAMPLES and (fault.completed, shows_signature) in sorts:
            return
        message = " ".join(_shorten(self._redact(part)) for part in fault.parts if part)
        if (example := Failure(message, fault.completed, shows_signature)) not in examples:
            examples.append(example)


def _shorten(text: str) -> str:
    """One line, with the start and the end: a traceback's point is in its last words."""
    if len(text) > _PART_LENGTH:
        text = f"{text[: _PART_LENGTH // 2]} ... {text[-_PART_LENGTH // 2 :]}"
    return " ".join(map(str.strip, text.encode(errors="replace").decode().splitlines()))
