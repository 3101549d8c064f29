"""The runtime that needs no engine: an arm is a folder, and its server a process group."""

import os
import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import IO

from fork.errors import BadInput, Undetermined
from fork.gate.config.gate import GateConfig
from fork.gate.config.launch import Launch, all_launches, fill, launch_of
from fork.gate.http.endpoint import LOOPBACK, Endpoint
from fork.gate.plan.arms import Arm, BuildSpec
from fork.gate.run import processes
from fork.gate.run.cleanup import Child, GateRun
from fork.gate.runtimes.protocol import Built, Unbuilt, Unread
from fork.gate.runtimes.source_tree import Trees
from fork.ledger.receipts import BuiltImage
from fork.overlay.config.model import Gate
from fork.overlay.overlay import Overlay

# The first keeps a dying server's last words; the second keeps the overlay free of stray files.
_PYTHON = {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
_NEVER_NS = 86_400 * 10**9  # before any modification time, so `relatime` records the first read


class ProcessServer:
    is_proxied = False

    def __init__(self, child: Child, port: int) -> None:
        self._child = child
        self.endpoint = Endpoint(LOOPBACK, port)

    def exit_status(self) -> int | None:
        return self._child.process.poll()

    def port_taken_by_other(self) -> bool:
        if not (listening := processes.listeners(self.endpoint.port)):
            return False
        try:
            ours = {name for pid in self._child.family() for name in processes.open_files(pid)}
        except PermissionError:
            return False
        return bool((listening - ours) & processes.listeners(self.endpoint.port))

    def flush_log(self) -> None:
        """It writes to the file itself."""


class ProcessRuntime:
    def __init__(
        self,
        gate: GateConfig,
        run: GateRun,
        trees: Trees,
        prebuilt: Mapping[str, BuiltImage] | None,
    ) -> None:
        self._gate, self._run, self._trees = gate, run, trees
        self._fixed_port = threading.Lock()

    @staticmethod
    def problems(overlay: Overlay, gate: Gate) -> Iterator[BadInput]:
        for name, launch in all_launches(gate, overlay.config.upstream.tag):
            where = ("gate",) if name is None else ("gate", "profiles", name)
            if launch.command is None:
                hint = 'add one, such as `command: [python3, -m, server, --port, "{port}"]`'
                yield overlay.config_file.error(
                    "the process runtime needs `command`", *where, hint=hint
                )
            elif launch.port is None and not launch.takes_port:
                problem = "the server is never told which port to listen on"
                hint = "put {port} in `command` or `env`, or name the server's fixed `port`"
                yield overlay.config_file.error(problem, *where, "command", hint=hint)

    def build(self, arm: Arm, folder: Path, output: IO[bytes]) -> Built:
        tree = folder / "tree"
        self._trees.write(arm.spec, tree)
        forget(tree)
        launch = launch_of(self._gate.settings, None, arm.spec.tag)
        if launch.build:
            with self._child(launch.build, launch, tree, 0, output) as child:
                if status := child.process.wait():
                    raise Unbuilt(f"`build` ended with status {status}", hint="read its log")
        tree_id = self._trees.id_of(arm.spec)
        return Built(tree_id, tree_id, tree, verified=arm.spec.paths)

    @contextmanager
    def start(self, built: Built, launch: Launch, output: IO[bytes]) -> Iterator[ProcessServer]:
        assert built.tree is not None and launch.command is not None
        fixed = None if launch.takes_port else launch.port
        with self._fixed_port if fixed else nullcontext():
            port = _free_port(fixed)
            with self._child(launch.command, launch, built.tree, port, output) as child:
                yield ProcessServer(child, port)

    def unread(self, arm: Arm, built: Built) -> Unread:
        assert built.tree is not None
        return unread(arm.spec, built.tree)

    def close(self) -> None:
        """The run owns the processes and the folders."""

    def _child(
        self, command: list[str], launch: Launch, tree: Path, port: int, output: IO[bytes]
    ) -> AbstractContextManager[Child]:
        values = {"port": port, "tree": tree, "overlay": self._gate.overlay.root}
        env = _PYTHON | {name: fill(value, values) for name, value in launch.env.items()}
        return self._run.child([fill(word, values) for word in command], tree, env, output)


def _free_port(wanted: int | None) -> int:
    with socket.socket() as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            trial.bind((LOOPBACK, wanted or 0))
        except OSError as error:
            hint = "stop what uses it, or pass {port} to the server"
            raise Undetermined(f"port {wanted}: {error.strerror}", hint=hint) from None
        return int(trial.getsockname()[1])


def forget(tree: Path) -> None:
    for path in _files(tree):
        _age(path)


def unread(spec: BuildSpec, tree: Path) -> Unread:
    """Nothing, on a file system that keeps no access times."""
    if not _keeps_access_times(tree.parent):
        return Unread()
    touched = [path for path in spec.paths if (tree / path).is_file()]
    return Unread(
        [path for path in touched if not _was_read(tree / path)],
        [patch.name for patch in spec.watched if not _reached(tree, patch.paths)],
        whole_tree=not any(map(_was_read, _files(tree))),
    )


def _reached(tree: Path, paths: frozenset[str]) -> bool:
    """By top folder, not by file: upstream may have moved the code that a patch changed."""
    tops = [tree / path.partition("/")[0] for path in paths]
    folders = {top if top.is_dir() else tree for top in tops}
    return any(_was_read(path) for folder in folders for path in _files(folder))


def _keeps_access_times(folder: Path) -> bool:
    canary = folder / "canary"
    canary.write_bytes(b".")
    _age(canary)
    canary.read_bytes()
    return _was_read(canary)


def _files(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder):
        yield from (path for name in names if not (path := Path(parent, name)).is_symlink())


def _age(path: Path) -> None:
    os.utime(path, ns=(_NEVER_NS, path.stat().st_mtime_ns))


def _was_read(path: Path) -> bool:
    return path.stat().st_atime_ns != _NEVER_NS
