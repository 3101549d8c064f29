"""Which services run the arm's image, and what in a stack cannot be isolated."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from fork.errors import BadInput
from fork.gate.runtimes.compose.files import ComposeFile, Service
from fork.overlay.config.model import Compose, Image
from fork.overlay.overlay import Overlay

_SHARED = "every arm would share it"


class StackFault(NamedTuple):
    service: str
    key: str
    problem: str
    hint: str

    @property
    def message(self) -> str:
        return f"the service {self.service} {self.problem}"


def problems(overlay: Overlay, settings: Compose, image: Image) -> Iterator[BadInput]:
    """As far as the files tell. What hides behind a variable is found at the launch."""
    try:
        stack = ComposeFile(overlay, settings)
    except BadInput as error:
        yield error
        return
    if settings.service not in stack.services:
        problem = f"{settings.file} has no service '{settings.service}'"
        hint = f"its services are: {', '.join(stack.services) or 'none'}"
        yield overlay.config_file.error(problem, "gate", "compose", "service", hint=hint)
        return
    own = arm_services(stack.active, settings.service, image, overlay.root)
    for fault in faults(stack.active, own, image):
        file, line = stack.place(fault.service, fault.key)
        yield BadInput(fault.message, hint=fault.hint, file=file, line=line)


def arm_services(services: Mapping[str, Service], main: str, image: Image, root: Path) -> list[str]:
    """`main`, then its workers, which must not be left on other code than the arm's."""
    builds = {_build(services[main]), (os.path.normpath(root / image.dockerfile), None)} - {None}
    own = [main, *(name for name, service in services.items() if _build(service) in builds)]
    images = {_image(services[name]) for name in own} - {None}
    for name, service in services.items():
        if (named := _image(service)) and (named in images or named[0] == image.name):
            own.append(name)
    return list(dict.fromkeys(own))


def faults(services: Mapping[str, Service], own: list[str], image: Image) -> Iterator[StackFault]:
    for name, service in services.items():
        found = [
            *_of_mounts(service, image.installed if name in own else {}),
            *_of_network(service, is_main=name == own[0]),
        ]
        if name not in own and (service.get("build") or not service.get("image")):
            hint = "build it yourself, and give the service `image` and no `build`"
            found.append(("build", "runs neither the arm's image nor a finished one", hint))
        yield from (StackFault(name, *each) for each in found)


def _of_mounts(service: Service, installed: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    for mount in service.get("volumes") or ():
        source, target = mount.get("source"), str(mount.get("target")).rstrip("/") + "/"
        places = (place.rstrip("/") + "/" for place in installed.values())
        is_bind = mount.get("type") == "bind"
        if any(p.startswith(target) or (is_bind and target.startswith(p)) for p in places):
            problem = f"mounts {mount.get('target')}, which hides the image's own code"
            yield "volumes", problem, "take that mount out, or gate with another Compose file"
        elif is_bind and not mount.get("read_only"):
            hint = "add `:ro`, or use a named volume, which each launch gets afresh"
            yield "volumes", f"can write to {source}, and {_SHARED}", hint


def _of_network(service: Service, *, is_main: bool) -> Iterator[tuple[str, str, str]]:
    mode = str(service.get("network_mode") or "")
    if mode and "$" not in mode and (is_main or not mode.startswith(("service:", "none"))):
        hint = "take it out: services reach each other by name"
        yield "network_mode", f"has `network_mode: {mode}`, not a network of its launch", hint
    for key in ("volumes_from", "external_links"):
        for other in map(str, service.get(key) or ()):
            if key == "external_links" or other.startswith("container:"):
                hint = "make that container a service of this file"
                yield key, f"uses {other} from outside the project, and {_SHARED}", hint
    networks = service.get("networks")
    for keys in networks.values() if isinstance(networks, dict) else ():
        if isinstance(keys, dict) and (keys.get("ipv4_address") or keys.get("ipv6_address")):
            hint = "take it out: services reach each other by name"
            yield "networks", "has a fixed address, which two launches cannot both have", hint


def _build(service: Service) -> tuple[str, str | None] | None:
    if not (build := service.get("build")) or build.get("dockerfile_inline"):
        return None
    path = Path(build["context"], str(build.get("dockerfile") or "Dockerfile"))
    return os.path.normpath(path), str(build["target"]) if build.get("target") else None


def _image(service: Service) -> tuple[str, str] | None:
    """Its repository, and its tag or digest."""
    if not service.get("image"):
        return None
    name, _, digest = str(service["image"]).partition("@")
    folder, slash, last = name.rpartition("/")
    repository, _, tag = last.partition(":")
    return folder + slash + repository, digest or tag or "latest"
