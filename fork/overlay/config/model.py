"""What fork.yaml may hold, as types, and as a JSON Schema."""

import posixpath
import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from fork.overlay.config.probes import (
    ConfigSection,
    HttpExpect,
    HttpProbe,
    Probe,
    Seconds,
    require_regex,
)
from fork.overlay.config.runtimes import RuntimeName
from fork.overlay.config.workarounds import Workaround

REPOSITORY = r"([\w.-]+(:[0-9]+)?/)?[a-z0-9][a-z0-9._/-]*"


Command = Annotated[list[str], Meta(min_length=1)]
Port = Annotated[int, Meta(ge=1, le=65535)]


class Image(ConfigSection, frozen=True):
    """How the docker runtime builds an arm."""

    name: str
    dockerfile: str = "Dockerfile"
    args: dict[str, str] = {}
    installed: dict[str, str] = {}
    context: str = "."
    platform: str | None = None
    secrets: list[str] | dict[str, str] = []

    def __post_init__(self) -> None:
        if not re.fullmatch(REPOSITORY, self.name, re.ASCII):
            raise ValueError("`name` must be a repository, in lower case and without a tag")
        for key in ("dockerfile", "context"):
            _require_relative(key, getattr(self, key))
        if self.platform is not None and not re.fullmatch(r"\w+/\w+(/[\w.]+)?", self.platform):
            raise ValueError("`platform` must be one platform, such as linux/amd64")
        _ = self.secret_sources
        if not all(place.startswith("/") for place in self.installed.values()):
            raise ValueError("`installed` maps upstream paths to absolute paths in the image")

    @property
    def secret_sources(self) -> dict[str, str]:
        """For each secret's id, a `${NAME}` or the path of a file."""
        if isinstance(self.secrets, dict):
            return self.secrets
        return dict(map(_read_secret, self.secrets))


def _read_secret(text: str) -> tuple[str, str]:
    """As `docker build --secret` takes it."""
    fields = {k.strip(): v.strip() for k, _, v in (f.partition("=") for f in text.split(","))}
    if not fields.get("id") or fields.keys() - {"id", "type", "env", "src", "source"}:
        raise ValueError('`secrets` are written "id=NAME,env=VARIABLE" or "id=NAME,src=FILE"')
    source = fields.get("src") or fields.get("source")
    if source and fields.get("type") != "env":
        return fields["id"], source
    return fields["id"], f"${{{fields.get('env') or source or fields['id']}}}"


def _require_relative(key: str, path: str) -> None:
    if not path or path.startswith("/") or "\0" in path:
        raise ValueError(f"`{key}` must be a path relative to fork.yaml")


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
    devices: list[str] = []
    ipc: str | None = None
    log: LogRules = LogRules()
    before: Command | None = None
    after: Command | None = None

    def __post_init__(self) -> None:
        if self.gpus and not re.fullmatch(r"all|[0-9]+|device=\S+", self.gpus):
            raise ValueError("`gpus` must be all, a number, or device=0,1")
        if self.shm_size and not re.fullmatch(r"[0-9]+([kmg]b?|b)?", self.shm_size.lower()):
            raise ValueError("`shm_size` must be a size such as 512m or 16g")
        if not all(re.fullmatch(r"/[^:]+(:/[^:]+)?(:[rwm]{1,3})?", each) for each in self.devices):
            raise ValueError("`devices` are written /dev/NAME, then perhaps :/other/path and :rwm")
        if self.ipc and not re.fullmatch(r"none|private|shareable|host|container:\S+", self.ipc):
            raise ValueError("`ipc` must be host, private, shareable, none or container:NAME")
        if not all(re.fullmatch(r"[^:]+:/[^:]*(:[\w,]+)?", volume) for volume in self.volumes):
            raise ValueError("`volumes` are written SOURCE:/path/in/container, then perhaps :ro")
        if not all(re.fullmatch(r"[^=\0]+", name) for name in self.env):
            raise ValueError("`env` maps names to values, as in {NAME: value}")


class Until(LaunchKeys, frozen=True):
    """What differs on older pins. `env` and `volumes` add to the usual launch; the rest replace."""

    build: Command | None = None
    port: Port | None = None


class LaunchByPin(LaunchKeys, frozen=True):
    """A launch, and how it differs on older pins."""

    until: dict[str, Until] = {}


class Profile(LaunchByPin, frozen=True):
    """Another way to launch the same build. It adds to `env`, `volumes`, `log` and the hooks."""

    advisory: bool = False


