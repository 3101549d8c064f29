"""What the gate asks of a runtime."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from types import MappingProxyType
from typing import IO, NamedTuple, Protocol

from fork.errors import BadInput, Exit, ForkError, Refused
from fork.gate.config.launch import Launch, fill
from fork.gate.http.endpoint import Endpoint
from fork.gate.plan.arms import Arm
from fork.git.files import File
from fork.overlay.config.model import Gate
from fork.overlay.overlay import Overlay


class Unbuilt(Refused):
    """The user's own build failed."""


class Mismatched(Refused):
    """The build does not hold the files that its arm should."""

    # Found, with other contents. One that was not found may just be mapped wrongly.
    paths: Sequence[str] = ()


class Unprepared(ForkError):
    """What surrounds a launch failed: `before`, `after` or a service. That ends the arm."""

    exit = Exit.UNDETERMINED


class Built(NamedTuple):
    """An arm's finished build, and what was verified of it."""

    artifact: str  # an image's id, or a tree's
    content: str  # the same for every rebuild from the same sources
    tree: Path | None = None
    verified: Sequence[str] = ()
    unverified: Sequence[str] = ()
    pin_doubt: str | None = None  # why nothing shows that it holds the pinned release
    overlay: Path | None = None  # the arm's own copy, if it needs one: see `own_files`


class Unread(NamedTuple):
    """What a server never loaded of its arm's tree, so that a pass says nothing of it."""

    paths: Sequence[str] = ()
    patches: Sequence[str] = ()
    whole_tree: bool = False


class Job(NamedTuple):
    """A command to run at the top of an arm's tree, to its end."""

    name: str
    launch: Launch
    timeout: float
    files: Mapping[str, File] = MappingProxyType({})  # laid over the tree while it runs
    tests: Sequence[str] = ()  # what {tests} stands for
    sources: Sequence[str] = ()  # it should read these, or their like

    def words(self, places: Mapping[str, object]) -> list[str]:
        tests = [f"./{path}" if path.startswith("-") else path for path in self.tests]
        values = {**places, "tests": shlex.join(tests)}
        each = (tests if w == "{tests}" else [fill(w, values)] for w in self.launch.command or ())
        return [word for words in each for word in words]

    def env(self, places: Mapping[str, object]) -> dict[str, str]:
        values = {**places, "tests": shlex.join(self.tests)}
        return {name: fill(value, values) for name, value in self.launch.env.items()}


class JobResult(NamedTuple):
    status: int | None  # None if its time ran out
    report: bytes | None  # what it wrote to {junit}
    is_tree_unused: bool = False  # it is known to have read nothing like its `sources`
    output: str = ""


class Server(Protocol):
    """A started server of one arm."""

    is_proxied: bool  # then its port takes connections before the server itself does
    own_port: int  # the one that it should listen on, behind any proxy

    @property
    def endpoint(self) -> Endpoint: ...

    def exit_status(self) -> int | None:
        """None while it runs."""

    def port_taken_by_other(self) -> bool:
        """Whether some other process listens on its port."""

    def listening(self) -> list[Endpoint]:
        """Where it does listen, as far as can be told."""

    def flush_log(self) -> None:
        """Bring the output file up to date."""


class Builder(Protocol):
    def build(self, arm: Arm, folder: Path, output: IO[bytes]) -> Built:
        """`folder` is the arm's own, and does not exist yet."""

    def unread(self, arm: Arm, built: Built) -> Unread:
        """After the traffic: what the server is known never to have loaded."""


class Launcher(Protocol):
    def start(
        self, built: Built, launch: Launch, output: IO[bytes]
    ) -> AbstractContextManager[Server]:
        """A fresh server, which is gone afterwards."""

    def run(self, arm: Arm, built: Built, job: Job, output: IO[bytes]) -> JobResult:
        """Runs a job to its end. Afterwards its files are gone, and nothing of it is running."""


class Runtime(Builder, Launcher, Protocol):
    """Made with the GateConfig, the GateRun, the Trees, and any images that were built before."""

    @staticmethod
    def problems(overlay: Overlay, gate: Gate) -> Iterator[BadInput]:
        """What in fork.yaml keeps this runtime from working. Needs no engine and no secret."""

    def close(self) -> None:
        """Remove whatever of this run is left. Servers may still be in use by other threads."""
