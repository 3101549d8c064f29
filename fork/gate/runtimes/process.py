"""The runtime that needs no engine: an arm is a folder, and its server a process group."""

import shutil
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO

from fork.errors import BadInput, Undetermined
from fork.gate.config.gate import GateConfig
from fork.gate.config.launch import Launch, all_launches, fill, launch_of
from fork.gate.config.workarounds import variables_to_withhold
from fork.gate.http.endpoint import LOOPBACK, Endpoint
from fork.gate.plan.arms import Arm, BuildSpec
from fork.gate.plan.leaving_out import settings_for
from fork.gate.run import processes
from fork.gate.run.cleanup import Child, GateRun
from fork.gate.runtimes import incremental, reads
from fork.gate.runtimes.own_files import copy_overlay
from fork.gate.runtimes.protocol import Built, Job, JobResult, Unbuilt, Unread
from fork.gate.runtimes.source_tree import Trees, put_file
from fork.git.files import File
from fork.ledger.receipts import CANDIDATE, BuiltImage
from fork.limits import REPLY_BYTES
from fork.overlay.config.model import Gate
from fork.overlay.overlay import Overlay
from fork.overlay.textfile import read_limited
from fork.patching.apply.on_disk import read_files

# The first keeps a dying server's last words; the second keeps the overlay free of stray files.
PYTHON_SETTINGS = {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}


class ProcessServer:
    is_proxied = False

    def __init__(self, child: Child, port: int) -> None:
        self._child = child
        self._listener: tuple[int, str] | None = None  # its process and socket, once known
        self.endpoint, self.own_port = Endpoint(LOOPBACK, port), port

    def exit_status(self) -> int | None:
        return self._child.process.poll()

    def port_taken_by_other(self) -> bool:
        with suppress(PermissionError):
            # Reading the kernel's table of sockets is slow, and this is asked after each probe.
            if self._listener and self._listener[1] in processes.open_files(self._listener[0]):
                return False
            if not (listening := processes.listeners(self.endpoint.port)):
                return False
            family = self._child.family()
            ours = {name: pid for pid in family for name in processes.open_files(pid)}
            if others := listening - ours.keys():
                return bool(others & processes.listeners(self.endpoint.port))
            self._listener = next((ours[name], name) for name in listening)
        return False

    def listening(self) -> list[Endpoint]:
        with suppress(PermissionError):
            ours = {name for pid in self._child.family() for name in processes.open_files(pid)}
            return [endpoint for name, endpoint in processes.listening().items() if name in ours]
        return []

    def flush_log(self) -> None:
        """Nothing to do: the process writes to the log file itself."""


