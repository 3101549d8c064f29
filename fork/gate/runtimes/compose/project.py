"""One launch as a Compose project. Compose starts it; the engine watches it and removes it."""

import json
import shutil
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from fork.errors import Undetermined
from fork.gate.images.engine import RUN_LABEL, Engine, asking
from fork.gate.run.cleanup import GateRun
from fork.gate.run.logs import last_lines, log_command
from fork.gate.runtimes.compose import isolation, rules
from fork.gate.runtimes.compose.files import ComposeFile
from fork.gate.runtimes.container import ContainerServer
from fork.gate.runtimes.protocol import Unprepared
from fork.overlay.config.model import Compose, Image
from fork.overlay.overlay import Overlay

_PROJECT_LABEL = "com.docker.compose.project"
_SERVICE_LABEL = "com.docker.compose.service"
_PROGRAMS = (("docker", "compose"), ("docker-compose",))
_QUIET = {"COMPOSE_ANSI": "never", "COMPOSE_MENU": "false"}
_PULL_SECONDS = 1800
_POLL_SECONDS = 0.1
_HINT = "check that the stack starts with `docker compose up`"
_UNREADY = ("starting", "unhealthy")
_LATE = "did not become healthy in time"


def find_program() -> list[str]:
    for words in (words for words in _PROGRAMS if shutil.which(words[0])):
        log_command("docker", question := [*words, "version", "--short"])
        asked = subprocess.run(question, capture_output=True, check=False)
        if asked.returncode == 0 and not asked.stdout.startswith(b"1."):
            return list(words)
    hint = "install the `docker compose` plugin, or put a `docker-compose` on the PATH"
    raise Undetermined("`gate.compose` needs Docker Compose 2 or later", hint=hint)


class StackServer(ContainerServer):
    """The arm's service. Its workers run the arm's code too, so their logs and crashes count."""

    def __init__(
        self, engine: Engine, containers: Mapping[str, str], port: int, output: IO[bytes]
    ) -> None:
        """`containers` has the service's name for each, that of the server first."""
        main, *workers = containers
        super().__init__(engine, main, port, output)
        self._workers = {worker: containers[worker] for worker in workers}

    def exit_status(self) -> int | None:
        crashes = self._crashes()
        return next(iter(crashes.values())) if crashes else super().exit_status()

    def log_chunks(self) -> Iterator[bytes]:
        crashes = self._crashes()
        for worker in (worker for worker in self._workers if worker not in crashes):
            yield from self._engine.log_of(worker)
        yield from super().log_chunks()
        for worker, status in crashes.items():  # last, since the end is what gets shown
            yield from self._engine.log_of(worker)
            yield f"the service {self._workers[worker]} exited with status {status}\n".encode()

    def _crashes(self) -> dict[str, int]:
        codes = {each: self._engine.inspect(each)["State"]["ExitCode"] for each in self._workers}
        return {worker: code for worker, code in codes.items() if code}


