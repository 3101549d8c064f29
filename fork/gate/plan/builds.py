"""Reads an overlay, its ledger and its upstream, and works out the arms of its gate."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from fork.context import pinned_commit, upstream_of
from fork.errors import BadInput, Refused
from fork.gate.config import named_files
from fork.gate.config.gate import GateConfig, read_gate
from fork.gate.decide import controls
from fork.gate.decide.make_receipt import Receipts
from fork.gate.images import dockerfile
from fork.gate.images.release_files import release_files_of
from fork.gate.plan.arms import BuildSpec
from fork.gate.plan.comparisons import Plan, make_plan
from fork.gate.plan.inputs import ControlKeys, binding_of
from fork.git.repository import Repository
from fork.ledger.events import Snapshot
from fork.ledger.ledger import Ledger
from fork.ledger.receipts import Binding, Receipt, details, digest
from fork.limits import CONFIG_BYTES
from fork.overlay import pins
from fork.overlay.overlay import load
from fork.overlay.textfile import read_limited
from fork.overlay.wholeness import require_whole
from fork.patching.apply.in_memory import apply_series
from fork.patching.model import Patch
from fork.series.patches import patches_of, stored_patches


@dataclass(frozen=True)
class Planned:
    setup: GateConfig
    repository: Repository
    binding: Binding
    receipts: Receipts  # newest first
    plan: Plan


def plan_gate(
    root: Path,
    *,
    offline: bool,
    runtime: str | None = None,
    control_dockerfile: Path | None = None,
    environment: Mapping[str, str] | None = None,
) -> Planned:
    """`environment` is that of the machine where the candidate runs. Without it, no control is
    reused that depends on one machine's variables or files."""
    overlay = load(root)
    require_whole(overlay)
    setup = read_gate(overlay, Ledger(overlay), runtime)
    _require_pins_to_agree(setup)
    override = _read_override(setup, control_dockerfile) if control_dockerfile else None
    repository = upstream_of(overlay, offline=offline)
    commit = pinned_commit(overlay, repository)
    watched = patches_of(overlay, overlay.series.entries.values())
    carried = [patch for patch in watched if not overlay.series.entries[patch.name].retiring]
    pin = (overlay.config.upstream.tag, commit)
    candidate = _recipe(setup, repository, pin, carried, watched, setup.build_files())
    old_pins: dict[str, BuildSpec | str] = {}
    recipes: dict[int, BuildSpec | str] = {}
    for name in (entry.name for entry in overlay.series.retiring if setup.guarding(entry.name)):
        if (snapshot := controls.control_pin(setup.ledger, name, commit)) is None:
            old_pins[name] = "the ledger has no pin that carried it, so there can be no control"
            continue
        if id(snapshot) not in recipes:
            recipes[id(snapshot)] = _old_recipe(setup, repository, snapshot, override)
        old_pins[name] = recipes[id(snapshot)]
    receipts = list(details(setup.ledger, "gated", Receipt))
    keys = ControlKeys(setup, environment)
    plan = make_plan(setup, candidate, old_pins, controls.recorded(receipts), keys)
    return Planned(setup, repository, binding_of(setup, commit), receipts, plan)


def _recipe(
    setup: GateConfig,
    repository: Repository,
    pin: tuple[str, str],
    patches: Sequence[Patch],
    watched: Sequence[Patch],
    files: dict[str, bytes],
) -> BuildSpec:
    stock = repository.read_files(pin[1], {path for patch in watched for path in patch.paths})
    context, patched = _context(setup, files), apply_series(patches, stock)
    installed = image.installed if (image := setup.overlay.config.image) else {}
    telltales = release_files_of(setup, repository, *pin)
    above_base = _context(setup, files, above_base=True)
    return BuildSpec(
        *pin, patches, files, context, watched, stock, patched, installed, telltales, above_base
    )


def _context(setup: GateConfig, files: dict[str, bytes], *, above_base: bool = False) -> str:
    overlay, image = setup.overlay, setup.overlay.config.image
    if setup.runtime != "docker" or image is None:
        return digest(setup.runtime)
    text = files.get(setup.dockerfile or "", b"")
    if above_base:
        used = re.findall(r"\w+", str(dockerfile.essentials_above_base(text, image.args)))
        image = replace(image, args={name: v for name, v in image.args.items() if name in used})
    copied = named_files.of_dockerfile(overlay, text)
    others = {path: value for path, value in copied.items() if path not in files}
    # Where an image is pushed, and where its files are looked for, change nothing in it.
    settings = replace(image, name="any", installed={})
    return digest(setup.runtime, settings, others, overlay.read(".dockerignore"))


def _old_recipe(
    setup: GateConfig, repository: Repository, snapshot: Snapshot, override: bytes | None
) -> BuildSpec | str:
    if not repository.find_commits([snapshot.commit]):
        return f"the upstream no longer has {snapshot.tag}, on which its control is built"
    stored = {posixpath.normpath(path): value for path, value in snapshot.files.items()}
    files = {
        path: setup.ledger.kept(stored[path])
        if path in stored
        else _repinned(setup, path, data, snapshot.tag)
        for path, data in setup.build_files().items()
    }
    if override is not None and setup.dockerfile:
        files[setup.dockerfile] = _repinned(setup, setup.dockerfile, override, snapshot.tag)
    patches = stored_patches(setup.ledger, snapshot.series)
    try:
        return _recipe(setup, repository, (snapshot.tag, snapshot.commit), patches, patches, files)
    except Refused as error:
        return f"the series of {snapshot.tag} does not apply there, so it has no control: {error}"


def _repinned(setup: GateConfig, path: str, data: bytes, tag: str) -> bytes:
    config = setup.overlay.config
    for pin in (pin for pin in config.pins if posixpath.normpath(pin.file) == path):
        data = pins.repin(pin, data, [config.upstream.tag], tag)
    return data


def _require_pins_to_agree(setup: GateConfig) -> None:
    """Or the candidate would be built on another release than the one that it is judged for."""
    overlay = setup.overlay
    for pin in overlay.config.pins:
        for error in pins.disagreements(pin, overlay.read(pin.file), [overlay.config.upstream.tag]):
            raise Refused(error.message, hint=error.hint, file=error.file, line=error.line)


def _read_override(setup: GateConfig, path: Path) -> bytes:
    if setup.runtime != "docker":
        raise BadInput("--control-dockerfile needs the docker runtime", hint="leave it out")
    if (data := read_limited(path, CONFIG_BYTES, str(path))) is None:
        raise BadInput("does not exist", hint="name the controls' Dockerfile", file=path)
    return data
