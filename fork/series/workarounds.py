"""Takes a workaround out of the overlay, with what the ledger needs to put it back."""

from functools import partial
from typing import Any

import msgspec

from fork.errors import Refused
from fork.ledger.events import Event, Record
from fork.ledger.ledger import Ledger
from fork.overlay import workaround_lines
from fork.overlay.config import workaround_edits
from fork.overlay.config.workaround_edits import WrittenEntry
from fork.overlay.config.workarounds import Workaround
from fork.overlay.overlay import CONFIG_NAME, Overlay


class RemovedWorkaround(Record, frozen=True):
    """`workaround` in the `detail` of a `retired` or `dropped` event."""

    entry: Workaround
    written: WrittenEntry
    file: str | None = None  # the digest of the file of its `lines`, while they were in it


def removed_workaround(removal: Event) -> RemovedWorkaround | None:
    stored = removal.detail.get("workaround")
    return msgspec.convert(stored, RemovedWorkaround) if stored else None


def take_out(overlay: Overlay, ledger: Ledger, name: str) -> dict[str, Any]:
    """Stage the removal of its entry and its lines. Returns the event's `detail`."""
    entry = msgspec.structs.replace(overlay.config.workarounds[name], retiring=False)
    # As published, so that two which leave together still know each other as neighbours.
    written = workaround_edits.written(overlay.published(CONFIG_NAME) or b"", name)
    overlay.edit(CONFIG_NAME, partial(workaround_edits.remove, name=name))
    digest = None
    if (lines := entry.lines) and (data := overlay.published(lines.path)) is not None:
        places = workaround_lines.find(data, lines)
        if len(places) > 1 or workaround_lines.tears_a_command(data, lines):
            how = "more than once" if len(places) > 1 else "at the edge of a longer command"
            hint = "take out those that are its own by hand, then run the command again"
            problem, line = f"holds the lines of {name} {how}", places[-1].start + 1
            raise Refused(problem, hint=hint, file=lines.file, line=line)
        digest = ledger.keep(data) if places else None
        overlay.edit(lines.path, partial(workaround_lines.cut, lines=lines))
    return {"workaround": msgspec.to_builtins(RemovedWorkaround(entry, written, digest))}


def put_back(overlay: Overlay, ledger: Ledger, name: str, removed: RemovedWorkaround) -> None:
    if (lines := removed.entry.lines) and removed.file:
        if overlay.read(lines.path) is None:
            hint = "put the file back, or write the workaround into fork.yaml anew"
            raise Refused(f"held the lines of {name}, and is gone", hint=hint, file=lines.file)
        original = ledger.kept(removed.file)
        overlay.edit(lines.path, partial(workaround_lines.put_back, lines=lines, original=original))
    entry, written = removed.entry, removed.written
    overlay.edit(CONFIG_NAME, lambda data: workaround_edits.put_back(data, name, entry, written))


def set_retiring(overlay: Overlay, name: str, retiring: bool) -> None:
    """Propose a patch or a workaround, or take the proposal back."""
    if name not in overlay.config.workarounds:
        overlay.series.set_retiring(name, retiring)
    elif overlay.config.workarounds[name].retiring != retiring:
        mark = partial(workaround_edits.set_retiring, name=name, retiring=retiring)
        overlay.edit(CONFIG_NAME, mark)
