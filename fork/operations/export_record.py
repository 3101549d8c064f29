"""Puts an export into the overlay: patch files, series, map and ledger."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from fork.errors import Refused
from fork.git.commits import Commit
from fork.ledger.events import Event, PatchEntry
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import Overlay
from fork.overlay.series import SeriesEntry
from fork.overlay.upstream_map import Ref, parse_ref
from fork.patching.model import Patch
from fork.series.patches import remove_patch

_PICKED_FROM = re.compile(r"^\(cherry picked from commit ([0-9a-f]{7,64})\)$", re.MULTILINE)


class ExportRow(NamedTuple):
    name: str
    change: Literal["unchanged", "changed", "added", "dropped"]
    reason: str


class ExportedPatch(NamedTuple):
    """A patch of the new series."""

    patch: Patch
    commit: Commit
    old: Patch | None
    split_from: str | None = None


def record(
    overlay: Overlay,
    ledger: Ledger,
    pin: str,
    entries: Sequence[ExportedPatch],
    leaving: Mapping[str, str | None],
    reason: str | None,
) -> list[ExportRow]:
    """`leaving` holds each patch whose commit is gone, and the patch that took it in, if any."""
    refs = {name: overlay.map.refs(name) for name in overlay.series.entries}
    dropped = _drop(overlay, ledger, pin, leaving, reason)
    old_order = [entry.name for entry in overlay.series.carried]
    kept_order = [entry.patch.name for entry in entries if entry.old]
    moved = {name for name, was in zip(kept_order, old_order, strict=True) if name != was}
    rows = []
    for entry in entries:
        overlay.write(overlay.patch_path(entry.patch.name), entry.patch.data)
        if entry.old:
            if entry.old.data != entry.patch.data:
                ledger.keep(entry.old.data)
            rows.append(_revised_row(entry.old, entry.patch, entry.patch.name in moved))
        else:
            rows.append(_add(overlay, ledger, pin, entry, refs.get(entry.split_from or "", [])))
    overlay.series.reorder([entry.patch.name for entry in entries])
    for name, host in leaving.items():
        if host:
            _inherit(overlay, host, refs[name])
    return rows + dropped


def _drop(
    overlay: Overlay,
    ledger: Ledger,
    pin: str,
    leaving: Mapping[str, str | None],
    reason: str | None,
) -> list[ExportRow]:
    lost = [name for name, host in leaving.items() if host is None]
    if lost and not (reason and reason.strip()):
        raise Refused(
            f"no commit is left of {', '.join(lost)}, and a patch leaves only on the record",
            hint="add `--reason TEXT` to drop it, as `fork drop` would, or bring the commit back",
        )
    before = ledger.keep_snapshot(pin) if leaving else None
    rows = []
    for name, host in leaving.items():
        why = f"squashed into {host}" if host else str(reason)
        mention = PatchEntry(name, reason=why, refs=[str(ref) for ref in overlay.map.refs(name)])
        remove_patch(overlay, ledger, "dropped", mention, commit=pin, reason=why, before=before)
        rows.append(ExportRow(name, "dropped", why))
    return rows


def _add(
    overlay: Overlay, ledger: Ledger, pin: str, entry: ExportedPatch, inherited: list[Ref]
) -> ExportRow:
    name, commit = entry.patch.name, entry.commit
    picked = [parse_ref(oid) for oid in _PICKED_FROM.findall(commit.body)[-1:]]
    refs = overlay.map.refs(name) or picked or inherited or [parse_ref("none")]
    overlay.series.insert(SeriesEntry(name))
    overlay.map.set(name, refs)
    why = f"split from {entry.split_from}" if entry.split_from else commit.subject
    mention = PatchEntry(name, reason=why, refs=[str(ref) for ref in refs])
    tag = overlay.config.upstream.tag
    ledger.append(Event("added", tag, pin, patch=name, reason=why, patches=[mention]))
    origin = why if entry.split_from else "a new commit"
    return ExportRow(name, "added", f"{origin}; mapped to {' '.join(mention.refs)}")


def _inherit(overlay: Overlay, host: str, refs: list[Ref]) -> None:
    """A backport that took in another may go only when upstream has both."""
    own = overlay.map.refs(host)
    if any(ref.kind != "none" and not ref.watch for ref in own):
        more = [ref for ref in refs if ref.kind != "none" and ref not in own]
        overlay.map.set(host, own + more)


def _revised_row(old: Patch, new: Patch, moved: bool) -> ExportRow:
    same_diffs = old.data[len(old.raw_header) :] == new.data[len(new.raw_header) :]
    signs = {
        "edited": old.edits() != new.edits(),
        "refreshed": old.edits() == new.edits() and not same_diffs,
        "reworded": old.raw_header != new.raw_header,
        "reordered": moved,
    }
    changes = ", ".join(word for word, shown in signs.items() if shown)
    return ExportRow(new.name, "changed" if changes else "unchanged", changes or "the same bytes")
