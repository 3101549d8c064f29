"""The docker runtime: an arm is an image, and its server a container."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from docker.types import DeviceRequest, LogConfig

from fork.errors import BadInput, Undetermined
from fork.gate.config.arguments import SHELL_HINT, with_arguments
from fork.gate.config.gate import GateConfig
from fork.gate.config.launch import Launch, all_launches, fill
from fork.gate.http.endpoint import LOOPBACK
from fork.gate.images.build import Images
from fork.gate.images.engine import Engine, asking
from fork.gate.images.stamp import usual_port
from fork.gate.plan.arms import Arm
from fork.gate.run.cleanup import GateRun
from fork.gate.run.logs import log_command
from fork.gate.runtimes import container_tree
from fork.gate.runtimes.compose import rules
from fork.gate.runtimes.compose.project import find_program, project
from fork.gate.runtimes.container import ContainerServer
from fork.gate.runtimes.own_files import copy_overlay, with_own_volumes
from fork.gate.runtimes.protocol import Built, Job, JobResult, Unread
from fork.gate.runtimes.source_tree import Trees
from fork.ledger.receipts import CANDIDATE, BuiltImage
from fork.overlay import pins
from fork.overlay.config.model import Gate
from fork.overlay.overlay import Overlay

_POLL_SECONDS = 0.1


class DockerRuntime:
    """`prebuilt` has an image for each arm's source; without it they are built here."""

    def __init__(
        self,
        gate: GateConfig,
        run: GateRun,
        trees: Trees,
        prebuilt: Mapping[str, BuiltImage] | None,
    ) -> None:
        self._gate, self._run, self._trees, self._prebuilt = gate, run, trees, prebuilt
        self._engine = Engine()
        self._engine.require_local()
        self._engine.clear_up()
        self._compose = find_program() if gate.settings.compose else None
        self._images = Images(gate, run, self._engine)
        self._local_ids: dict[str, str] = {}

    @staticmethod
    def problems(overlay: Overlay, gate: Gate) -> Iterator[BadInput]:
        config, error = overlay.config, overlay.config_file.error
        if (image := config.image) is None:
            hint = "add `image: {name: REGISTRY/NAME}`, or set `runtime: process`"
            yield error("the docker runtime needs `image`", "gate", "runtime", hint=hint)
            return
        if overlay.read(image.dockerfile) is None:
            hint = "write it, or correct `image.dockerfile`"
            yield error(f"{image.dockerfile} does not exist", "image", "dockerfile", hint=hint)
        pinned = {overlay.root / pin.file for pin in config.pins}
        in_args = any(pins.fill(value, "") != value for value in image.args.values())
        if overlay.root / image.dockerfile not in pinned and not in_args:
            pin = f'{{file: {image.dockerfile}, pattern: "ARG BASE_TAG={{tag}}"}}'
            hint = f"add {pin} to `pins`, or put {{tag}} in `image.args`"
            yield error("nothing tells the image which tag to build on", "image", hint=hint)
        if gate.compose:
            yield from rules.problems(overlay, gate.compose, image)
        volumes = {
            volume
            for _, launch in all_launches(gate, overlay.config.upstream.tag)
            for volume in launch.volumes
        }
        for volume in sorted(volumes):
            mount = volume.split(":")[1].rstrip("/") + "/"
            if any(f"{place}/".startswith(mount) for place in image.installed.values()):
                problem = f"the volume {volume} hides the image's own copy of the patched files"
                yield error(problem, "gate", "volumes", hint="mount it somewhere else")

    def build(self, arm: Arm, folder: Path, output: IO[bytes]) -> Built:
        if self._prebuilt is None:
            image = self._images.build(arm, folder, output)
        else:
            image = self._prebuilt[arm.spec.source]
        local = self._local_ids[image.artifact] = self._engine.fetch(image)
        verified = self._images.verify(arm, local)
        if arm.role == CANDIDATE:
            self._engine.tag(local, image.name)
        content = self._images.content_of(arm.spec, image, self._trees)
        copy = copy_overlay(self._gate, arm.spec, folder)
        return Built(image.artifact, content, None, *verified)._replace(overlay=copy)

    @contextmanager
    def start(self, built: Built, launch: Launch, output: IO[bytes]) -> Iterator[ContainerServer]:
        image, root = self._local_ids[built.artifact], self._gate.overlay.root
        launch = with_own_volumes(launch, built.overlay)
        if self._compose:
            overlay, files = self._gate.overlay, built.overlay or root
            with project(self._compose, self._engine, self._run, overlay, files) as stack:
                options = self._options(image, launch, launch.port or stack.port, stack.overrides)
                yield stack.up(image, options, launch.ready.timeout, output)
            return
        options = self._options(image, launch, launch.port, {})
        log_command(f"docker run {image}", options["command"] or ())
        options["host_config"] = self._engine.api.create_host_config(**options["host_config"])
        with self._engine.container(self._run, image, **options) as container:
            with asking("start a container", "check `command`, `gpus` and `volumes` in fork.yaml"):
                self._engine.api.start(container)
            yield ContainerServer(self._engine, container, options["ports"][0], output)

    def run(self, arm: Arm, built: Built, job: Job, output: IO[bytes]) -> JobResult:
        image, root, api = self._local_ids[built.artifact], self._run.root, self._engine.api
        top = container_tree.top_of(arm.spec)
        places = {"port": 0, "tree": top, "overlay": root, "junit": container_tree.REPORT}
        host = _host_options(with_own_volumes(job.launch, built.overlay), places, root)
        if any("{overlay}" in word for word in job.launch.words):
            host["binds"].append(f"{root}:{root}:ro")
        log_command(f"docker run {image}", words := job.words(places))
        with self._engine.container(
            self._run,
            image,
            entrypoint=words,
            environment={"PYTHONUNBUFFERED": "1"} | job.env(places),
            working_dir=top,
            host_config=api.create_host_config(**host),
        ) as container:
            paths = tests.paths if (tests := self._gate.settings.tests) else []
            files = container_tree.archive(arm.spec, job, self._trees, paths)
            with asking(f"run {words[0]} in a container", "install it in the image"):
                api.put_archive(container, "/", files)
                api.start(container)
            started, deadline = (
                ContainerServer(self._engine, container, 0, output),
                time.monotonic() + job.timeout,
            )
            while (status := started.exit_status()) is None and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
            started.flush_log()
            return JobResult(status, self._engine.read_file(container, container_tree.REPORT))

    def unread(self, arm: Arm, built: Built) -> Unread:
        return Unread()

    def close(self) -> None:
        self._engine.clear_up(self._run)

    def _options(
        self, image: str, launch: Launch, port: int | None, overrides: Mapping[str, list[str]]
    ) -> dict[str, Any]:
        root, port = self._gate.overlay.root, port or self._exposed_port(image)
        options = container_options(launch, port, root)
        if launch.args:
            args = [fill(w, {"port": port, "tree": ".", "overlay": root}) for w in launch.args]
            options["command"] = self._own_command(image, args, overrides)
        return options

    def _own_command(
        self, image: str, args: list[str], overrides: Mapping[str, list[str]]
    ) -> list[str]:
        """The image's CMD, with `args`. A container's command replaces that, but not ENTRYPOINT."""
        config = {**(self._engine.image(image) or {}).get("Config", {}), **overrides}
        entrypoint = config.get("Entrypoint") or []
        whole = with_arguments([*entrypoint, *(config.get("Cmd") or [])], args)
        if whole is None or whole[: len(entrypoint)] != entrypoint:
            problem = f"the image starts a shell script, which would ignore {' '.join(args)}"
            raise Undetermined(problem, hint=SHELL_HINT)
        return whole[len(entrypoint) :]

    def _exposed_port(self, image: str) -> int:
        return usual_port(self._engine.image(image) or {})


