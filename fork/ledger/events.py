"""The ledger's format. Users keep these files for years: add fields, and never change one."""

import hashlib
import re
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import msgspec
from msgspec import Struct

from fork.errors import BadInput
from fork.overlay.inventory import ItemKind

FORMAT = 1
_STAMP = "%Y%m%dT%H%M%S.%fZ"
_ID = re.compile(r"[0-9]{8}T[0-9]{6}\.[0-9]{6}Z-[a-z]+-(?P<seal>[0-9a-f]{12})")
RESTORE_HINT = "events are never edited: get the file back from git (`git log -- ledger/`)"


EventKind = Literal[
    "added", "bumped", "built", "gated", "retired", "restored", "dropped", "promoted"
]


class Record(Struct, frozen=True, omit_defaults=True):
    """The base of all that the ledger stores. A field at its default is not written."""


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
    workarounds: dict[str, dict[str, Any]] = {}  # those in force, as fork.yaml had them

    def holds(self, name: str) -> bool:
        return name in self.workarounds or any(patch.name == name for patch in self.series)


class PatchEntry(Record, frozen=True):
    """What an event says of one patch or workaround."""

    name: str
    history: str | None = None
    action: str | None = None
    verdict: str | None = None
    reason: str | None = None
    refs: list[str] = []  # as in upstream.map
    commits: list[str] = []  # what they resolved to
    via: str | None = None
    kind: ItemKind = "patch"
    fixes: list[str] = []  # security ids, as in upstream.map


class Event(Record, frozen=True):
    """One file of `ledger/`: what one command did. `Ledger.append` fills in the last four
    fields."""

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
    # A build, a receipt or a promotion, as receipts.py defines them; or a patch's `adaptation`
    # or `given_up` changes, as `fork.series.own_changes` does; or the `workaround` that left, as
    # `fork.series.workarounds` does.
    detail: dict[str, Any] = {}
    format: int = 0
    id: str = ""
    time: str = ""
    after: str | None = None  # the newest event before this one, so that a lost event shows

    def entry_for(self, name: str) -> PatchEntry | None:
        return next((entry for entry in self.patches if entry.name == name), None)

    @property
    def evidence(self) -> list[str] | None:
        """What a retirement stood on besides history: `tests`, `probe` or `waiver`, and `traffic`.
        One that does not say is from a release that had no tests and always sent traffic."""
        if self.kind != "retired":
            return None
        is_waived = any(entry.verdict == "waived" for entry in self.patches)
        return self.detail.get("evidence") or ["waiver" if is_waived else "probe", "traffic"]


def seal(event: Event, previous: Event | None) -> Event:
    """The event with its time and its id, which ends in a digest that shows any later edit."""
    now = stamp = datetime.now(UTC)
    if previous:
        # Another machine's clock may be ahead of ours, and order matters more than the stamp.
        last = datetime.fromisoformat(previous.id.partition("-")[0])
        stamp = max(now, last + timedelta(microseconds=1))
    event = msgspec.structs.replace(
        event,
        format=FORMAT,
        time=now.strftime("%Y-%m-%dT%H:%M:%SZ"),
        after=previous.id if previous else None,
    )
    stem = f"{stamp.strftime(_STAMP)}-{event.kind}"
    return msgspec.structs.replace(event, id=f"{stem}-{_seal_of(stem, _plain(event))}")


def encode(event: Event) -> bytes:
    first = {"format": event.format, "id": event.id, "time": event.time}
    return msgspec.json.format(msgspec.json.encode(first | _plain(event)), indent=1) + b"\n"


def decode(data: bytes, file_name: str, label: str) -> Event:
    try:
        fields = msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"), type=dict[str, Any])
        if isinstance(fields.get("format"), int) and fields["format"] > FORMAT:
            problem = f"is of format {fields['format']}, and this forkgate reads format {FORMAT}"
            raise BadInput(problem, hint="upgrade forkgate", file=label)
        event = msgspec.convert(fields, Event)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise BadInput(f"is not a ledger event: {error}", hint=RESTORE_HINT, file=label) from None
    stem, _, claimed = event.id.rpartition("-")
    if not _ID.fullmatch(event.id) or claimed != _seal_of(stem, fields):
        raise BadInput("was changed after it was written", hint=RESTORE_HINT, file=label)
    if file_name != f"{event.id}.json":
        raise BadInput(f"should be named {event.id}.json", hint=RESTORE_HINT, file=label)
    return event


def _seal_of(stem: str, fields: dict[str, Any]) -> str:
    """A digest of the values, not the bytes, so that line ends and indentation may change."""
    values = msgspec.json.encode(fields | {"id": stem}, order="sorted")
    return hashlib.sha256(values).hexdigest()[:12]


def _plain(event: Event) -> dict[str, Any]:
    return {key: _valid_text(value) for key, value in msgspec.to_builtins(event).items()}


def as_unicode(text: str) -> str:
    """JSON holds only Unicode, while logs, messages and files' names may hold any bytes."""
    return text.encode(errors="backslashreplace").decode()


def _valid_text(value: Any) -> Any:
    if isinstance(value, str):
        return as_unicode(value)
    if isinstance(value, dict):
        return {_valid_text(key): _valid_text(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_valid_text(item) for item in value]
    return value
