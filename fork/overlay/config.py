"""What fork.yaml may hold."""

import re
from pathlib import PurePosixPath
from typing import Literal

from fork.overlay.gate_config import Gate, Image
from fork.overlay.probe_config import ConfigSection


def _require_inside(path: str) -> None:
    if not path or path.startswith("/") or ".." in PurePosixPath(path).parts:
        raise ValueError(f"'{path}' must be a path inside the overlay, relative to fork.yaml")


class Upstream(ConfigSection, frozen=True):
    """The upstream, as a URL or a local clone, and the release tag that the series sits on."""

    url: str
    tag: str
    commit: str | None = None

    def __post_init__(self) -> None:
        if not self.url or not self.tag:
            raise ValueError("`url` and `tag` cannot be empty")
        if self.commit is not None and not re.fullmatch(r"[0-9a-fA-F]{7,64}", self.commit):
            raise ValueError("`commit` must be 7 or more hex digits")


class Paths(ConfigSection, frozen=True):
    """Where the overlay's files are, relative to fork.yaml."""

    series: str = "series"
    map: str = "upstream.map"
    patches: str = "patches"

    def __post_init__(self) -> None:
        for path in (self.series, self.map, self.patches):
            _require_inside(path)


class Pin(ConfigSection, frozen=True):
    """Another place that names the tag. {version} is the tag without its v."""

    file: str
    pattern: str

    def __post_init__(self) -> None:
        _require_inside(self.file)
        if "{tag}" not in self.pattern and "{version}" not in self.pattern:
            raise ValueError("`pattern` must hold {tag} or {version}")


class Config(ConfigSection, frozen=True):
    """A forkgate overlay: the upstream, the pin, the image and the gate."""

    upstream: Upstream
    version: Literal[1] = 1
    paths: Paths = Paths()
    include: list[str] = []
    pins: list[Pin] = []
    alignment: str | None = None
    image: Image | None = None
    gate: Gate | None = None
