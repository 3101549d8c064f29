"""How a server is started for a probe: the gate's own settings, with a profile's on top."""

import re
from collections.abc import Mapping

from fork.gate.secrets import expand
from fork.overlay.gate_config import Gate, LogRules, Profile, Ready
from fork.overlay.probe_config import Section


class Launch(Section, frozen=True):
    command: list[str] | None
    env: dict[str, str]
    ready: Ready
    gpus: str | None
    volumes: list[str]
    shm_size: str | None
    log: LogRules
    build: list[str] | None
    port: int | None

    @property
    def words(self) -> list[str]:
        """Every text in which placeholders are filled, less the volumes."""
        return [*(self.command or ()), *(self.build or ()), *self.env.values()]

    @property
    def takes_port(self) -> bool:
        return any("{port}" in word for word in self.words)

    def is_ready_path(self, path: str) -> bool:
        return self.ready.path is not None and _bare(path) == _bare(self.ready.path)


def launch_of(gate: Gate, profile_name: str | None) -> Launch:
    profile = Profile() if profile_name is None else gate.profiles[profile_name]
    return Launch(
        command=profile.command or gate.command,
        env=gate.env | profile.env,
        ready=_ready(gate.ready or Ready(), profile.ready),
        gpus=profile.gpus or gate.gpus,
        volumes=list({_mount_point(v): v for v in (*gate.volumes, *profile.volumes)}.values()),
        shm_size=profile.shm_size or gate.shm_size,
        log=LogRules(
            gate.log.must_appear + profile.log.must_appear,
            gate.log.must_not_appear + profile.log.must_not_appear,
        ),
        build=gate.build,
        port=gate.port,
    )


def fill(text: str, values: Mapping[str, object]) -> str:
    """Placeholders, then secrets, each once: neither kind of value is searched for the other."""
    pieces = re.split(r"(?<!\$)\{(" + "|".join(values) + r")\}", text)
    return "".join(str(values[p]) if n % 2 else expand(p) for n, p in enumerate(pieces))


def _ready(general: Ready, own: Ready | None) -> Ready:
    """A profile that only waits longer still waits for the same path."""
    return general if own is None else Ready(own.path or general.path, own.timeout)


def _mount_point(volume: str) -> str:
    return volume.split(":")[1]


def _bare(path: str) -> str:
    return re.split(r"[?#]", path)[0].rstrip("/")
