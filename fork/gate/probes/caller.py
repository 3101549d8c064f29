"""Sends one request, and says whether the reply was right, wrong, or never whole."""

from collections.abc import Callable
from threading import Event
from typing import NamedTuple

from fork.gate.probes.messages import HttpRequest, Reply
from fork.gate.probes.protocol import EndedEarly, Fault, StepResult, Target, Wrong
from fork.gate.probes.wire import exchange


class Caller(NamedTuple):
    target: Target
    timeout: float

    def ask(
        self, request: HttpRequest, check: Callable[[Reply], None], label: str, cancelled: Event
    ) -> StepResult:
        """`check` sees only whole replies, and raises Wrong."""
        reply = exchange(self.target.port, request, self.timeout, cancelled)
        if reply.unfinished:
            fault = Fault((label, reply.unfinished), False, reply.transcript(), reply.timed_out)
            return StepResult(1, 0, [fault])
        try:
            if reply.garbled:
                raise Wrong(reply.garbled)
            check(reply)
        except Wrong as wrong:
            # With neither a length nor chunks, a crash looks just like the reply's end.
            whole = reply.framed or (not isinstance(wrong, EndedEarly) and self.target.is_alive())
            return StepResult(
                1, int(whole), [Fault((label, *wrong.args), whole, reply.transcript())]
            )
        return StepResult(1, 1, [])
