"""What a receipt covers, and what a stored control must have in common with a new gate."""

import hashlib
import hmac
import os
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

from msgspec.structs import replace

from fork.gate.config import named_files, secrets
from fork.gate.config.gate import GateConfig
from fork.gate.config.probes import ReadyProbe, with_preceding
from fork.gate.images import copied_files
from fork.gate.plan import overlay_files
from fork.gate.plan.arms import Arm, BuildSpec
from fork.gate.plan.side_images import side_images
from fork.gate.upstream_tests.probe import FixTests
from fork.ledger.events import StoredPatch
from fork.ledger.ledger import digest_of
from fork.ledger.receipts import Binding, digest
from fork.overlay.series import SeriesEntry
from fork.overlay.transaction import work_folder

_KEY_BYTES = 32
UNSET = "unset"  # in place of a fingerprint


def binding_of(gate: GateConfig, commit: str) -> Binding:
    overlay, config = gate.overlay, gate.overlay.config

    def stored(entries: Iterable[SeriesEntry]) -> list[StoredPatch]:
        return [
            StoredPatch(name, digest_of(overlay.patch_bytes(name)), strip, reverse)
            for name, strip, reverse, *_ in entries
        ]

    def effects(*, retiring: bool) -> list[StoredPatch]:
        """A digest of what each workaround does. `until` is left out: `retire` asks afresh."""
        found = config.workarounds.items()
        return [StoredPatch(name, digest(w.effect)) for name, w in found if w.retiring == retiring]

    dockerfile = overlay.read(gate.dockerfile or "Dockerfile")
    files = named_files.of_dockerfile(overlay, dockerfile or b"")
    files |= {path: digest_of(data) for path, data in gate.build_files().items()}
    if dockerfile is not None:
        files[gate.dockerfile or "Dockerfile"] = digest_of(dockerfile)
    ignore_file = copied_files.ignore_file(overlay)
    if (ignored := overlay.read(ignore_file)) is not None:
        files[ignore_file] = digest_of(ignored)
    for launch in gate.hooked:
        files |= named_files.of_hooks(overlay, launch)
    # Probes are bound one by one, so that dropping a patch can stop its probe and void nothing.
    rest = replace(gate.settings, probes=[], waivers={})
    return Binding(
        commit=commit,
        runtime=gate.runtime,
        carried=stored(overlay.series.carried) + effects(retiring=False),
        proposed=stored(overlay.series.retiring) + effects(retiring=True),
        files=files,
        settings=digest(config.upstream.tag, config.image, rest),
        probes={probe.name: digest(probe.digest, probe.config.guarded) for probe in gate.probes},
        order=[probe.name for probe in gate.probes],
        waivers=gate.waivers,
        scripts=digest(overlay_files.scripts(gate)) if gate.reaches_overlay else None,
        copied=digest(overlay_files.copied(gate, dockerfile or b"").shared),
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
    if not found and then.order and [name for name in then.order if name in now.order] != now.order:
        found.append("the probes are in another order")
    if not found and None not in (then.scripts, now.scripts) and then.scripts != now.scripts:
        found.append("a script in the overlay, which a probe or a server could run, changed")
    if not found and then.copied not in (None, now.copied):
        found.append("a file in a folder that the Dockerfile copies changed")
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

    def of(
        self, with_patch: BuildSpec, patch: str, gate: GateConfig, tests: FixTests | None
    ) -> dict[str, str]:
        """The control's key for each probe that guards it. A carried patch has the same keys now as
        its control will have at the next bump."""
        sent: dict[str, Sequence[ReadyProbe | FixTests]] = {
            guard.name: with_preceding([guard], gate.probes) for guard in gate.guarding(patch)
        }
        sent |= {tests.name: [tests]} if tests else {}
        subject = _subject(gate, patch)
        return {name: digest(subject, self._of(with_patch, each)) for name, each in sent.items()}

    def of_arm(self, arm: Arm) -> str:
        return digest(arm.key, self._of(arm.spec, arm.everything))

    def is_local(self, spec: BuildSpec, sent: Sequence[ReadyProbe | FixTests]) -> bool:
        """Whether another machine might come to other keys."""
        reads = any(probe.reaches_overlay for probe in sent)
        return reads or bool(variables(self._gate, sent) or spec.copied.private)

    def _of(self, spec: BuildSpec, sent: Sequence[ReadyProbe | FixTests]) -> str:
        names, questions = variables(self._gate, sent), [probe.question for probe in sent]
        if not self.is_local(spec, sent):
            return digest(spec.source, questions)
        required = set(names).difference(self._gate.stack_variables)
        if (
            self._environment is None
            or not required.issubset(self._environment)
            or None in self._side_images.values()
        ):
            return uuid.uuid4().hex  # matches nothing
        reads = any(probe.reaches_overlay for probe in sent)
        shared, private = self._readable if reads else ({}, {})
        values = {name: value for name, value in self._environment.items() if name in names}
        secret = values, private, spec.copied.private
        keyed = self._keyed(*secret) if any(secret) else ""
        return digest(spec.source, questions, shared, keyed, *self._side_images.values())

    @cached_property
    def _side_images(self) -> dict[str, str | None]:
        return side_images(self._gate, self._environment or {})

    @cached_property
    def _readable(self) -> overlay_files.Digests:
        return overlay_files.readable(self._gate)

    def _keyed(self, *values: object) -> str:
        key = _checkout_key(self._gate.overlay.root)
        return hmac.digest(key, digest(*values).encode(), "sha256").hex()


def _subject(gate: GateConfig, name: str) -> object:
    """What a control's other arm lacks: a patch's name, or all that a workaround sets and
    overrides, which cannot be told from the build that has it."""
    if (workaround := gate.workarounds.get(name)) is None:
        return name
    usual = gate.overlay.config.gate.env if gate.overlay.config.gate else {}
    return name, workaround.effect, [usual.get(variable) for variable in workaround.env]


def variables(gate: GateConfig, sent: Iterable[ReadyProbe | FixTests]) -> list[str]:
    """The `${NAME}`s on which an arm that is sent these depends."""
    image = gate.image and replace(gate.image, secrets=[])  # a secret leaves no trace in a build
    named = secrets.named_in([image, *((probe.launch, probe.config) for probe in sent)])
    return sorted({*named, *gate.stack_variables})


def fingerprints(
    names: Iterable[str], environment: Mapping[str, str], salt: str, optional: Iterable[str] = ()
) -> dict[str, str]:
    """For result files only, so that `--join` can tell that machines had the same values.
    To be without one of `optional` is a value too."""
    return dict.fromkeys(optional, UNSET) | {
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