class Compose(ConfigSection, frozen=True):
    """A Compose file, and the service in it that runs the arm's image."""

    file: str
    service: str

    def __post_init__(self) -> None:
        if not self.file or self.file.startswith("/"):
            raise ValueError("`file` must be a path relative to fork.yaml")


class Tests(ConfigSection, frozen=True):
    """How to run the tests that came with a fix. `env` adds to the gate's own."""

    command: Command
    paths: list[str] = []
    env: dict[str, str] = {}
    timeout: Seconds = 600

    def __post_init__(self) -> None:
        if not any("{junit}" in text for text in (*self.command, *self.env.values())):
            raise ValueError("`command` must write JUnit XML to {junit}, as in --junitxml={junit}")


class Gate(LaunchByPin, frozen=True):
    """How arms are started, and the traffic that they get."""

    runtime: RuntimeName = "docker"
    build: Command | None = None
    port: Port | None = None
    args: list[str] = []  # added to the server's command, even if that is the image's own
    server: bool = True
    leave_out: Literal["all", "proposed"] = "all"
    incremental: bool = False
    may_differ: list[str] = []
    tests: Tests | None = None
    compose: Compose | None = None
    profiles: dict[str, Profile] = {}
    waivers: dict[str, str] = {}
    probes: list[Probe] = []

    @property
    def all_probes(self) -> list[Probe]:
        """`probes`, and for each advisory profile that has none, one that only boots it."""
        used, any_reply = {probe.profile for probe in self.probes}, HttpExpect([*range(100, 600)])
        boots = []
        for name, profile in self.profiles.items():
            if profile.advisory and name not in used and self.server:
                path = next((r.path for r in (profile.ready, self.ready) if r and r.path), "/")
                http = HttpProbe(path, expect=any_reply)
                boots.append(Probe(f"boot:{name}", profile=name, repeat=1, http=http))
        return self.probes + boots

    def is_advisory(self, probe: Probe) -> bool:
        profile = self.profiles.get(probe.profile) if probe.profile is not None else None
        return probe.advisory or (profile is not None and profile.advisory)


def _require_inside(path: str) -> None:
    if not path or path.startswith("/") or ".." in PurePosixPath(path).parts:
        raise ValueError(f"'{path}' must be a path inside the overlay, relative to fork.yaml")


class Upstream(ConfigSection, frozen=True):
    """The upstream, as a URL or a local clone, and the release tag that the series sits on."""

    url: str
    tag: str
    commit: str | None = None
    purl: str | None = None
    track: str | None = None

    def __post_init__(self) -> None:
        if self.track is not None and not re.fullmatch(r"[\w.*?/@+\[\]!-]+", self.track):
            raise ValueError('`track` must be one pattern of tags, such as "7.2.*"')
        if self.purl is not None and not re.fullmatch(r"pkg:[A-Za-z][\w.-]*/[^\s/@]\S*", self.purl):
            raise ValueError("`purl` must be a package URL, such as pkg:pypi/werkzeug")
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
        _require_relative("file", self.file)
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
    branch: str | None = None  # the watch workflow keeps it in step with the series
    image: Image | None = None
    gate: Gate | None = None
    workarounds: dict[str, Workaround] = {}

    def carried_workarounds(self) -> dict[str, Workaround]:
        return {name: each for name, each in self.workarounds.items() if not each.retiring}

    def paths_above(self) -> dict[tuple[str | int, ...], str]:
        """The paths that lead out of the overlay's folder, by where they stand in fork.yaml."""
        named: dict[tuple[str | int, ...], str] = {
            ("pins", index, "file"): pin.file for index, pin in enumerate(self.pins)
        }
        for name, workaround in self.workarounds.items():
            if workaround.lines:
                named["workarounds", name, "lines"] = workaround.lines.file
        if self.image:
            named["image", "dockerfile"] = self.image.dockerfile
            named["image", "context"] = self.image.context
        plain = {where: posixpath.normpath(path) for where, path in named.items()}
        return {where: path for where, path in plain.items() if path.split("/")[0] == ".."}


def config_schema() -> dict[str, Any]:
    schema: dict[str, Any] = _as_typed(msgspec.json.schema(Config))
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _as_typed(node: Any) -> Any:
    """forkgate reads `tag: 37` and `DEBUG: yes` as text, while an editor sees other types."""
    if isinstance(node, list):
        return [_as_typed(item) for item in node]
    if not isinstance(node, dict):
        return node
    widened = {key: _as_typed(value) for key, value in node.items()}
    if node.get("type") == "string":
        widened["type"] = ["string", "number", "boolean"]
    return widened
