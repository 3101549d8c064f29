"""The table of runtimes: where arms are built and started. Each is a module of
`fork.gate.runtimes` that fits `protocol.Runtime`."""

from typing import TYPE_CHECKING, Literal, NamedTuple


class RuntimeKind(NamedTuple):
    location: str  # loaded only when it is used, since the Docker SDK is slow to import
    makes_images: bool  # from `image` in fork.yaml, which can then be pushed and promoted
    # Then fork.yaml cannot name it: it runs the other's builds, and its results count as those.
    stands_in_for: str | None = None
    takes_incremental: bool = False


RUNTIMES = {
    "docker": RuntimeKind("fork.gate.runtimes.docker:DockerRuntime", makes_images=True),
    "process": RuntimeKind(
        "fork.gate.runtimes.process:ProcessRuntime", makes_images=False, takes_incremental=True
    ),
    "inside": RuntimeKind(
        "fork.gate.runtimes.inside:InsideRuntime", makes_images=True, stands_in_for="docker"
    ),
}

if TYPE_CHECKING:
    RuntimeName = str
else:
    RuntimeName = Literal[tuple(name for name, kind in RUNTIMES.items() if not kind.stands_in_for)]
