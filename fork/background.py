"""Computes something on another core while this process goes on."""

import os
import pickle
import select
import signal
import threading
from collections.abc import Callable
from typing import Generic, NoReturn, Self, TypeVar

T = TypeVar("T")


class Background(Generic[T]):
    """`work` runs in a forked child, so it must leave nothing behind but its result.

    If the child fails, or cannot be started, `result` does the work here. Errors are therefore
    raised as if there had been no child.
    """

    def __init__(self, work: Callable[[], T], *, wanted: bool = True) -> None:
        self._work = work
        self._child: int | None = None
        # A child would inherit other threads' locks, and not the threads that release them.
        if not wanted or threading.active_count() > 1 or (os.cpu_count() or 1) < 2:
            return
        reading, writing = os.pipe()
        self._answer = os.fdopen(reading, "rb")
        try:
            self._child = os.fork()
        except OSError:
            self._answer.close()
        if self._child == 0:
            self._serve(writing)
        os.close(writing)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._child:
            os.kill(self._child, signal.SIGTERM)
            self._reap()

    @property
    def is_busy(self) -> bool:
        return bool(self._child) and not select.select([self._answer], [], [], 0)[0]

    def result(self) -> T:
        if self._child:
            data = self._answer.read()
            if self._reap() == 0:
                answer: T = pickle.loads(data)
                return answer
        return self._work()

    def _serve(self, writing: int) -> NoReturn:
        code = 1
        try:
            self._answer.close()
            with os.fdopen(writing, "wb") as answer:
                pickle.dump(self._work(), answer)
            code = 0
        finally:
            os._exit(code)  # the parent's files, locks and temporary folders are its own to close

    def _reap(self) -> int:
        child, self._child = self._child, None
        assert child
        self._answer.close()
        return os.waitpid(child, 0)[1]
