"""A probe as the gate runs it: prepared, with its launch, its patches and its digests."""

import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from fork.errors import BadInput
from fork.gate.config import named_files
from fork.gate.config.launch import Launch, launch_of
from fork.gate.probes.kinds import Prepared, prepare
from fork.ledger.receipts import digest
from fork.overlay.config.model import Gate
from fork.overlay.config.probes import Probe
from fork.overlay.overlay import Overlay


@dataclass(frozen=True)
class ReadyProbe:
    """A probe of fork.yaml with its files read and its launch worked out."""

    prepared: Prepared
    launch: Launch
    named: list[str]  # the patches in its `guards`
    files: dict[str, str]  # that the probe or its launch names

    @property
    def config(self) -> Probe:
        return self.prepared.probe

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def is_boot_only(self) -> bool:
        paths = self.prepared.paths
        return bool(paths) and all(map(self.launch.is_ready_path, paths))

    @property
    def guards(self) -> list[str]:
        return [] if self.is_boot_only or self.config.advisory else self.named

    @property
    def digest(self) -> str:
        """A receipt is bound to this: all its settings, and its files by path."""
        return digest(replace(self.config, guards=[]), self.launch, self.files)

    @property
    def identity(self) -> str:
        """A failure is remembered under this. New names, or fewer rounds, do not change it."""
        return digest(*self._by_content(self._essentials))

    @property
    def identity_by_path(self) -> str:
        """`identity`, as receipts of release 0.1 spell it."""
        return digest(*self._essentials)

    @property
    def question(self) -> str:
        """A control is stored under this. It is like `digest`, but files count by content."""
        return digest(*self._by_content((replace(self.config, guards=[]), self.launch, self.files)))

    @property
    def reaches_overlay(self) -> bool:
        """Whether it runs a program that could read files of the overlay which nothing names."""
        return self.config.runs_a_program or self.launch.reaches_overlay

    def on_pin(self, overlay: Overlay, gate: Gate, tag: str) -> "ReadyProbe":
        """This probe, launched as on the pin `tag`."""
        return _launched(overlay, gate, self.prepared, self.named, tag)

    @property
    def _essentials(self) -> tuple[object, ...]:
        probe, launch = self.config, self.launch
        started = (launch.command, launch.build, launch.env, launch.gpus, launch.volumes)
        sent = (probe.kind, getattr(probe, probe.kind), probe.signature)
        optional = [each for each in (launch.devices, launch.ipc, launch.args) if each]
        around = (launch.before, launch.after, launch.compose)
        return (
            sent,
            (*started, *optional, *(around if any(around) else ())),
            launch.shm_size,
            self.files,
        )

    def _by_content(self, values: tuple[object, ...]) -> tuple[object, ...]:
        """`values` end with the files. Wherever the others name one, its digest stands in."""
        if not self.files:
            return values
        spelled = {json.dumps(path)[1:-1]: content for path, content in self.files.items()}
        names = "|".join(map(re.escape, sorted(spelled, key=len, reverse=True)))
        text = json.dumps(msgspec.to_builtins(values[:-1]), sort_keys=True)
        named = rf"(?<![\w.-])(?:\./)?({names})(?![\w./-])"
        return re.sub(named, lambda found: spelled[found[1]], text), sorted(self.files.values())


def ready_probe(overlay: Overlay, gate: Gate, index: int, guarded: list[str]) -> ReadyProbe:
    probe = gate.all_probes[index]
    if gate.is_advisory(probe):
        probe = replace(probe, advisory=True)
    try:
        prepared = prepare(probe, overlay.root, overlay.unpublished)
    except BadInput as error:
        if error.file is not None:
            raise
        where = ("gate", "probes", index)
        raise overlay.config_file.error(error.message, *where, hint=error.hint) from None
    return _launched(overlay, gate, prepared, guarded, overlay.config.upstream.tag)


def _launched(
    overlay: Overlay, gate: Gate, prepared: Prepared, guarded: list[str], tag: str
) -> ReadyProbe:
    launch = launch_of(gate, prepared.probe.profile, tag)
    return ReadyProbe(
        prepared, launch, guarded, prepared.files | named_files.of_launch(overlay, launch)
    )


def with_preceding(wanted: Iterable[ReadyProbe], probes: Sequence[ReadyProbe]) -> list[ReadyProbe]:
    """`wanted`, and the probes before them in their profile, less advisory ones. Sent these, an
    arm's server is in the same state as the candidate's when a wanted probe meets it."""
    wanted = list(wanted)
    names = {probe.name for probe in wanted}
    probes = [probe for probe in probes if probe.name in names or not probe.config.advisory]
    places = {probe.name: index for index, probe in enumerate(probes)}
    last: dict[str | None, int] = {}
    for probe in wanted:
        last[probe.config.profile] = max(places[probe.name], last.get(probe.config.profile, 0))
    return [p for index, p in enumerate(probes) if index <= last.get(p.config.profile, -1)]
