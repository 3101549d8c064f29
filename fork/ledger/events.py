"""The ledger's format. Users keep these files for years: add fields, and never change one."""

from typing import Any, Literal

from msgspec import Struct

FORMAT = 1

EventKind = Literal[
    "added", "bumped", "built", "gated", "retired", "restored", "dropped", "promoted"
]


class Record(Struct, frozen=True, omit_defaults=True):
    pass


class StoredPatch(Record, frozen=True):
    """A line of the series, with the digest of the patch's bytes in `ledger/patches/`."""

    name: str
    digest: str
    strip: int = 1
    reverse: bool = False


class Snapshot(Record, frozen=True):
    """What a pin carried: enough to build a control, or to merge a patch forward from there."""

    tag: str
    commit: str
    series: list[StoredPatch]
    files: dict[str, str] = {}  # the Dockerfile and the pinned files, each with its digest


class PatchEntry(Record, frozen=True):
    """What an event says of one patch."""

    name: str
    history: str | None = None
    action: str | None = None
    verdict: str | None = None
    reason: str | None = None
    refs: list[str] = []  # as in upstream.map
    commits: list[str] = []  # what they resolved to
    via: str | None = None


class Event(Record, frozen=True):
    """`Ledger.append` fills in the last four fields."""

    kind: EventKind
    tag: str
    commit: str | None = None
    patch: str | None = None  # for an event about one patch, which `patches` then describes
    reason: str | None = None
    artifact: str | None = None
    undoes: str | None = None
    patches: list[PatchEntry] = []
    before: Snapshot | None = None  # the overlay before the event
    removed: StoredPatch | None = None  # the patch that was retired or dropped
    # A build, a receipt or a promotion, as `fork.gate` defines them; or a patch's `adaptation`
    # or `given_up` changes, as `fork.operations.own_changes` does.
    detail: dict[str, Any] = {}
    format: int = 0
    id: str = ""
    time: str = ""
    after: str | None = None  # the newest event before this one, so that a lost event shows

    def mention(self, name: str) -> PatchEntry | None:
        return next((mention for mention in self.patches if mention.name == name), None)
