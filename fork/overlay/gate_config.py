"""The `image` and `gate` parts of fork.yaml."""

from typing import Annotated, Literal

from msgspec import Meta

from fork.overlay.probe_config import Probe, Seconds, Section


class Image(Section, frozen=True):
    """How the docker runtime builds an arm."""

    name: str
    dockerfile: str = "Dockerfile"
    args: dict[str, str] = {}
    installed: dict[str, str] = {}


class Ready(Section, frozen=True):
    """When a server counts as up. Without a path: when it answers on its port."""

    path: str | None = None
    timeout: Seconds = 120


class Profile(Section, frozen=True):
    """Another way to launch the same build."""

    command: list[str] | None = None
    env: dict[str, str] = {}
    ready: Ready | None = None
    gpus: str | None = None
    volumes: list[str] = []
    shm_size: str | None = None


class Gate(Section, frozen=True):
    """How arms are started, and the traffic that they get."""

    runtime: Literal["docker", "process"] = "docker"
    command: list[str] | None = None
    build: list[str] | None = None
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    env: dict[str, str] = {}
    ready: Ready = Ready()
    gpus: str | None = None
    volumes: list[str] = []
    shm_size: str | None = None
    profiles: dict[str, Profile] = {}
    waivers: dict[str, str] = {}
    probes: list[Probe] = []
