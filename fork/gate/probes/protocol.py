"""What the gate asks of a probe, and what it gets back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from threading import Event
from types import MappingProxyType
from typing import NamedTuple, Protocol

from fork.gate.compare.store import ReplyStore
from fork.gate.http.endpoint import Endpoint
from fork.gate.probes.timings import Histogram
from fork.ledger.measurements import Capture


class Target(NamedTuple):
    """A running arm."""

    endpoint: Endpoint
    tree: Path | None  # for {tree}; the docker runtime has none
    is_alive: Callable[[], bool]  # so that a probe stops sending to a server that has died
    redact: Callable[[str], str] = str  # the config's Redactor: a reply may echo `gate.env`
    ready_path: str | None = None  # a command that asks for nothing else guards nothing
    env: Mapping[str, str] = MappingProxyType({})  # marks a command's processes as this run's
    replies: ReplyStore | None = None  # takes those of a probe with `compare`
    lacks_baseline: bool = False  # a candidate that will be compared with nothing


class Failure(NamedTuple):
    """A `Fault` as a report shows it: redacted and shortened."""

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
    to_ready_path: int = 0  # requests of a command that only asked whether the server is up
    passed_on_5xx: int = 0  # rounds in which a command exited with 0 though every reply was a 5xx
    only_compared: int = 0  # replies with an unexpected status, which was left to `compare`
    examples: list[Failure] = field(default_factory=list)  # the first few distinct failures
    seconds: float = 0.0
    latency: Histogram = field(default_factory=Histogram)
    first_token: Histogram = field(default_factory=Histogram)
    tokens_per_second: Histogram = field(default_factory=Histogram)
    captures: list[Capture] = field(default_factory=list)

    @classmethod
    def sum(cls, tallies: Sequence["Tally"]) -> "Tally":
        total = cls()
        for name in (each.name for each in fields(cls)):
            setattr(total, name, sum((getattr(t, name) for t in tallies), getattr(total, name)))
        return total


class Fault(NamedTuple):
    """A failure in full. Each of `parts` is redacted and then shortened on its own."""

    parts: tuple[str, ...]
    completed: bool
    seen: str = ""  # what the server or the command said, where the signature may be
    timed_out: bool = False
    reached: bool = True  # False if nothing was sent: then it cannot have shown the bug


class Exchange(NamedTuple):
    """A request, and its reply."""

    request: str  # its method and path. A query may hold a key, so it is left out.
    source: str  # which of the probe's requests it is, such as a line of the recording
    status: int  # 0 if no whole reply came
    content_type: str
    body: bytes
    seconds: float


class Generation(NamedTuple):
    """The speed of a chat's stream."""

    first_token: float
    tokens_per_second: float | None


class StepResult(NamedTuple):
    """What one step of a round sent, and what went wrong. The counts are as in `Tally`."""

    requests: int
    completed: int
    faults: list[Fault]
    to_ready_path: int = 0
    passed_on_5xx: bool = False
    exchanges: Sequence[Exchange] = ()  # none for a command
    generation: Generation | None = None
    only_compared: int = 0


class Wrong(Exception):
    """A whole reply is not the right one. The arguments are a Fault's `parts`."""


class EndedEarly(Wrong):
    """The reply's own format says that more was to come."""


class LeftToCompare(Exception):
    """A whole reply has an unexpected status, which is right if the baseline has it too."""


# One part of a round, such as one request. It gives up soon after the event is set.
ProbeStep = Callable[[Event], StepResult]


class RoundSteps(Protocol):
    """The work of one round: a list, or something that makes each step when it is due."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[ProbeStep]: ...


class Sender(Protocol):
    """One kind of probe, with its files read and checked."""

    @property
    def paths(self) -> list[str]:
        """The request paths, where they are known beforehand."""

    def steps(self, target: Target) -> RoundSteps:
        """The steps of one round. With `concurrency`, they run side by side."""
