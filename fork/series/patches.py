"""Reads the patches that an overlay lists or its ledger keeps; names new ones; removes old ones."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Any, Literal

import msgspec

from fork.ledger.events import Event, PatchEntry, Snapshot, StoredPatch
from fork.ledger.ledger import Ledger
from fork.overlay.comments import Comments
from fork.overlay.overlay import Overlay
from fork.overlay.series import SeriesEntry
from fork.patching.model import Patch
from fork.patching.parse.patch import read_patch
from fork.series import workarounds

_LONGEST_SLUG = 52  # as in the names that `git format-patch` gives
# How an event spells a byte that is not UTF-8, as in a comment saved in Latin-1.
_STRAY_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")


def patches_of(overlay: Overlay, entries: Iterable[SeriesEntry]) -> list[Patch]:
    return [
        read_patch(
            overlay.patch_bytes(entry.name),
            name=entry.name,
            strip=entry.strip,
            reverse=entry.reverse,
            file=overlay.patch_path(entry.name),
        )
        for entry in entries
    ]


def stored_patches(ledger: Ledger, stored: Iterable[StoredPatch]) -> list[Patch]:
    return [
        read_patch(ledger.kept(each.digest), name=each.name, strip=each.strip, reverse=each.reverse)
        for each in stored
    ]


def next_name(overlay: Overlay, title: str, taken: Collection[str]) -> str:
    """NNNN-title.patch, numbered after every name in `taken`, and not a file that exists."""
    plain = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall(r"[a-z0-9]+", plain))[:_LONGEST_SLUG].rstrip("-") or "change"
    numbers = (re.match(r"(\d{1,9})[-_.]", name.rpartition("/")[2]) for name in taken)
    number = max((int(found[1]) for found in numbers if found), default=0) + 1
    while overlay.read(overlay.patch_path(name := f"{number:04d}-{slug}.patch")) is not None:
        number += 1
    return name


def remove_patch(
    overlay: Overlay,
    ledger: Ledger,
    kind: Literal["retired", "dropped"],
    patch_entry: PatchEntry,
    *,
    commit: str | None,
    reason: str,
    artifact: str | None = None,
    before: Snapshot | None = None,
    detail: dict[str, Any] | None = None,
) -> Event:
    """Stage the removal of its file, series line and map line; the ledger keeps its bytes
    and its comments. A workaround loses its entry and its lines.

    `before` is for a patch that was carried until now. A proposed one has its bump's snapshot.
    """
    name = patch_entry.name
    patch_entry = msgspec.structs.replace(patch_entry, fixes=overlay.map.fixes(name))
    if patch_entry.kind == "workaround":
        removed, kept = None, workarounds.take_out(overlay, ledger, name)
    else:
        removed, kept = ledger.keep_patch(overlay.series.entries[name]), _take_out(overlay, name)
    return ledger.append(
        Event(
            kind,
            overlay.config.upstream.tag,
            commit,
            patch=name,
            reason=reason,
            artifact=artifact,
            patches=[patch_entry],
            before=before,
            removed=removed,
            detail=(detail or {}) | kept,
        )
    )


def _take_out(overlay: Overlay, name: str) -> dict[str, Any]:
    said = {"series": overlay.series.comments(name), "map": overlay.map.comments(name)}
    overlay.write(overlay.patch_path(name), None)
    overlay.series.remove([name])
    overlay.map.remove([name])
    return {"comments": msgspec.to_builtins(said)}


def comments_in(removal: Event, file: Literal["series", "map"]) -> Comments:
    """What `remove_patch` kept of the patch's lines in one file."""
    said = msgspec.convert(removal.detail.get("comments", {}).get(file, {}), Comments)
    above = tuple(map(_as_typed, said.above))
    return msgspec.structs.replace(said, above=above, beside=_as_typed(said.beside))


def _as_typed(text: str) -> str:
    return _STRAY_BYTE.sub(lambda found: chr(int(found[1], 16)), text)
