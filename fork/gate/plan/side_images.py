"""What the tags of a Compose file's other services name today. They shape a result, and move."""

from collections.abc import Iterable, Mapping
from contextlib import closing, suppress

from fork.gate.config.gate import GateConfig
from fork.gate.runtimes.compose.files import compose_file
from fork.gate.runtimes.compose.rules import arm_services
from fork.ledger.receipts import digest


def side_images(gate: GateConfig, environment: Mapping[str, str]) -> dict[str, str | None]:
    """By name, less those that a digest pins. A bump alone changes none of them."""
    if not (gate.image and (settings := gate.settings.compose)):
        return {}
    stack = compose_file(gate.as_written().overlay)
    assert stack
    own = arm_services(stack.services, settings.service, gate.image, gate.overlay.root)
    # COMPOSE_PROFILES may start any service.
    is_named = "COMPOSE_PROFILES" in environment or stack.filled("$COMPOSE_PROFILES", {})
    services = stack.services if is_named else stack.active
    images = (str(each.get("image")) for name, each in services.items() if name not in own)
    names = {stack.filled(image, environment) for image in images}
    return contents_of(name for name in names if "@sha256:" not in name)


def contents_of(names: Iterable[str]) -> dict[str, str | None]:
    """The same in any engine that has that image. None if this machine cannot say."""
    found: dict[str, str | None] = dict.fromkeys(sorted(names))
    if not found:
        return found
    import docker  # slow to load, and few overlays get here

    with suppress(docker.errors.DockerException, OSError), closing(docker.from_env()) as client:
        for name in (name for name in found if "$" not in name):
            with suppress(docker.errors.NotFound):
                image = client.images.get(name).attrs
                config = image.get("Config") or {}
                start = [config.get(key) or None for key in ("Entrypoint", "Cmd", "Env")]
                found[name] = digest(image["RootFS"].get("Layers"), start)
    return found
