"""Takes a patch out of the overlay, on the record."""

from typing import Any, Literal

from fork.ledger.events import Event, Mention, Snapshot
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import Overlay


def remove_patch(
    overlay: Overlay,
    ledger: Ledger,
    kind: Literal["retired", "dropped"],
    mention: Mention,
    *,
    commit: str | None,
    reason: str,
    artifact: str | None = None,
    before: Snapshot | None = None,
    detail: dict[str, Any] | None = None,
) -> Event:
    """Stage the removal of its file, series line and map line; the ledger keeps its bytes.

    `before` is for a patch that was carried until now. A proposed one has its bump's snapshot.
    """
    name = mention.name
    event = ledger.append(
        Event(
            kind,
            overlay.config.upstream.tag,
            commit,
            patch=name,
            reason=reason,
            artifact=artifact,
            patches=[mention],
            before=before,
            removed=ledger.keep_patch(overlay.series.entries[name]),
            detail=detail or {},
        )
    )
    overlay.write(overlay.patch_path(name), None)
    overlay.series.remove([name])
    overlay.map.remove([name])
    return event
