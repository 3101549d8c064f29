"""Reads an overlay, its ledger and its upstream, and works out the arms of its gate."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from fork.context import Context
from fork.errors import BadInput, Refused
from fork.gate.config.gate import GateConfig, read_gate
from fork.gate.decide import controls
from fork.gate.decide.make_receipt import against_waiver
from fork.gate.plan.arms import BuildSpec
from fork.gate.plan.baseline import previous_pin
from fork.gate.plan.inputs import ControlKeys, binding_of
from fork.gate.plan.leaving_out import as_shipped, with_overlay
from fork.gate.plan.make_plan import Plan, make_plan
from fork.gate.plan.upstream import UpstreamFacts
from fork.git.repository import Repository
from fork.ledger.events import Snapshot
from fork.ledger.receipts import Binding, Receipts, receipts_in
from fork.limits import CONFIG_BYTES
from fork.overlay import pins
from fork.overlay.consistency import require_whole
from fork.overlay.textfile import read_limited
from fork.patching.apply.in_memory import apply_series
from fork.patching.model import Patch
from fork.series.patches import patches_of, stored_patches


@dataclass(frozen=True)
class Planned:
    gate: GateConfig
    binding: Binding
    receipts: Receipts  # newest first
    plan: Plan


def plan_gate(
    context: Context,
    runtime: str | None = None,
    control_dockerfile: Path | None = None,
    environment: Mapping[str, str] | None = None,
    upstream: UpstreamFacts | None = None,
) -> Planned:
    """`environment` is that of the machine where the candidate runs. Without it, no control is
    reused that depends on one machine's variables or files."""
    overlay = context.overlay
    require_whole(overlay)
    gate = read_gate(overlay, context.ledger, runtime)
    _require_pins_to_agree(gate)
    override = _read_override(gate, control_dockerfile) if control_dockerfile else None
    upstream = upstream or UpstreamFacts(context.upstream)
    commit = upstream.pin(context)
    watched = patches_of(overlay, overlay.series.entries.values())
    carried = [patch for patch in watched if not overlay.series.entries[patch.name].retiring]
    pin = (overlay.config.upstream.tag, commit)
    candidate = _spec(gate, upstream, pin, carried, watched, gate.build_files())
    receipts = receipts_in(gate.ledger)
    # A waiver says that a patch cannot be probed, unless a gate has shown that it can.
    waived = [name for name in gate.waivers if not against_waiver(receipts, name, commit)]
    tested = [patch for patch in watched if gate.settings.tests and patch.name not in waived]
    tests = upstream.tests(gate, tested, commit)
    proposed = overlay.inventory.retiring
    old_pins: dict[str, BuildSpec | str] = {}
    specs: dict[int, BuildSpec | str] = {}
    for name in (name for name in proposed if gate.guarding(name) or name in tests):
        snapshot = controls.control_pin(gate.ledger, name, commit)
        is_workaround = name in overlay.config.workarounds
        if snapshot is None or (name in snapshot.workarounds) != is_workaround:
            old_pins[name] = "the ledger has no pin that carried it, so there can be no control"
            continue
        if id(snapshot) not in specs:
            specs[id(snapshot)] = _old_spec(gate, upstream, snapshot, override)
        old_pins[name] = specs[id(snapshot)]
    keys = ControlKeys(gate, environment)
    plan = make_plan(gate, candidate, old_pins, controls.recorded(receipts), keys, tests)
    compares = any(probe.config.compare for probe in gate.probes)
    if compares and (last := previous_pin(gate.ledger)):
        spec = _old_spec(gate, upstream, last.snapshot, override)
        if gate.image and isinstance(spec, BuildSpec):
            spec = replace(spec, promoted=last.image)
        plan.add_baseline(gate, last.snapshot.tag, spec)
    return Planned(gate, binding_of(gate, commit), receipts, plan)


def spec_on(
    gate: GateConfig, repository: Repository, pin: tuple[str, str], patches: Sequence[Patch]
) -> BuildSpec:
    """The overlay as it would be on another pin, to which `patches` apply."""
    files = {path: _repinned(gate, path, data, pin[0]) for path, data in gate.build_files().items()}
    return _spec(gate, UpstreamFacts(repository), pin, patches, patches, files)


def _spec(
    gate: GateConfig,
    upstream: UpstreamFacts,
    pin: tuple[str, str],
    patches: Sequence[Patch],
    watched: Sequence[Patch],
    files: dict[str, bytes],
) -> BuildSpec:
    stock = upstream.files(pin[1], {path for patch in watched for path in patch.paths})
    spec = BuildSpec(
        *pin,
        patches,
        files,
        "",
        watched,
        stock,
        apply_series(patches, stock),
        installed=image.installed if (image := gate.overlay.config.image) else {},
        release_files=upstream.release_files(gate, *pin),
    )
    return with_overlay(spec, gate)


def _old_spec(
    gate: GateConfig, upstream: UpstreamFacts, snapshot: Snapshot, override: bytes | None
) -> BuildSpec | str:
    if not upstream.has(snapshot.commit):
        return f"the upstream no longer has {snapshot.tag}, on which its control is built"
    stored = {posixpath.normpath(path): value for path, value in snapshot.files.items()}
    files = {
        path: gate.ledger.kept(stored[path])
        if path in stored
        else _repinned(gate, path, data, snapshot.tag)
        for path, data in gate.build_files().items()
    }
    if override is not None and gate.dockerfile:
        files[gate.dockerfile] = _repinned(gate, gate.dockerfile, override, snapshot.tag)
    gate, files = as_shipped(gate, snapshot, files)
    patches = stored_patches(gate.ledger, snapshot.series)
    try:
        return _spec(gate, upstream, (snapshot.tag, snapshot.commit), patches, patches, files)
    except Refused as error:
        return f"the series of {snapshot.tag} does not apply there, so it has no control: {error}"


def _repinned(gate: GateConfig, path: str, data: bytes, tag: str) -> bytes:
    config = gate.overlay.config
    for pin in (pin for pin in config.pins if posixpath.normpath(pin.file) == path):
        data = pins.repin(pin, data, [config.upstream.tag], tag)
    return data


def _require_pins_to_agree(gate: GateConfig) -> None:
    """Refuses if a pinned file names another tag: the candidate would be built on that one."""
    overlay = gate.overlay
    for pin in overlay.config.pins:
        for error in pins.disagreements(pin, overlay.read(pin.file), [overlay.config.upstream.tag]):
            raise Refused(error.message, hint=error.hint, file=error.file, line=error.line)


def _read_override(gate: GateConfig, path: Path) -> bytes:
    if gate.image is None:
        raise BadInput("--control-dockerfile needs the docker runtime", hint="leave it out")
    if (data := read_limited(path, CONFIG_BYTES, str(path))) is None:
        raise BadInput("does not exist", hint="name the controls' Dockerfile", file=path)
    return data
