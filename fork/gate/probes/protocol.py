"""What the gate asks of a probe, and what it gets back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Target(NamedTuple):
    """A running arm on 127.0.0.1."""

    port: int
    tree: Path | None  # for {tree}; the docker runtime has none
    is_alive: Callable[[], bool]  # so that a probe stops sending to a server that has died


class Failure(NamedTuple):
    message: str  # one line: what was expected, and what came
    completed: bool  # a whole, wrong reply; False for a refused connection, a reset or a time-out
    shows_signature: bool  # in the reply or in `message`; the gate looks in the log itself


@dataclass
class Tally:
    """What one probe saw on one arm. A round is one `repeat`, and may be several requests."""

    rounds: int = 0
    failed_rounds: int = 0
    wrong_rounds: int = 0  # failed rounds with a completed, wrong reply
    signature_rounds: int = 0  # failed rounds that showed the signature
    requests: int = 0  # observed, never claimed
    completed: int = 0  # requests that got a whole reply, right or wrong
    failures: int = 0  # failed requests
    examples: list[Failure] = field(default_factory=list)  # the first few distinct failures
    seconds: float = 0.0
