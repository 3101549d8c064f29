"""The `image` and `gate` parts of fork.yaml."""

import re
from typing import Annotated, Literal

from msgspec import Meta

from fork.overlay.probe_config import ConfigSection, Probe, Seconds, require_regex

REPOSITORY = r"([\w.-]+(:[0-9]+)?/)?[a-z0-9][a-z0-9._/-]*"

Command = Annotated[list[str], Meta(min_length=1)]
Port = Annotated[int, Meta(ge=1, le=65535)]


class Image(ConfigSection, frozen=True):
    """How the docker runtime builds an arm."""

    name: str
    dockerfile: str = "Dockerfile"
    args: dict[str, str] = {}
    installed: dict[str, str] = {}

    def __post_init__(self) -> None:
        if not re.fullmatch(REPOSITORY, self.name, re.ASCII):
            raise ValueError("`name` must be a repository, in lower case and without a tag")
        if self.dockerfile.startswith("/") or ".." in self.dockerfile.split("/"):
            raise ValueError("`dockerfile` must be a path inside the overlay")
        if not all(place.startswith("/") for place in self.installed.values()):
            raise ValueError("`installed` maps upstream paths to absolute paths in the image")


class Ready(ConfigSection, frozen=True):
    """When a server counts as up. Without a path: when it answers on its port."""

    path: str | None = None
    timeout: Seconds = 120

    def __post_init__(self) -> None:
        if self.path is not None and not re.fullmatch(r"/[!-~]*", self.path):
            raise ValueError("`path` must start with / and be URL-encoded")


class LogRules(ConfigSection, frozen=True):
    """Regular expressions that the candidate's log must, or must not, match."""

    must_appear: list[str] = []
    must_not_appear: list[str] = []

    def __post_init__(self) -> None:
        for key in self.__struct_fields__:
            for pattern in getattr(self, key):
                require_regex(key, pattern)


class LaunchKeys(ConfigSection, frozen=True):
    """How a server is started. The gate, a profile and an `until` may each hold these."""

    command: Command | None = None
    env: dict[str, str] = {}
    ready: Ready | None = None
    gpus: str | None = None
    volumes: list[str] = []
    shm_size: str | None = None
    log: LogRules = LogRules()

    def __post_init__(self) -> None:
        if self.gpus and not re.fullmatch(r"all|[0-9]+|device=\S+", self.gpus):
            raise ValueError("`gpus` must be all, a number, or device=0,1")
        if self.shm_size and not re.fullmatch(r"[0-9]+([kmg]b?|b)?", self.shm_size.lower()):
            raise ValueError("`shm_size` must be a size such as 512m or 16g")
        if not all(re.fullmatch(r"[^:]+:/[^:]*(:[\w,]+)?", volume) for volume in self.volumes):
            raise ValueError("`volumes` are written SOURCE:/path/in/container, then perhaps :ro")
        if not all(re.fullmatch(r"[^=\0]+", name) for name in self.env):
            raise ValueError("`env` maps names to values, as in {NAME: value}")


class Until(LaunchKeys, frozen=True):
    """What differs on older pins. `env` and `volumes` add to the usual launch; the rest replace."""

    build: Command | None = None
    port: Port | None = None


class Profile(LaunchKeys, frozen=True):
    """Another way to launch the same build. `env`, `volumes` and `log` add to the gate's own."""

    until: dict[str, Until] = {}


class Gate(Profile, frozen=True):
    """How arms are started, and the traffic that they get."""

    runtime: Literal["docker", "process"] = "docker"
    build: Command | None = None
    port: Port | None = None
    profiles: dict[str, Profile] = {}
    waivers: dict[str, str] = {}
    probes: list[Probe] = []
