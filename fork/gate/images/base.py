"""The image that a Dockerfile builds on, known the same way under every builder and image store."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from docker.utils import parse_repository_tag

from fork.errors import Undetermined
from fork.gate.images import dockerfile
from fork.gate.images.dockerfile_words import UNKNOWN
from fork.gate.images.engine import Engine

_PULL_IT = "name the base plainly in FROM, `docker pull` it, and run the command again"


class BaseImage(NamedTuple):
    id: str  # in this engine: another image store spells it differently
    digest: str  # of its manifest; for an image that was never in a registry, its id
    layers: Sequence[str]  # the digests of their unpacked contents, the same everywhere
    labels: Mapping[str, str]

    def require_below(self, layers: Sequence[str]) -> None:
        """Checks that an image with these layers was built on this base, as its labels will say."""
        if list(layers[: len(self.layers)]) != list(self.layers):
            message = f"the builder took another base image than {self.digest}"
            raise Undetermined(message, hint=_PULL_IT)


def platform_arguments(engine: Engine, target: str | None) -> dict[str, str]:
    """The variables that BuildKit defines for a FROM, such as TARGETARCH."""
    own = engine.platform()
    values: dict[str, str] = {}
    for side, platform in (("BUILD", own), ("TARGET", target or _default_platform() or own)):
        system, architecture, variant, *_ = (*platform.split("/"), "", "")
        parts = {"PLATFORM": platform, "OS": system, "ARCH": architecture, "VARIANT": variant}
        values |= {side + name: value for name, value in parts.items()}
    return values


def find_base(engine: Engine, base: dockerfile.From, target: str | None) -> BaseImage:
    """The image that a builder takes for this FROM: the engine's, or else the registry's.

    BuildKit does not store the latter in the engine, so it is pulled here. That is by digest: a
    tag that we left behind would keep later builds from seeing a newer base.
    """
    if UNKNOWN in base.image + (base.platform or ""):
        raise Undetermined("could not work out which image the Dockerfile builds on", hint=_PULL_IT)
    name, _, digest = base.image.partition("@")
    repository = parse_repository_tag(name)[0]
    platform = base.platform or target or _default_platform()
    facts = engine.image(base.image)
    if facts is None or (platform and facts["Architecture"] not in platform.split("/")):
        digest = digest or engine.digest_in_registry(base.image)
        facts = engine.image(engine.pull(f"{repository}@{digest}", platform)) or {}
    pulled = (each.partition("@") for each in facts.get("RepoDigests") or ())
    nearest_first = sorted(pulled, key=lambda each: each[0] != repository)
    digest = digest or next((each[2] for each in nearest_first), facts["Id"])
    labels = (facts.get("Config") or {}).get("Labels") or {}
    return BaseImage(facts["Id"], digest, facts["RootFS"].get("Layers") or [], labels)


def _default_platform() -> str | None:
    return os.environ.get("DOCKER_DEFAULT_PLATFORM")
