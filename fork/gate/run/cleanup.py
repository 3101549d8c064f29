"""One run of the gate, and all that it starts.

Every process, container and folder carries the run's id, which names the process that owns it. So
a later run can clear up after one that was killed, and leaves a live one alone.
"""

import itertools
import os
import shutil
import signal
import subprocess
import threading
import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, NamedTuple

from fork.context import Context
from fork.errors import Undetermined
from fork.gate.compare.store import ReplyStore
from fork.gate.config.secrets import Redactor
from fork.gate.run import processes
from fork.gate.run.logs import ArmLog, log_command, log_path, logging_without
from fork.gate.run.processes import MARKER
from fork.gate.runtimes.compose.files import compose_file
from fork.ledger.ledger import digest_of
from fork.overlay.config.model import Gate
from fork.overlay.transaction import work_folder

_GRACE_SECONDS = 2
_WIND_UP_SECONDS = 10
_LAST_STEP = "/last"  # ends the marker of a process that stopping the run must spare
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class ShuttingDown(Exception):
    """The run is being wound up, so nothing more may start."""


class SystemUser(NamedTuple):
    """Another user to run a process as."""

    uid: int
    gid: int
    groups: list[int]


class Child:
    def __init__(self, process: "subprocess.Popen[bytes]", marker: str) -> None:
        self.process = process
        self._marker = marker

    def family(self) -> set[int]:
        strays = (pid for pid, marker in processes.marked() if marker == self._marker)
        return {*processes.in_session(self.process.pid), *strays}

    def stop(self) -> None:
        with suppress(OSError, subprocess.TimeoutExpired):
            os.killpg(self.process.pid, signal.SIGTERM)
            self.process.wait(_GRACE_SECONDS)
        with suppress(OSError):
            os.killpg(self.process.pid, signal.SIGKILL)
        for pid in self.family():
            _kill(pid)
        self.process.wait()


class GateRun:
    def __init__(self, context: Context) -> None:
        pid = os.getpid()
        self.root, self.progress = context.root, context.progress
        config = context.overlay.config
        named = [config, config.image and config.image.secret_sources]
        stack = compose_file(context.overlay)
        self.redact = Redactor(named, stack.secrets() if stack else None)
        self.id = f"{_machine()}-{pid}-{processes.started_at(pid)}-{uuid.uuid4().hex[:8]}"
        self.folder = work_folder(self.root) / "arms" / self.id
        self.replies = ReplyStore(self.root)  # it outlives the run
        self.settings = context.overlay.config.gate or Gate()
        self.is_stopping = False
        self.turn = threading.Lock()  # held by a launch that shares state outside its arm
        self.left_dirty: str | None = None  # why that state can no longer be trusted
        self.last_steps: list[Callable[[], None]] = []  # done however the run ends
        self._lock = threading.Lock()
        self._children: set[Child] = set()
        self._numbers = itertools.count()

    def open(self) -> None:
        _kill_marked(is_dead)
        self.folder.mkdir(parents=True)
        for folder in self.folder.parent.iterdir():
            if is_dead(folder.name):
                shutil.rmtree(folder, ignore_errors=True)

    def open_log(self, arm_name: str) -> ArmLog:
        folder = self.folder / arm_name
        places = {"{overlay}": self.root, "{arm}": folder, "{tree}": folder / "tree"}
        return ArmLog(self.root / log_path(arm_name), self.redact, places)

    def stop(self) -> None:
        with self._lock:
            self.is_stopping = True
            children = list(self._children)
        for child in children:
            child.stop()
        _kill_marked(lambda run_id: run_id == self.id, spare_last_steps=True)

    def close(self) -> None:
        for step in self.last_steps:
            step()
        _kill_marked(lambda run_id: run_id == self.id)
        shutil.rmtree(self.folder, ignore_errors=True)

    @contextmanager
    def starting(self) -> Iterator[None]:
        """Whatever is started in here is there for `stop` to find."""
        with self._lock:
            if self.is_stopping:
                raise ShuttingDown
            yield

    @contextmanager
    def child(
        self,
        command: Sequence[str],
        folder: Path,
        env: Mapping[str, str],
        output: IO[bytes],
        withheld: Collection[str] = (),
        *,
        is_last_step: bool = False,
        account: SystemUser | None = None,
    ) -> Iterator[Child]:
        inherited = {name: value for name, value in os.environ.items() if name not in withheld}
        log_command(f"in {folder}", command)
        with nullcontext() if is_last_step else self.starting():
            marker = f"{self.id}/{next(self._numbers)}{_LAST_STEP * is_last_step}"
            try:
                process = subprocess.Popen(
                    command,
                    cwd=folder,
                    env={**inherited, "PWD": str(folder), **env, MARKER: marker},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                    user=account and account.uid,
                    group=account and account.gid,
                    extra_groups=account and account.groups,
                )
            except (OSError, ValueError) as error:
                cause = getattr(error, "strerror", error)
                hint = "install it, or correct the command in fork.yaml"
                raise Undetermined(f"cannot run {command[0]}: {cause}", hint=hint) from None
            child = Child(process, marker)
            if not is_last_step:
                self._children.add(child)
        try:
            yield child
        finally:
            child.stop()
            with self._lock:
                self._children.discard(child)


