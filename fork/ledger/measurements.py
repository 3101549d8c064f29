"""The part of a receipt that is about timings, and about the comparison with the last release."""

# ruff: noqa: RUF012 (msgspec copies an empty default for each instance)

from typing import Literal

from fork.ledger.events import Record

ComparisonOutcome = Literal["same", "differs", "slower", "unknown", "no-baseline"]
DifferenceKind = Literal["changed", "type", "missing", "added", "length", "order"]
NO_REPLY = "no whole reply"  # in place of a status


class Percentiles(Record, frozen=True):
    """In seconds."""

    p50: float
    p95: float


class Machine(Record, frozen=True):
    """Where an arm ran."""

    id: str  # the same for all that run under one kernel, until it restarts
    system: str
    cpu: str
    cores: int
    memory: int  # in bytes
    gpus: list[str] = []


class Capture(Record, frozen=True):
    """What one fresh server made of a probe that has `compare`."""

    started: float  # seconds since 1970
    ended: float
    replies: str | None = None  # their digest
    seconds: float | None = None  # that a typical round took, once warm


class Difference(Record, frozen=True):
    """All the replies to one route that differ from the baseline's in one field."""

    path: str  # with its method, and `{id}` for a part that is one: `GET /items/{id}`
    field: str  # `status`, `content-type`, `body`, `events`, or a JSONPath
    kind: DifferenceKind  # this and the next three are of the first, as an example
    request: str
    baseline: str
    candidate: str
    count: int
    accepted: bool = False
    remembered: bool = False  # an earlier gate of the same build saw it, and this one did not

    @property
    def name(self) -> str:
        """As `compare.accept` has it. To mean a 201 is not to mean a 500."""
        status = f" {self.candidate}" if self.field == "status" else ""
        return f"{self.path} {self.field}{status}"


class Noise(Record, frozen=True):
    """A field that was left out, since it varies without any change of release."""

    path: str
    field: str
    count: int
    partly: bool = False  # only some words of its text, or the order of its items


class Slowdown(Record, frozen=True):
    limit: float
    factor: float  # the candidate's time over the baseline's
    at_least: float  # and what it is beyond doubt
    baseline: float  # seconds for a typical round
    candidate: float
    boots: int  # of the arm that had fewer


class BaselineComparison(Record, frozen=True):
    """One probe on the candidate, set against the same on the baseline."""

    outcome: ComparisonOutcome
    reason: str = ""
    baseline: str | None = None  # its tag
    replies: int = 0  # that were compared
    differing: int = 0
    differences: list[Difference] = []  # the most frequent
    noise: list[Noise] = []  # likewise
    all_noise: bool = False  # nothing was left of the bodies to compare
    slowdown: Slowdown | None = None
    boots: int = 1  # the most that the probe has asked for on this build
