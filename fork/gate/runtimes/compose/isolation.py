"""Rewrites a stack, as `docker compose config` gives it, so that a launch shares nothing."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

from fork.gate.http.endpoint import LOOPBACK
from fork.gate.runtimes.compose.files import Service

Stack = dict[str, Any]

_WAY_IN = "forkgate"  # a network, since no port can be published on an internal one
_SHARED_VOLUME = "forkgate-shared-"
_WHOLE_LOG = {"driver": "json-file", "options": {"max-size": "16g"}}


def declared_port(service: Service) -> int | None:
    """The container's port, if the service names just one."""
    published = (p["target"] for p in service.get("ports") or () if p.get("protocol") != "udp")
    texts = {str(port).removesuffix("/tcp") for port in [*published] or service.get("expose") or ()}
    return int(port) if len(texts) == 1 and (port := texts.pop()).isdecimal() else None


def overrides(service: Service) -> dict[str, list[str]]:
    """What it starts in place of the image's own, in the engine's spelling."""
    entrypoint, command = service.get("entrypoint"), service.get("command")
    given = (
        {"Cmd": command} if entrypoint is None else {"Entrypoint": entrypoint, "Cmd": command or []}
    )
    return {
        key: [word.replace("$$", "$") for word in words]
        for key, words in given.items()
        if words is not None
    }


def isolated(stack: Stack, own: Sequence[str], image: str, labels: Mapping[str, str]) -> Stack:
    """`own` are the services that run the arm's `image`."""
    kept = ("services", "networks", "volumes", "configs", "secrets")
    stack = {key: deepcopy(stack.get(key) or {}) for key in kept}
    services, networks, volumes = stack["services"], stack["networks"], stack["volumes"]
    mounts = [mount for service in services.values() for mount in service.get("volumes") or ()]
    written = {mount.get("source") for mount in mounts if not mount.get("read_only")}
    for name, keys in networks.items():
        networks[name] = {"internal": bool((keys or {}).get("internal")), "labels": labels}
    for name, keys in volumes.items():
        if name in written:
            volumes[name] = {"labels": labels}
        elif not keys.get("external"):  # one that is only read, such as of models, cannot leak
            drivers = {key: value for key, value in keys.items() if key.startswith("driver")}
            volumes[name] = {**drivers, "labels": labels}
    for name, service in services.items():
        _isolate(service, labels)
        if name in own:
            for key in ("build", "platform"):
                service.pop(key, None)
            service |= {"image": image, "pull_policy": "never"}
            service["environment"] = {"PYTHONUNBUFFERED": "1"} | (service.get("environment") or {})
    main = services[own[0]]
    main.pop("scale", None)
    main.get("deploy", {}).pop("replicas", None)
    if all(networks[name]["internal"] for name in main["networks"]):
        main["networks"][_WAY_IN], networks[_WAY_IN] = None, {"labels": labels}
    return stack


def launch_as(stack: Stack, name: str, options: Mapping[str, Any]) -> list[str]:
    """Lays fork.yaml's launch, as the SDK would take it, over a service. Returns the named volumes
    that it asks for, which outlive a launch as they do without Compose."""
    service, host = stack["services"][name], _escaped(options["host_config"])
    service["ports"] = [{"target": options["ports"][0], "host_ip": LOOPBACK}]
    service["environment"] |= _escaped(options["environment"])
    given = {
        "command": _escaped(options["command"]),
        "shm_size": host["shm_size"],
        "devices": host["devices"],
        "ipc": host["ipc_mode"],
    }
    service |= {key: value for key, value in given.items() if value}
    for wanted in host["device_requests"] or ():
        which = {"device_ids": wanted["DeviceIDs"]} if wanted["DeviceIDs"] else {}
        gpus = {"capabilities": ["gpu"], **(which or {"count": wanted["Count"]})}
        resources = service.setdefault("deploy", {}).setdefault("resources", {})
        resources.setdefault("reservations", {})["devices"] = [gpus]
        service.pop("gpus", None)
    mounts = {mount["target"]: mount for mount in service.get("volumes") or ()}
    shared = []
    for bind in host["binds"]:
        source, target, *_ = bind.split(":")
        mounts[target] = bind if source.startswith("/") else _SHARED_VOLUME + bind
        if not source.startswith("/"):
            stack["volumes"][_SHARED_VOLUME + source] = {"name": source, "external": True}
            shared.append(source)
    service["volumes"] = list(mounts.values())
    return shared


def _isolate(service: Service, labels: Mapping[str, str]) -> None:
    for key in ("ports", "profiles", "develop", "env_file"):  # `environment` has the last by now
        service.pop(key, None)
    if alias := service.pop("container_name", None):  # others may call it by that name
        for name, keys in (networks := service.get("networks") or {}).items():
            networks[name] = {**(keys or {}), "aliases": [*(keys or {}).get("aliases", ()), alias]}
    service.get("deploy", {}).pop("restart_policy", None)
    service["restart"] = "no"  # or a crash would go unseen
    service["logging"] = _WHOLE_LOG
    service["labels"] = {**(service.get("labels") or {}), **labels}
    if service.get("pull_policy") != "never":  # all arms must meet the same services
        service["pull_policy"] = "missing"


def _escaped(value: Any) -> Any:
    """Compose would take a $ for a variable."""
    if isinstance(value, dict):
        return {key: _escaped(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_escaped(item) for item in value]
    return value.replace("$", "$$") if isinstance(value, str) else value
