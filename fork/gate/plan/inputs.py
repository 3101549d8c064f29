"""What a receipt covers, and what a stored control must have in common with a new gate."""

import hashlib
import hmac
import os
import posixpath
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

from msgspec.structs import replace

from fork.gate.config import named_files, secrets
from fork.gate.config.gate import GateConfig
from fork.gate.config.probes import ReadyProbe, with_preceding
from fork.gate.plan.arms import Arm, BuildSpec
from fork.git.user_repo import ignored
from fork.ledger.events import StoredPatch
from fork.ledger.ledger import digest_of
from fork.ledger.receipts import Binding, digest
from fork.overlay import pins
from fork.overlay.series import SeriesEntry
from fork.overlay.transaction import WORK, work_folder

_SCRIPTS = (".py", ".sh", ".bash", ".js", ".cjs", ".mjs", ".ts", ".rb", ".pl", ".lua", ".php")
_TOOL_FOLDERS = (".git", WORK, "__pycache__", "node_modules")
# One of these marks a folder as another repository, a virtual environment or a cache.
_NOT_OURS = (".git", "pyvenv.cfg", "CACHEDIR.TAG")
# How the files of `--out` and `--junit` begin.
_OUR_OUTPUT = (b'"forkgate_arms"', b'<testsuites name="fork gate"')
_KEY_BYTES = 32


def binding_of(gate: GateConfig, commit: str) -> Binding:
    overlay, config = gate.overlay, gate.overlay.config

    def stored(entries: Iterable[SeriesEntry]) -> list[StoredPatch]:
        return [
            StoredPatch(name, digest_of(overlay.patch_bytes(name)), strip, reverse)
            for name, strip, reverse, *_ in entries
        ]

    dockerfile = overlay.read(gate.dockerfile or "Dockerfile")
    files = named_files.of_dockerfile(overlay, dockerfile or b"")
    files |= {path: digest_of(data) for path, data in gate.build_files().items()}
    if dockerfile is not None:
        files[gate.dockerfile or "Dockerfile"] = digest_of(dockerfile)
    if (ignored := overlay.read(".dockerignore")) is not None:
        files[".dockerignore"] = digest_of(ignored)
    # Probes are bound one by one, so that dropping a patch can stop its probe and void nothing.
    rest = replace(gate.settings, probes=[], waivers={})
    return Binding(
        commit=commit,
        runtime=gate.runtime,
        carried=stored(overlay.series.carried),
        proposed=stored(overlay.series.retiring),
        files=files,
        settings=digest(config.upstream.tag, config.image, rest),
        probes={probe.name: digest(probe.digest, probe.config.guarded) for probe in gate.probes},
        waivers=gate.waivers,
        scripts=scripts_digest(gate),
    )


def changes(
    then: Binding, now: Binding, *, removed: Collection[str], configured: Collection[str]
) -> list[str]:
    """`removed` are the patches that left on the record; `configured`, all probes' names."""
    found = list(_series_changes(then, now, removed))
    if then.commit != now.commit:
        return [f"the pin was {then.commit[:9]}, and is now {now.commit[:9]}"]
    if then.runtime != now.runtime:
        found.append(f"it ran on the {then.runtime} runtime, and fork.yaml names {now.runtime}")
    paths = sorted(then.files.keys() | now.files.keys())
    found += [f"{path} changed" for path in paths if then.files.get(path) != now.files.get(path)]
    if then.settings != now.settings:
        return [*found, "the settings of `gate` or `image` changed"]
    for name, value in now.probes.items():
        if name not in then.probes:
            found.append(f"the probe {name} is new")
        elif then.probes[name] != value:
            found.append(f"the probe {name}, or a file that it or its launch names, changed")
    found += [f"the probe {name} was removed" for name in then.probes if name not in configured]
    if not found and None not in (then.scripts, now.scripts) and then.scripts != now.scripts:
        found.append("a script in the overlay, which a probe or a server could run, changed")
    new_waivers = (name for name, why in now.waivers.items() if then.waivers.get(name) != why)
    return found + [f"the waiver of {name} is new or changed" for name in new_waivers]


def _series_changes(then: Binding, now: Binding, removed: Collection[str]) -> Iterator[str]:
    before = {patch.name: patch for patch in (*then.carried, *then.proposed)}
    after = {patch.name: patch for patch in (*now.carried, *now.proposed)}
    was_carried = [patch.name for patch in then.carried]
    is_carried = [patch.name for patch in now.carried]
    for name in before | after:
        if name not in after:
            if name in was_carried or name not in removed:
                yield f"{name} left the series"
        elif name not in before:
            yield f"{name} joined the series"
        elif (name in was_carried) != (name in is_carried):
            yield f"{name} is now {'carried' if name in is_carried else 'proposed'}"
        elif before[name] != after[name]:
            yield f"{name} changed"
    if was_carried != is_carried and sorted(was_carried) == sorted(is_carried):
        yield "the carried patches are in another order"


