"""An arm that lacks a patch or a workaround: what it is built from, and how it is launched.

An arm without a workaround is the overlay as `fork retire` would leave it. So one piece of code
makes minus arms, controls and the candidate, and what is left after `retire` is what was gated.
"""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import msgspec

from fork.gate.config import named_files
from fork.gate.config.gate import GateConfig
from fork.gate.config.workarounds import with_workarounds
from fork.gate.images import copied_files, dockerfile
from fork.gate.plan import overlay_files
from fork.gate.plan.arms import BuildSpec
from fork.ledger.events import Snapshot
from fork.ledger.receipts import digest
from fork.overlay import workaround_lines
from fork.overlay.config.model import Gate
from fork.overlay.config.workarounds import Workaround


class Lacking(NamedTuple):
    """A build without one patch or workaround, and the gate that launches it."""

    gate: GateConfig
    spec: BuildSpec
    dependents: list[str]  # the later patches that cannot apply without it, and so go too


def gate_for(gate: GateConfig, spec: BuildSpec) -> GateConfig:
    """The gate as it launches that build: on its pin, and with its workarounds."""
    return gate.carrying(spec.workarounds, spec.edited).on_pin(spec.tag)


def settings_for(gate: GateConfig, spec: BuildSpec) -> Gate:
    return with_workarounds(gate.overlay.config.gate or Gate(), spec.workarounds.values())


def leave_out(gate: GateConfig, spec: BuildSpec, name: str) -> Lacking:
    """`gate` is the one that launches `spec`."""
    if name not in spec.workarounds:
        return Lacking(gate, *spec.without(name))
    edited = dict(spec.edited)
    if lines := spec.workarounds[name].lines:
        edited[lines.path] = workaround_lines.cut(edited[lines.path], lines)
    others = {other: each for other, each in spec.workarounds.items() if other != name}
    gate = gate.carrying(others, edited).on_pin(spec.tag)
    return Lacking(gate, with_overlay(replace(spec, files=_updated(spec.files, edited)), gate), [])


def with_overlay(spec: BuildSpec, gate: GateConfig) -> BuildSpec:
    """The spec, with all that it takes from the overlay as `gate` sees that."""
    files = dict(spec.files)
    return replace(
        spec,
        context=_context_digest(gate, files),
        context_above_base=_context_digest(gate, files, above_base=True),
        copied=overlay_files.copied(gate, files.get(gate.dockerfile or "", b"")),
        workarounds=gate.workarounds,
        edited=_updated(gate.edited, files),
    )


def as_shipped(
    gate: GateConfig, snapshot: Snapshot, files: dict[str, bytes]
) -> tuple[GateConfig, dict[str, bytes]]:
    """With the workarounds of an earlier pin, whose Dockerfile and pinned files are `files`.

    One that is proposed is taken as it reads today, so that its control is about what would retire.
    """
    overlay, today = gate.overlay, gate.overlay.config.workarounds
    then = msgspec.convert(snapshot.workarounds, dict[str, Workaround])
    proposed = {name: each for name, each in today.items() if each.retiring and name in then}
    stored = {posixpath.normpath(path): value for path, value in snapshot.files.items()}

    def contents(path: str) -> bytes:
        if path in files:
            return files[path]
        return gate.ledger.kept(stored[path]) if path in stored else overlay.published(path) or b""

    paths = {each.lines.path for each in (*then.values(), *today.values()) if each.lines}
    edited = {path: contents(path) for path in paths}
    for name, each in proposed.items():
        if (old := then[name].lines) and old != each.lines:
            edited[old.path] = workaround_lines.cut(edited[old.path], old)
        if new := each.lines:
            original = overlay.published(new.path) or b""
            edited[new.path] = workaround_lines.put_back(edited[new.path], new, original)
    return gate.carrying(then | proposed, edited), _updated(files, edited)


def _updated(files: Mapping[str, bytes], newer: Mapping[str, bytes]) -> dict[str, bytes]:
    return {path: newer.get(path, data) for path, data in files.items()}


def _context_digest(gate: GateConfig, files: dict[str, bytes], *, above_base: bool = False) -> str:
    overlay, image = gate.overlay, gate.image
    if image is None:
        return digest(gate.runtime)
    text = files.get(gate.dockerfile or "", b"")
    if above_base:
        used = re.findall(r"\w+", str(dockerfile.essentials_above_base(text, image.args)))
        args = {name: value for name, value in image.args.items() if name in used}
        image = msgspec.structs.replace(image, args=args)
    copied = named_files.of_dockerfile(overlay, text)
    others = {path: value for path, value in copied.items() if path not in files}
    # Where an image is pushed, and where its files are looked for, change nothing in it.
    settings = msgspec.structs.replace(image, name="any", installed={})
    return digest(gate.runtime, settings, others, overlay.read(copied_files.ignore_file(overlay)))
