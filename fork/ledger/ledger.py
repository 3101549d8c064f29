"""The `ledger/` folder: its events, oldest first, and the bytes that they refer to."""

import hashlib
import re
from collections.abc import Collection

import msgspec

from fork.errors import BadInput
from fork.ledger import events
from fork.ledger.events import Event, Snapshot, StoredPatch
from fork.overlay import workaround_lines
from fork.overlay.overlay import EVENTS_FOLDER, Overlay
from fork.overlay.series import SeriesEntry


def digest_of(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Ledger:
    """What is appended or kept here is written when the overlay is published.

    A damaged ledger raises, since a lost receipt could let a patch go; with `tolerant`, the
    faults are listed in `damage` instead.
    """

    def __init__(self, overlay: Overlay, *, tolerant: bool = False) -> None:
        self._overlay = overlay
        self.events: list[Event] = []
        self.damage: list[BadInput] = []
        for name in overlay.event_files:
            path = f"{EVENTS_FOLDER}/{name}"
            try:
                data = overlay.unpublished(path) or _read(f"{overlay.root}/{path}")
                self.events.append(events.decode(data, name, path))
            except BadInput as error:
                self.damage.append(error)
        present = set(overlay.event_files)
        self.damage += (
            BadInput(
                f"is missing, though {event.id} follows it",
                hint=events.RESTORE_HINT,
                file=f"{EVENTS_FOLDER}/{event.after}.json",
            )
            for event in self.events
            if event.after and f"{event.after}.json" not in present
        )
        if self.damage and not tolerant:
            raise self.damage[0]

    def append(self, event: Event) -> Event:
        sealed = events.seal(event, self.events[-1] if self.events else None)
        self._overlay.write(f"{EVENTS_FOLDER}/{sealed.id}.json", events.encode(sealed))
        self._overlay.event_files.append(f"{sealed.id}.json")
        self.events.append(sealed)
        return sealed

    def keep(self, data: bytes) -> str:
        """Store bytes in `ledger/patches/`, and return the digest that `kept` finds them by."""
        digest = digest_of(data)
        self._overlay.write(f"{EVENTS_FOLDER}/patches/{digest}", data)
        return digest

    def kept(self, digest: str) -> bytes:
        path = f"{EVENTS_FOLDER}/patches/{digest}"
        data = self._overlay.read(path) if re.fullmatch(r"[0-9a-f]{64}", digest) else None
        if data is None:
            raise BadInput("is missing", hint=events.RESTORE_HINT, file=path)
        # A checkout with core.autocrlf converts these files unless .gitattributes forbids it.
        for original in (data, data.replace(b"\r\n", b"\n")):
            if digest_of(original) == digest:
                return original
        raise BadInput("no longer matches its digest", hint=events.RESTORE_HINT, file=path)

    def keep_patch(self, entry: SeriesEntry) -> StoredPatch:
        digest = self.keep(self._overlay.patch_bytes(entry.name))
        return StoredPatch(entry.name, digest, entry.strip, entry.reverse)

    def keep_snapshot(self, commit: str, without: Collection[str] = ()) -> Snapshot:
        """Keep the overlay as it is now, on the pin `commit`. Call it before making changes."""
        config = self._overlay.config
        named = [pin.file for pin in config.pins] + (
            [config.image.dockerfile] if config.image else []
        )
        contents = {path: self._overlay.read(path) for path in named}
        contents |= workaround_lines.as_proposed(self._overlay)
        return Snapshot(
            config.upstream.tag,
            commit,
            [self.keep_patch(e) for e in self._overlay.series.carried if e.name not in without],
            {path: self.keep(data) for path, data in contents.items() if data is not None},
            msgspec.to_builtins(config.carried_workarounds()),
        )

    def last_carried(self, name: str) -> Snapshot | None:
        """The last pin that carried this patch before it was proposed or removed."""
        snapshots = (event.before for event in reversed(self.events) if event.before)
        return next((s for s in snapshots if s.holds(name)), None)

    def removed_patches(self) -> dict[str, Event]:
        """The `retired` or `dropped` event of each patch that left and has not come back."""
        gone: dict[str, Event] = {}
        for event in self.events:
            if event.patch and event.kind in ("retired", "dropped"):
                gone[event.patch] = event
            elif event.patch and event.kind == "restored":
                gone.pop(event.patch, None)
        inventory = self._overlay.inventory
        return {name: event for name, event in gone.items() if name not in inventory}


def _read(path: str) -> bytes:
    """Reads unbuffered: over thousands of small files, pathlib and a buffer double the time."""
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        return file.readall()
