"""Where arms are built and started. A runtime is one module that fits `protocol.Runtime`."""

from typing import NamedTuple


class RuntimeKind(NamedTuple):
    location: str  # loaded only when it is used, since the Docker SDK is slow to import
    makes_images: bool  # from `image` in fork.yaml, which can then be pushed and promoted


RUNTIMES = {
    "docker": RuntimeKind("fork.gate.runtimes.docker:DockerRuntime", makes_images=True),
    "process": RuntimeKind("fork.gate.runtimes.process:ProcessRuntime", makes_images=False),
}
