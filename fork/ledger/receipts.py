"""What the gate stores in the ledger. Users keep these for years: add fields, never change one."""

# ruff: noqa: RUF012 (msgspec copies an empty default for each instance)

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Any, Literal, TypeVar

import msgspec

from fork.errors import BadInput
from fork.ledger.events import Event, EventKind, Record, StoredPatch
from fork.ledger.ledger import Ledger, digest_of
from fork.ledger.measurements import BaselineComparison, Capture, Machine, Percentiles
from fork.overlay.overlay import EVENTS_FOLDER

CANDIDATE = "candidate"
BASELINE = "baseline"  # the previous pin as it was shipped
TESTS_PREFIX = "tests:"  # and a patch's name: the probe that is made of its fix's own tests


Role = Literal["candidate", "minus", "control-with", "control-without", "baseline"]
# Only `ran` was sent all its traffic. `unbuilt` and `mismatched` are the build's own fault.
ArmState = Literal["ran", "unbuilt", "mismatched", "undetermined", "missing"]
ProbeOutcome = Literal["passed", "xfailed", "bug", "failed", "unclear"]  # the last: could not tell
CaseOutcome = Literal["passed", "failed", "error", "skipped"]
Sight = Literal["seen", "blind", "inconclusive"]
ProbeState = Literal["passing", "failing", "unknown"]


class Verdict(StrEnum):
    """What the gate found for one patch. docs/gate.md defines each value."""

    RETIRABLE = "retirable"
    WAIVED = "waived"
    STILL_BROKEN = "still-broken"
    BLIND = "blind"
    UNPROBED = "unprobed"
    REQUIRED = "required"
    PASSES = "passes"
    DISPUTED = "disputed"
    BROKEN = "broken"
    HARMFUL = "harmful"
    INCONCLUSIVE = "inconclusive"


class Binding(Record, frozen=True):
    """All that a receipt's verdicts depend on."""

    commit: str
    runtime: str
    carried: list[StoredPatch]
    proposed: list[StoredPatch]
    files: dict[str, str]  # the Dockerfile, pinned files, and files that a build or a probe names
    settings: str  # the digest of `image` and `gate`, less probes and waivers
    probes: dict[str, str]
    waivers: dict[str, str]
    scripts: str | None = None  # one digest of the overlay's scripts, if a command could run them
    copied: str | None = None  # one digest of what the Dockerfile copies besides `files`
    order: list[str] = []  # of the probes


class ProbeResult(Record, frozen=True, omit_defaults=False):
    """One probe on one arm. A round is one `repeat`, and may be several requests."""

    name: str
    identity: str  # the digest of what it sends and expects, and of the launch
    outcome: ProbeOutcome
    reason: str = ""
    rounds: int = 0
    failed_rounds: int = 0
    bug_rounds: int = 0
    requests: int = 0
    completed: int = 0
    failures: int = 0
    signature: bool = False  # it showed
    examples: list[str] = []
    seconds: float = 0.0
    warning: str | None = None  # a reason to doubt it, whatever its outcome
    boots: int = 1  # the fresh servers that it was sent to
    bug_boots: int = 0
    cut_off_by: str | None = None  # a probe before it that its server did not get in full
    # Of `tests:PATCH`. A receipt keeps only the cases that did not pass, and their messages.
    cases: dict[str, CaseOutcome] = {}
    messages: dict[str, str] = {}
    naming_the_patch: list[str] = []  # failures whose error names something that the patch adds
    own_cases: dict[str, CaseOutcome] = {}  # as the tag has them, if they were needed
    latency: Percentiles | None = None  # of whole replies; for a command or tests, of its runs
    first_token: Percentiles | None = None  # of a chat's streams
    tokens_per_second: float | None = None  # their median, after the first token
    captures: list[Capture] = []  # with `compare`: one for each boot
    rechecks: list[Capture] = []  # on the baseline: further boots, to confirm a change of order
    comparison: BaselineComparison | None = None  # with `compare`, on the candidate
    profile: str | None = None
    advisory: bool = False
    booted: bool = True  # if not, its server never came up

    @property
    def passed(self) -> bool:
        return self.outcome in ("passed", "xfailed")

    @property
    def failed(self) -> bool:
        """Whether it fails its arm, as an advisory probe never does."""
        return self.state == "failing" and not self.advisory

    @property
    def state(self) -> ProbeState:
        return "passing" if self.passed else "unknown" if self.outcome == "unclear" else "failing"


