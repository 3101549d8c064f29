"""Reads the patches that an overlay lists, or that its ledger keeps."""

from collections.abc import Iterable

from fork.ledger.events import StoredPatch
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import Overlay
from fork.overlay.series import SeriesEntry
from fork.patching.model import Patch
from fork.patching.parse.patch import read_patch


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
