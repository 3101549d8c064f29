"""What a user must change in production when a workaround leaves or comes back. An image holds
its `lines`, but its variables and flags are the deployment's."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from fork.formats.report import Notice
from fork.ledger.events import Event
from fork.series.workarounds import removed_workaround


def production_notices(
    removals: Sequence[Event], usual: Mapping[str, str] | None = None, *, is_back: bool = False
) -> Iterator[Notice]:
    """`usual` is the gate's `env`, with which the candidate ran."""
    for event in removals:
        if (removed := removed_workaround(event)) is None:
            continue
        name, entry = event.patch, removed.entry
        if entry.lines and removed.file:
            done = "are back in" if is_back else "were taken out of"
            yield Notice("note", f"the lines of {name} {done} {entry.lines.file}")
        settings = [f"the variable {key}={shlex.quote(text)}" for key, text in entry.env.items()]
        settings += [f"the arguments {shlex.join(entry.args)}"] if entry.args else []
        if settings and is_back:
            yield Notice("warning", f"{name}: put this back into production", details=settings)
        elif settings:
            gated = ((key, text) for key, text in (usual or {}).items() if key in entry.env)
            settings += (
                f"and set {key}={shlex.quote(text)}, as the gate did" for key, text in gated
            )
            hint = f"do that as you deploy {event.tag}, and not before"
            yield Notice("warning", f"{name}: take this out of production", hint, details=settings)


def production_fields(removals: Sequence[Event]) -> dict[str, Any]:
    entries = {
        event.patch: found.entry for event in removals if (found := removed_workaround(event))
    }
    return {
        "workarounds": [
            {"name": name, "env": w.env, "args": w.args, "lines": msgspec.to_builtins(w.lines)}
            for name, w in entries.items()
        ]
    }