class Project:
    def __init__(
        self,
        program: Sequence[str],
        engine: Engine,
        run: GateRun,
        overlay: Overlay,
        root: Path,
        folder: Path,
    ) -> None:
        """`root` holds the overlay's files as this arm has them."""
        gate, image = overlay.config.gate, overlay.config.image
        assert gate and gate.compose and image
        self.name = f"forkgate-{uuid.uuid4().hex[:12]}"
        self._program, self._engine, self._run, self._root = program, engine, run, root
        self._source, self._file = root / gate.compose.file, folder / "compose.json"
        self._stack = self._resolve(overlay, gate.compose)
        self._own = self._checked(gate.compose, image)
        service = self._stack["services"][self._own[0]]
        self.port, self.overrides = isolation.declared_port(service), isolation.overrides(service)

    def up(
        self, image: str, options: Mapping[str, Any], seconds: float, output: IO[bytes]
    ) -> StackServer:
        stack = isolation.isolated(self._stack, self._own, image, {RUN_LABEL: self._run.id})
        for volume in isolation.launch_as(stack, self._own[0], options):
            with asking(f"create the volume {volume}"):
                self._engine.api.create_volume(volume)
        self._file.write_text(json.dumps(stack))
        self._compose("create the stack", self._file, ["up", "--no-start"], _PULL_SECONDS)
        every = self._containers()
        own = {c: name for name in self._own for c, service in every.items() if service == name}
        server = StackServer(self._engine, own, options["ports"][0], output)
        deadline = time.monotonic() + seconds
        try:
            self._compose("start the stack", self._file, ["up", "-d", "--no-recreate"], seconds)
        except Unprepared:
            has_crashed = self._has_crashed(own)
            is_late = time.monotonic() >= deadline and not has_crashed
            self.require_services(unready=_UNREADY if is_late else ("unhealthy",))
            if not has_crashed:
                raise
        while server.exit_status() is None and self._services_in(("starting",)):
            if time.monotonic() >= deadline:
                self.require_services(unready=_UNREADY)
            time.sleep(_POLL_SECONDS)
        self.require_services(unready=("unhealthy",))
        return server

    def require_services(self, unready: Sequence[str] = ()) -> None:
        """What the server did without its database is neither the bug nor a pass."""
        for container, name, fate in self._services_in(("exited", *unready)):
            with tempfile.TemporaryFile() as log:
                log.writelines(self._engine.log_of(container))
                log.flush()
                said = last_lines(log, self._run.redact)
            hint = f"{_HINT}, or raise `ready.timeout`" if fate == _LATE else _HINT
            raise Unprepared(f"the service {name} {fate}", hint=hint, details=said)

    def _services_in(self, states: Sequence[str]) -> list[tuple[str, str, str]]:
        """Not the arm's own, nor those that need one of them: their fate is the arm's doing."""
        found = []
        for container, name in self._containers().items():
            if {name, *self._stack["services"][name].get("depends_on", ())} & {*self._own}:
                continue
            state = self._engine.inspect(container)["State"]
            health = state["Running"] and (state.get("Health") or {}).get("Status")
            if "exited" in states and state["ExitCode"]:
                found.append((container, name, f"exited with status {state['ExitCode']}"))
            elif health in states:
                found.append((container, name, _LATE if health == "starting" else "is unhealthy"))
        return found

    def _has_crashed(self, own: Mapping[str, str]) -> bool:
        """Then it is the arm that kept the stack from starting."""
        states = [self._engine.inspect(container)["State"] for container in own]
        ended = (state for state in states if state["Status"] == "exited")
        return any(state["ExitCode"] or state is states[0] for state in ended)

    def _containers(self) -> dict[str, str]:
        with asking("list containers", is_polling=True):
            label = f"{_PROJECT_LABEL}={self.name}"
            found = self._engine.api.containers(all=True, filters={"label": label})
        return {container["Id"]: container["Labels"][_SERVICE_LABEL] for container in found}

    def _resolve(self, overlay: Overlay, settings: Compose) -> isolation.Stack:
        profiles = [f"--profile={name}" for name in ComposeFile(overlay, settings).profiles]
        words = [*profiles, "config", "--format=json", f"--output={self._file}"]
        self._compose(f"read {settings.file}", self._source, words, _PULL_SECONDS)
        return dict(json.loads(self._file.read_bytes()))

    def _checked(self, settings: Compose, image: Image) -> list[str]:
        """The services that run the arm's image."""
        services = self._stack["services"]
        if settings.service not in services:
            problem = f"Compose does not start the service {settings.service}"
            raise Unprepared(problem, hint="name its `profiles` without a variable")
        own = rules.arm_services(services, settings.service, image, self._root)
        for fault in rules.faults(services, own, image):
            raise Unprepared(fault.message, hint=fault.hint)
        for mount in (m for service in services.values() for m in service.get("volumes") or ()):
            # The engine would make an empty folder, owned by root.
            if mount["type"] == "bind" and not Path(mount["source"].replace("$$", "$")).exists():
                problem = f"the volume {mount['source']} does not exist"
                raise Unprepared(problem, hint="create it, or correct it")
        return own

    def _compose(self, doing: str, file: Path, words: Sequence[str], seconds: float) -> None:
        where = [f"--project-name={self.name}", f"--project-directory={self._source.parent}"]
        command = [*self._program, *where, f"--file={file}", *words]
        with tempfile.TemporaryFile(dir=self._file.parent) as output:
            status = None
            with (
                self._run.child(command, self._root, _QUIET, output) as child,
                suppress(subprocess.TimeoutExpired),
            ):
                status = child.process.wait(seconds)
            if status != 0:
                late = f" within {seconds:g} s" if status is None else ""
                said = last_lines(output, self._run.redact)[-2:]
                raise Unprepared(f"Compose could not {doing}{late}", hint=_HINT, details=said)


@contextmanager
def project(
    program: Sequence[str], engine: Engine, run: GateRun, overlay: Overlay, root: Path
) -> Iterator[Project]:
    # Only its owner can read that folder, for the stack holds the values of its variables.
    with tempfile.TemporaryDirectory(dir=run.folder, ignore_cleanup_errors=True) as folder:
        made = Project(program, engine, run, overlay, root, Path(folder))
        try:
            yield made
            made.require_services()
        finally:
            engine.remove_labelled(_PROJECT_LABEL, made.name.__eq__)
