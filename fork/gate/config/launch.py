"""How a server is started for a probe: the gate's own settings, with a profile's on top."""

# ruff: noqa: RUF012 (msgspec copies an empty default for each instance)

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial, reduce
from typing import TypeVar

from fork.gate.config.arguments import with_arguments
from fork.gate.config.secrets import expand
from fork.history.tag_names import read_tag
from fork.overlay.config.model import (
    Compose,
    Gate,
    LaunchByPin,
    LaunchKeys,
    LogRules,
    Profile,
    Ready,
    Until,
)
from fork.overlay.config.probes import ConfigSection

Value = TypeVar("Value")


class Launch(ConfigSection, frozen=True):
    command: list[str] | None
    env: dict[str, str]
    ready: Ready
    gpus: str | None
    volumes: list[str]
    shm_size: str | None
    log: LogRules
    build: list[str] | None
    port: int | None
    devices: list[str] | None = None
    ipc: str | None = None
    args: list[str] | None = None  # to add to the image's own command; `command` has them already
    before: list[list[str]] = []  # the gate's, then the profile's
    after: list[list[str]] = []  # the other way round
    compose: Compose | None = None

    @property
    def has_hooks(self) -> bool:
        return bool(self.before or self.after)

    @property
    def words(self) -> list[str]:
        """Every text in which placeholders are filled, less the volumes."""
        return [*(self.command or ()), *(self.args or ()), *(self.build or ()), *self.env.values()]

    @property
    def takes_port(self) -> bool:
        return any("{port}" in word for word in self.words)

    @property
    def reaches_overlay(self) -> bool:
        """Whether the server or a hook is handed any of the overlay, and so could read more."""
        mounted = any(volume.startswith((".", "{overlay}")) for volume in self.volumes)
        is_beside = self.has_hooks or self.compose is not None
        return mounted or is_beside or any("{overlay}" in word for word in self.words)

    def is_ready_path(self, path: str) -> bool:
        return self.ready.path is not None and _bare(path) == _bare(self.ready.path)


def launch_of(gate: Gate, profile_name: str | None, tag: str) -> Launch:
    """How to start the server for a profile, in an arm on the pin `tag`."""
    profile = Profile() if profile_name is None else gate.profiles[profile_name]
    of_gate, of_profile = (until_entries(each, tag).values() for each in (gate, profile))
    layers: list[LaunchKeys] = [gate, *of_gate, profile, *of_profile]
    gate_wide: list[Gate | Until] = [gate, *of_gate, *of_profile]
    rules = [_log_rules(each, tag) for each in (gate, profile)]
    volumes = {_mount_point(volume): volume for layer in layers for volume in layer.volumes}
    command, build = _last(x.command for x in layers), _last(x.build for x in gate_wide)
    command = command and (with_arguments(command, gate.args) or command)  # `problems` says if not

    holders: list[list[LaunchKeys]] = [[gate, *of_gate], [profile, *of_profile]]
    before = [_last(layer.before for layer in each) for each in holders]
    after = [_last(layer.after for layer in each) for each in reversed(holders)]

    tagged = partial(with_tag, tag=tag)
    return Launch(
        command=command and [*map(tagged, command)],
        env={name: tagged(value) for layer in layers for name, value in layer.env.items()},
        ready=reduce(_ready, (layer.ready for layer in layers), Ready()),
        gpus=_last(layer.gpus for layer in layers),
        volumes=[*map(tagged, volumes.values())],
        shm_size=_last(layer.shm_size for layer in layers),
        log=LogRules(
            [pattern for each in rules for pattern in each.must_appear],
            [pattern for each in rules for pattern in each.must_not_appear],
        ),
        build=build and [*map(tagged, build)],
        port=_last(layer.port for layer in gate_wide),
        before=[[*map(tagged, words)] for words in before if words],
        after=[[*map(tagged, words)] for words in after if words],
        compose=gate.compose,
        devices=_last(layer.devices for layer in layers),
        ipc=_last(layer.ipc for layer in layers),
        args=[*map(tagged, gate.args)] if gate.args and not command else None,
    )


def all_launches(gate: Gate, pin: str) -> Iterator[tuple[str | None, Launch]]:
    """Each way in which a profile that is in use may be started."""
    for name in dict.fromkeys(probe.profile for probe in gate.all_probes):
        if name is None or name in gate.profiles:
            own = gate.profiles[name].until if name is not None else {}
            tags = dict.fromkeys([pin, *gate.until, *own])
            yield from ((name, launch_of(gate, name, tag)) for tag in tags)


def launches_with_hooks(gate: Gate, pin: str) -> list[Launch]:
    """The launches that have hooks, the gate's own included: upstream's tests run in it."""
    own = (launch_of(gate, None, tag) for tag in (pin, *gate.until))
    every = (*own, *(launch for _, launch in all_launches(gate, pin)))
    return [launch for launch in every if launch.has_hooks]


def until_entries(holder: LaunchByPin, tag: str) -> dict[str, Until]:
    """The `until` entries that cover the pin `tag`. The nearest comes last, and so wins."""
    pin = read_tag(tag)
    versions = {name: read_tag(name) for name in holder.until if name != tag}
    later = {name: v.order for name, v in versions.items() if pin and v and v.order >= pin.order}
    names = [*sorted(later, key=later.__getitem__, reverse=True), tag]
    return {name: holder.until[name] for name in names if name in holder.until}


def with_tag(text: str, tag: str) -> str:
    return re.sub(r"(?<!\$)\{tag\}", lambda _: tag, text)


def fill(text: str, values: Mapping[str, object]) -> str:
    """Placeholders, then secrets, each once: neither kind of value is searched for the other."""
    pieces = re.split(r"(?<!\$)\{(" + "|".join(values) + r")\}", text)
    return "".join(str(values[p]) if n % 2 else expand(p) for n, p in enumerate(pieces))


def _last(values: Iterable[Value | None]) -> Value | None:
    return next((value for value in reversed(list(values)) if value), None)


def _log_rules(holder: LaunchByPin, tag: str) -> LogRules:
    older = (each.log for each in until_entries(holder, tag).values() if each.log != LogRules())
    return _last(older) or holder.log


def _ready(general: Ready, own: Ready | None) -> Ready:
    """The `ready` settings. A profile that sets only a timeout inherits the path."""
    return general if own is None else Ready(own.path or general.path, own.timeout)


def _mount_point(volume: str) -> str:
    return volume.split(":")[1]


def _bare(path: str) -> str:
    return re.split(r"[?#]", path)[0].rstrip("/")