class ProcessRuntime:
    def __init__(
        self,
        gate: GateConfig,
        run: GateRun,
        trees: Trees,
        prebuilt: Mapping[str, BuiltImage] | None,
    ) -> None:
        self._gate, self._run, self._trees = gate, run, trees
        # The action's token is for our own git, and not for upstream's code.
        self._withheld = {"FORK_GIT_TOKEN", *variables_to_withhold(gate.overlay, gate.ledger)}
        self._fixed_port, self._building_candidate = threading.Lock(), threading.Lock()
        self._outputs: dict[Path, list[Path]] = {}  # what `build` made, by tree
        self._candidate: Built | None = None  # with `incremental`, once it is built
        # A runner that compiles, such as cargo, reads a source only on its first run in a tree.
        self._read_by_jobs: set[Path] = set()

    @staticmethod
    def problems(overlay: Overlay, gate: Gate) -> Iterator[BadInput]:
        for name, launch in all_launches(gate, overlay.config.upstream.tag) if gate.server else ():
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
        specs = (arm.spec, arm.start_from or arm.spec)
        own, usual = (launch_of(self._gate.settings, None, spec.tag).build for spec in specs)
        if arm.start_from is None or own != usual or specs[0].workarounds != specs[1].workarounds:
            return self._build(arm.spec, folder / "tree", output)
        if arm.role == CANDIDATE:
            return self._built_candidate(arm.spec, output)
        # Some builds cannot be moved, and some changes confuse them. A clean one settles it.
        with suppress(Unbuilt, Undetermined):
            self._built_candidate(arm.start_from, output)
            if self._copy.exists():
                tree = folder / "tree"
                incremental.start_from(self._copy, arm.start_from, arm.spec, tree, self._trees)
                return self._run_build(arm.spec, tree, output)
            output.write(b"not incremental: the candidate's build names its own folder\n")
            output.flush()
        return self._build(arm.spec, folder / "tree", output)

    @property
    def _copy(self) -> Path:
        """Where a copy of the candidate's tree is kept as it was built, before any probe."""
        return self._run.folder / ".built"

    def _built_candidate(self, spec: BuildSpec, output: IO[bytes]) -> Built:
        with self._building_candidate:
            if self._candidate is None:
                built = self._build(spec, tree := self._run.folder / CANDIDATE / "tree", output)
                if not incremental.names_itself(tree):
                    shutil.copytree(tree, self._copy, symlinks=True)
                self._forget_build_reads(tree)
                self._candidate = built
            return self._candidate

    def _build(self, spec: BuildSpec, tree: Path, output: IO[bytes]) -> Built:
        shutil.rmtree(tree, ignore_errors=True)
        self._trees.write(spec, tree)
        return self._run_build(spec, tree, output)

    def _run_build(self, spec: BuildSpec, tree: Path, output: IO[bytes]) -> Built:
        reads.forget(tree)
        launch, tree_id = (
            launch_of(settings_for(self._gate, spec), None, spec.tag),
            self._trees.id_of(spec),
        )
        copy = copy_overlay(self._gate, spec, tree.parent)
        built = Built(tree_id, tree_id, tree, verified=spec.paths, overlay=copy)
        if launch.build:
            with self._child(launch.build, launch, built, 0, output) as child:
                if status := child.process.wait():
                    raise Unbuilt(f"`build` ended with status {status}", hint="read its log")
            self._outputs[tree] = reads.beyond(tree, self._trees.entries(spec))
            self._forget_build_reads(tree)
        return built

    def _forget_build_reads(self, tree: Path) -> None:
        """Without a server, only what a probe reads shows that it ran this arm's code."""
        if not self._gate.settings.server:
            reads.forget(tree)

    @contextmanager
    def start(self, built: Built, launch: Launch, output: IO[bytes]) -> Iterator[ProcessServer]:
        assert built.tree is not None and launch.command is not None
        fixed = None if launch.takes_port else launch.port
        with self._fixed_port if fixed else nullcontext():
            port = free_port(fixed)
            with self._child(launch.command, launch, built, port, output) as child:
                yield ProcessServer(child, port)

    def run(self, arm: Arm, built: Built, job: Job, output: IO[bytes]) -> JobResult:
        tree = built.tree
        assert tree is not None
        built_files = self._outputs.get(tree, ())
        sources = reads.forget_like(tree, job.sources, built_files, self._read_by_jobs)
        noting = reads.noting(tree, self._read_by_jobs) if sources else nullcontext()
        with tempfile.TemporaryDirectory(dir=tree.parent) as folder, _laid(tree, job.files):
            report = Path(folder, "junit.xml")
            places = {
                "port": 0,
                "tree": tree,
                "overlay": built.overlay or self._run.root,
                "junit": report,
            }
            status = None
            with (
                noting,
                self._run.child(
                    job.words(places),
                    tree,
                    PYTHON_SETTINGS | job.env(places),
                    output,
                    self._withheld,
                ) as child,
                suppress(subprocess.TimeoutExpired),
            ):
                status = child.process.wait(job.timeout)
            written = read_limited(report, REPLY_BYTES, "the tests' report")
        return JobResult(status, written, reads.none_read(tree, sources))

    def unread(self, arm: Arm, built: Built) -> Unread:
        assert built.tree is not None
        unread = reads.unread(arm.spec, built.tree)
        return unread if arm.has_server else Unread(whole_tree=unread.whole_tree)

    def close(self) -> None:
        """The run owns the processes and the folders."""

    def _child(
        self, command: list[str], launch: Launch, built: Built, port: int, output: IO[bytes]
    ) -> AbstractContextManager[Child]:
        tree = built.tree
        assert tree is not None
        values = {"port": port, "tree": tree, "overlay": built.overlay or self._gate.overlay.root}
        env = PYTHON_SETTINGS | {name: fill(value, values) for name, value in launch.env.items()}
        return self._run.child(
            [fill(word, values) for word in command], tree, env, output, self._withheld
        )


@contextmanager
def _laid(tree: Path, files: Mapping[str, File]) -> Iterator[None]:
    before = read_files(tree, files)
    try:
        for path, file in files.items():
            put_file(tree, path, file)
        yield
    finally:
        for path in files:
            put_file(tree, path, before.get(path))


def free_port(wanted: int | None) -> int:
    with socket.socket() as trial:
        trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            trial.bind((LOOPBACK, wanted or 0))
        except OSError as error:
            hint = "stop what uses it, or pass {port} to the server"
            raise Undetermined(f"port {wanted}: {error.strerror}", hint=hint) from None
        return int(trial.getsockname()[1])