class ArmResult(Record, frozen=True):
    """All that was seen of one arm: its build, and each probe's result."""

    name: str
    role: Role
    tag: str
    key: str  # the digest of what was to be built and sent
    state: ArmState
    patch: str | None = None  # the one that it lacks
    left_out: list[str] = []  # patches that cannot apply without that one
    artifact: str | None = None
    content: str | None = None  # like `artifact`, but the same after a rebuild
    verified: list[str] = []  # an arm that lacks a patch lists only that patch's files
    unverified: list[str] = []
    mismatched: list[str] = []  # files that the image holds with other contents
    pin_doubt: str | None = None  # why its image's files could not show that it holds `tag`
    reference: str | None = None  # with --inside: the pushed image that the box proved to be
    made_from: str | None = None  # with --inside: the `run` of the arm whose files it changed
    unreached: list[str] = []  # patches whose part of the tree the server never read
    tree_unused: bool = False  # it read no file of the tree at all
    probes: list[ProbeResult] = []
    faults: list[str] = []  # what went wrong outside any one probe
    hint: str | None = None  # the way out, if it could not be built or started
    log: list[str] = []  # its end
    boots: int = 0  # the servers that were started
    run: str = ""  # tells one run of the arm from another
    finished: str = ""
    seconds: float = 0.0
    machine: Machine | None = None
    profile_logs: dict[str, list[str]] = {}  # the end of the log of each profile that went wrong
    unprepared: bool = False  # `before`, `after` or a service failed, and the build did not

    def probe(self, name: str) -> ProbeResult | None:
        return next((probe for probe in self.probes if probe.name == name), None)

    @property
    def was_tried(self) -> bool:
        """False for a run that says nothing of its build: no request or test, and no bug."""
        probes = [probe for probe in self.probes if not probe.advisory and not self.unprepared]
        ran = not self.boots and any(probe.rounds and not probe.boots for probe in probes)
        return ran or any(probe.requests or probe.outcome == "bug" for probe in probes)

    @property
    def failures(self) -> list[str]:
        failed = [f"{in_profile(p.name, p.profile)}: {p.reason}" for p in self.probes if p.failed]
        return [*failed, *self.faults] if self.state == "ran" else [*self.faults, *failed]


class Control(Record, frozen=True):
    """Whether a probe saw a patch's bug: it passed with the patch, and failed without."""

    patch: str
    probe: str
    key: str  # the digest of all that shaped it: see `inputs.ControlKeys`
    tag: str
    sight: Sight
    reason: str
    rounds: int = 0  # without the patch: those that passed or showed the bug
    bug_rounds: int = 0
    run: str = ""
    reused_from: str | None = None  # the receipt that first held it
    boots: int = 1
    bug_boots: int = 0
    cases: list[
        str
    ] = []  # of upstream's tests: those that fail without the patch, and pass with it
    also: list[str] = []  # others that pass with it, and must not fail on a candidate
    ignored: list[str] = []  # those that fail both ways


class PastFailure(Record, frozen=True):
    """A probe showed its bug on a build. No later pass of the same probe outweighs that."""

    probe: str
    identity: str
    artifact: str
    content: str
    signature: bool
    reason: str
    time: str

    def is_of(self, arm: ArmResult) -> bool:
        return self.artifact == arm.artifact or self.content == arm.content


class Advisory(Record, frozen=True):
    """How an advisory probe fares on the candidate, and how it did in the last gate."""

    probe: str
    state: ProbeState
    profile: str | None = None
    reason: str = ""
    was: ProbeState | None = None
    was_at: str | None = None  # the pin of that gate

    @property
    def change(self) -> Literal["started", "stopped"] | None:
        """Whether the probe has started or stopped failing since the last gate."""
        if self.was in (None, self.state) or self.state == "unknown":
            return None
        return "started" if self.state == "failing" else "stopped"

    @property
    def news(self) -> str:
        name = in_profile(self.probe, self.profile)
        return f"advisory {name} {self.change} failing since the last gate, at {self.was_at}"


