"""Runs work for several arms side by side, and leaves nothing behind however it ends."""

import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue

from fork.gate.runtimes.run import GateRun

_WIND_UP_SECONDS = 10
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class WorkerPool:
    """Work runs in threads, so a signal never lands between starting a thing and noting it."""

    def __init__(self, run: GateRun) -> None:
        self.run = run
        self.on_stop: list[Callable[[], None]] = []
        self._threads: list[threading.Thread] = []

    def do(self, tasks: Sequence[Callable[[], None]], jobs: int) -> None:
        """Tasks start in order, so one may wait for an earlier one."""
        waiting = iter(list(tasks))
        endings: SimpleQueue[BaseException | None] = SimpleQueue()

        def work() -> None:
            try:
                for task in waiting:
                    if not self.run.is_stopping:
                        task()
            except BaseException as error:
                endings.put(error)
            else:
                endings.put(None)

        workers = [threading.Thread(target=work, daemon=True) for _ in tasks[:jobs]]
        for worker in workers:
            worker.start()
            self._threads.append(worker)
        for _ in workers:
            if error := endings.get():
                raise error

    def stop(self) -> None:
        try:
            self.run.stop()
            for action in self.on_stop:
                action()
        finally:
            deadline = time.monotonic() + _WIND_UP_SECONDS
            for thread in self._threads:
                thread.join(max(deadline - time.monotonic(), 0))
            self.run.close()


@contextmanager
def worker_pool(root: Path) -> Iterator[WorkerPool]:
    team = WorkerPool(GateRun(root))
    try:
        team.run.open()
        yield team
    finally:
        with _undisturbed():
            team.stop()


@contextmanager
def _undisturbed() -> Iterator[None]:
    """A second Ctrl-C must not cut the clearing up short. It takes effect afterwards."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    handlers = {n: signal.signal(n, lambda number, _: caught.append(number)) for n in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])
