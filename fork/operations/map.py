"""Sets a patch's line in upstream.map, and says what upstream knows of each ref."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fork.errors import Undetermined
from fork.history.resolve import Resolved, resolve_all
from fork.operations.pin import upstream_of
from fork.overlay.names import find_name
from fork.overlay.overlay import Overlay, editing
from fork.overlay.refs import Ref, parse_ref
from fork.overlay.upstream_map import check_refs


class Mapped(NamedTuple):
    patch: str
    file: str
    before: list[Ref]
    refs: list[Ref]
    found: dict[Ref, Resolved | Undetermined]  # lacks `none`
    is_retiring: bool


def map_patch(root: Path, patch: str, words: Sequence[str], *, offline: bool) -> Mapped:
    """A ref that cannot be found is still written: it may be pushed later, and it reads as
    `unknown` until then, which retires nothing."""
    refs = list(dict.fromkeys(map(parse_ref, words)))
    check_refs(refs)
    with editing(root) as overlay:
        name = find_name(patch, overlay.series.entries)
        before = overlay.map.refs(name)
        found = _look_up(overlay, [ref for ref in refs if ref.kind != "none"], offline)
        overlay.map.set(name, refs)
        overlay.publish()
    is_retiring = overlay.series.entries[name].retiring
    return Mapped(name, overlay.map.label, before, refs, found, is_retiring)


def _look_up(
    overlay: Overlay, refs: list[Ref], offline: bool
) -> dict[Ref, Resolved | Undetermined]:
    try:
        return resolve_all(upstream_of(overlay, offline=offline), refs) if refs else {}
    except Undetermined as error:
        return dict.fromkeys(refs, error)