class Receipt(Record, frozen=True):
    """The `detail` of a `gated` event. The verdicts are in the event's `patches`."""

    binding: Binding
    passed: bool
    candidate_passed: bool
    arms: list[ArmResult]
    controls: list[Control] = []
    sightings: list[PastFailure] = []  # from earlier runs, which failed this candidate
    miss_chances: dict[str, float] = {}  # for each retirable patch
    server: bool = True  # if not, no traffic was sent
    version: str = ""  # of forkgate
    machine: Machine | None = None  # the candidate's
    advisories: list[Advisory] = []

    @property
    def candidate(self) -> ArmResult:
        return next(arm for arm in self.arms if arm.role == CANDIDATE)

    @property
    def says_nothing(self) -> bool:
        """No request could be sent. A candidate that will not boot where others do says a lot."""
        if any(arm.unprepared for arm in self.arms):  # then only bad news counts
            proposed = {patch.name for patch in self.binding.proposed}
            seen = {control.patch for control in self.controls if control.sight == "seen"}
            is_blind = any(c.sight == "blind" and c.patch in proposed - seen for c in self.controls)
            is_bad = is_blind or any(probe.failed for probe in self.candidate.probes)
            return (self.candidate.unprepared or self.candidate_passed) and not is_bad
        could_boot = self.candidate.state == "ran" and any(arm.was_tried for arm in self.arms)
        return not (self.candidate.was_tried or could_boot)

    @property
    def missing(self) -> list[str]:
        return [arm.name for arm in self.arms if arm.state == "missing"]


class BuiltImage(Record, frozen=True):
    arm: str
    source: str  # the digest of what it was built from
    artifact: str
    name: str
    base: str | None = None  # the base image's id
    reference: str | None = None  # NAME@DIGEST, once pushed
    base_layers: str | None = None  # the digest of the list of the base image's layers
    pin_doubt: str | None = None  # why its files could not show that it holds the pinned release
    stamp: str | None = None  # the digest of the file by which a box knows it
    unstamped: str | None = None  # its id before that file was added
    content: str | None = None  # as an arm's result has it


class Build(Record, frozen=True):
    """The `detail` of a `built` event."""

    images: list[BuiltImage]
    record: str | None = None  # what a box needs of upstream, by its digest in `ledger/patches/`


class Published(Record, frozen=True):
    name: str
    digest: str  # as the registry reported it afterwards


class Promotion(Record, frozen=True):
    """The `detail` of a `promoted` event."""

    receipt: str
    targets: list[Published]


Detail = TypeVar("Detail", bound=Record)


Receipts = Sequence[tuple[Event, Receipt]]


def in_profile(name: str, profile: str | None) -> str:
    return name if profile is None else f"{name} (profile {profile})"


def receipts_in(ledger: Ledger) -> Receipts:
    """Each `gated` event with its receipt, newest first."""
    return list(details(ledger, "gated", Receipt))


def details(ledger: Ledger, kind: EventKind, shape: type[Detail]) -> Iterator[tuple[Event, Detail]]:
    """The events of one kind, newest first."""
    return ((event, detail_of(event, shape)) for event in ledger.events[::-1] if event.kind == kind)


def detail_of(event: Event, shape: type[Detail]) -> Detail:
    try:
        return msgspec.convert(event.detail, shape)
    except msgspec.ValidationError as error:
        path = f"{EVENTS_FOLDER}/{event.id}.json"
        raise BadInput(f"cannot be read: {error}", hint="upgrade forkgate", file=path) from None


def digest(*values: Any) -> str:
    """A digest of plain data and structs. Default values are left out, so fields can be added."""
    return digest_of(msgspec.json.encode(_encodable(msgspec.to_builtins(values)), order="sorted"))


def _encodable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encodable(item) for item in value]
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