def container_options(launch: Launch, port: int, root: Path) -> dict[str, Any]:
    # As on the process runtime, {tree} is the folder that the server starts in.
    values = {"port": port, "tree": ".", "overlay": root}
    env = {name: fill(value, values) for name, value in launch.env.items()}
    return {
        "command": launch.command and [fill(word, values) for word in launch.command],
        "environment": {"PYTHONUNBUFFERED": "1"} | env,
        "ports": [port],
        "host_config": _host_options(launch, values, root) | {"port_bindings": {port: (LOOPBACK,)}},
    }


def _host_options(launch: Launch, places: Mapping[str, object], root: Path) -> dict[str, Any]:
    return {
        "binds": [_bind(fill(volume, places), root) for volume in launch.volumes],
        "shm_size": launch.shm_size and launch.shm_size.lower(),
        "devices": launch.devices and [*map(_device, launch.devices)],
        "ipc_mode": launch.ipc,
        "device_requests": [_gpus(launch.gpus)] if launch.gpus else None,
        # Whatever the engine's default: the log must be readable, and whole.
        "log_config": LogConfig(type="json-file", config={"max-size": "16g"}),
    }


def _bind(volume: str, root: Path) -> str:
    source, _, rest = volume.partition(":")
    if not source.startswith((".", "~", "/")) and "/" not in source:
        return volume  # a named volume
    path = root / Path(source).expanduser()
    if not path.exists():  # the engine would make an empty folder, owned by root
        raise Undetermined(f"the volume {path} does not exist", hint="create it, or correct it")
    return f"{os.path.normpath(path)}:{rest}"


def _device(text: str) -> str:
    """The SDK would take the permissions in `/dev/kfd:rw` for a path."""
    source, _, rest = text.partition(":")
    return f"{source}:{source}:{rest}" if rest[:1].isalpha() else text


def _gpus(wanted: str) -> DeviceRequest:
    if wanted.startswith("device="):
        ids = wanted.removeprefix("device=").split(",")
        return DeviceRequest(device_ids=ids, capabilities=[["gpu"]])
    return DeviceRequest(count=-1 if wanted == "all" else int(wanted), capabilities=[["gpu"]])