class ControlKeys:
    """A control is stored under a digest of all that shaped it, and reused only under the same.

    Variables and ignored files may be secrets, which a plain digest would let anyone guess at. They
    go through a key that stays in this checkout, so such a control is reused only here.
    `environment` is None where this is not the machine that runs the candidate.
    """

    def __init__(self, gate: GateConfig, environment: Mapping[str, str] | None) -> None:
        self._gate, self._environment = gate, environment

    def of(self, with_patch: BuildSpec, patch: str, gate: GateConfig) -> dict[str, str]:
        """For each probe that guards it. The same for a carried patch now as for its control at
        the next bump."""
        return {
            guard.name: digest(with_patch.source, patch, self._of_traffic(sent))
            for guard in gate.guarding(patch)
            for sent in [with_preceding([guard], gate.probes)]
        }

    def of_arm(self, arm: Arm) -> str:
        return digest(arm.key, self._of_traffic(arm.probes))

    def is_local(self, patch: str, gate: GateConfig) -> bool:
        """Whether another machine might not come to the same keys for this patch."""
        sent = with_preceding(gate.guarding(patch), gate.probes)
        return bool(self._variables(sent)) or any(probe.reaches_overlay for probe in sent)

    def _of_traffic(self, sent: Sequence[ReadyProbe]) -> str:
        names, reads = self._variables(sent), any(probe.reaches_overlay for probe in sent)
        questions = [probe.question for probe in sent]
        if not names and not reads:
            return digest(questions)
        if self._environment is None or not all(name in self._environment for name in names):
            return uuid.uuid4().hex  # matches nothing
        shared, private = self._files if reads else ({}, {})
        values = {name: self._environment[name] for name in names}
        return digest(questions, shared, self._keyed(values, private) if values or private else "")

    def _variables(self, sent: Sequence[ReadyProbe]) -> list[str]:
        return secrets.named_in(
            [self._gate.image, *((probe.launch, probe.config) for probe in sent)]
        )

    @cached_property
    def _files(self) -> tuple[dict[str, str], dict[str, str]]:
        """Those that every clone has, and those that git ignores."""
        overlay = self._gate.overlay
        files = {path: named_files.file_digest(overlay.root / path) for path in _walk(self._gate)}
        for path, data in self._gate.build_files().items():
            for pin in (p for p in overlay.config.pins if posixpath.normpath(p.file) == path):
                data = pins.repin(pin, data, [overlay.config.upstream.tag], "0")
            files[path] = digest_of(data)
        private = {path: files.pop(path) for path in ignored(overlay.root, list(files))}
        return files, private

    def _keyed(self, *values: object) -> str:
        key = _checkout_key(self._gate.overlay.root)
        return hmac.digest(key, digest(*values).encode(), "sha256").hex()


def scripts_digest(gate: GateConfig) -> str | None:
    """A command may import or source any of them. Other files may be its output, so a receipt
    cannot be bound to those."""
    if not any(probe.reaches_overlay for probe in gate.probes):
        return None
    root = gate.overlay.root
    scripts = {path for path in _walk(gate) if path.endswith(_SCRIPTS)}
    shared = scripts - ignored(root, scripts)
    return digest({path: named_files.file_digest(root / path) for path in shared})


def fingerprints(names: Iterable[str], environment: Mapping[str, str], salt: str) -> dict[str, str]:
    """For result files only, so that `--join` can tell that machines had the same values."""
    return {
        name: _slow_hash(environment[name], salt + name) for name in names if name in environment
    }


@cache
def _slow_hash(value: str, salt: str) -> str:
    return hashlib.scrypt(os.fsencode(value), salt=salt.encode(), n=2**14, r=8, p=1, dklen=8).hex()


def _checkout_key(root: Path) -> bytes:
    path = work_folder(root) / "key"
    with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
        if len(key := file.read()) < _KEY_BYTES:
            file.write(more := os.urandom(_KEY_BYTES).hex().encode())
            key += more
    return key


def _walk(gate: GateConfig) -> Iterator[str]:
    """The user's own files. What forkgate keeps is bound by its meaning, not by its bytes."""
    overlay = gate.overlay
    ours = named_files.own_files(overlay)
    for parent, folders, names in os.walk(overlay.root):
        here = Path(parent).relative_to(overlay.root)
        folders[:] = [
            name
            for name in folders
            if name not in _TOOL_FOLDERS
            and str(here / name) not in ours
            and not any(os.path.lexists(Path(parent, name, mark)) for mark in _NOT_OURS)
        ]
        for path in (str(here / name) for name in names if name not in _TOOL_FOLDERS):
            if path not in ours and _is_input(overlay.root / path):
                yield path


def _is_input(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        start = file.read(128)
    return not any(mark in start for mark in _OUR_OUTPUT)
