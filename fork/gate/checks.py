"""A probe as the gate runs it: prepared, with its launch, its patches and its digests."""

from dataclasses import dataclass

from msgspec.structs import replace

from fork.errors import BadInput
from fork.gate import named_files
from fork.gate.launch import Launch, launch_of
from fork.gate.probes.traffic import Prepared, prepare
from fork.gate.receipt import digest
from fork.overlay.gate_config import Gate
from fork.overlay.overlay import Overlay
from fork.overlay.probe_config import Probe


@dataclass(frozen=True)
class Check:
    prepared: Prepared
    launch: Launch
    named: list[str]  # the patches in its `guards`
    files: dict[str, str]  # that the probe or its launch names

    @property
    def probe(self) -> Probe:
        return self.prepared.probe

    @property
    def name(self) -> str:
        return self.probe.name

    @property
    def is_boot_only(self) -> bool:
        paths = self.prepared.paths
        return bool(paths) and all(map(self.launch.is_ready_path, paths))

    @property
    def guards(self) -> list[str]:
        return [] if self.is_boot_only else self.named

    @property
    def digest(self) -> str:
        """Changes with all that could change what it sees."""
        return digest(replace(self.probe, guards=[]), self.launch, self.files)

    @property
    def identity(self) -> str:
        """Stays the same when it is renamed, or sent less often or less hard."""
        probe, launch = self.probe, self.launch
        started = (launch.command, launch.build, launch.env, launch.gpus, launch.volumes)
        sent = (probe.kind, getattr(probe, probe.kind), probe.signature)
        return digest(sent, started, launch.shm_size, self.files)


def check_of(overlay: Overlay, gate: Gate, index: int, guarded: list[str]) -> Check:
    probe = gate.probes[index]
    try:
        prepared = prepare(probe, overlay.root)
    except BadInput as error:
        if error.file is not None:
            raise
        where = ("gate", "probes", index)
        raise overlay.config_file.error(error.message, *where, hint=error.hint) from None
    launch = launch_of(gate, probe.profile)
    return Check(prepared, launch, guarded, prepared.files | named_files.of_launch(overlay, launch))