def is_dead(run_id: str) -> bool:
    """False for a run on another machine, of which nothing can be known."""
    match run_id.split("-"):
        case [machine, pid, started, _] if machine == _machine() and pid.isdecimal():
            return processes.started_at(int(pid)) not in (started, "0")
    return False


def _machine() -> str:
    return digest_of(processes.namespace().encode())[:12]


def _kill_marked(is_doomed: Callable[[str], bool], *, spare_last_steps: bool = False) -> None:
    for pid, marker in list(processes.marked()):
        is_spared = spare_last_steps and marker.endswith(_LAST_STEP)
        if is_doomed(marker.partition("/")[0]) and not is_spared:
            # Its session too, since a worker that sets its title overwrites its marker.
            for member in (pid, *processes.in_session(pid)):
                _kill(member)


def _kill(pid: int) -> None:
    with suppress(OSError):
        os.kill(pid, signal.SIGKILL)


class WorkerPool:
    """Work runs in threads, so a signal never lands between starting a thing and noting it."""

    def __init__(self, run: GateRun) -> None:
        self.run = run
        self.on_stop: list[Callable[[], None]] = []
        self._threads: list[threading.Thread] = []

    def do(self, tasks: Sequence[Callable[[], None]], jobs: int) -> None:
        """Tasks start in order, so one may wait for an earlier one."""
        waiting = iter(list(tasks))
        endings: SimpleQueue[BaseException | None] = SimpleQueue()

        def work() -> None:
            try:
                for task in waiting:
                    if not self.run.is_stopping:
                        task()
            except BaseException as error:
                endings.put(error)
            else:
                endings.put(None)

        workers = [threading.Thread(target=work, daemon=True) for _ in tasks[:jobs]]
        for worker in workers:
            worker.start()
            self._threads.append(worker)
        for _ in workers:
            if error := endings.get():
                raise error

    def stop(self) -> None:
        try:
            self.run.stop()
            for action in self.on_stop:
                action()
        finally:
            deadline = time.monotonic() + _WIND_UP_SECONDS
            for thread in self._threads:
                thread.join(max(deadline - time.monotonic(), 0))
            self.run.close()


@contextmanager
def worker_pool(context: Context) -> Iterator[WorkerPool]:
    pool = WorkerPool(GateRun(context))
    try:
        pool.run.open()
        with logging_without(pool.run.redact):
            yield pool
    finally:
        with _undisturbed():
            pool.stop()


@contextmanager
def _undisturbed() -> Iterator[None]:
    """A second Ctrl-C must not cut the clearing up short. It takes effect afterwards."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    handlers = {n: signal.signal(n, lambda number, _: caught.append(number)) for n in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if caught:
        signal.raise_signal(caught[0])
