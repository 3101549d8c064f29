"""The `command` probe: the user's own tool, which passes by exiting 0 after real traffic."""

import asyncio
import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from threading import Event
from typing import IO, NamedTuple

from fork.errors import BadInput
from fork.gate.config.launch import fill
from fork.gate.config.named_files import NamedFiles
from fork.gate.http.endpoint import LOOPBACK
from fork.gate.probes.command.proxy import CountingProxy, Counts
from fork.gate.probes.protocol import Fault, ProbeStep, StepResult, Target
from fork.gate.run.logs import log_command
from fork.limits import MIB, REPLY_BYTES
from fork.overlay.config.probes import Probe

# Leads the command's process group, and ends it when our pipe closes: even if we are killed.
_GUARD = ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -9 0"]
_POLL_SECONDS = 0.01
_ALIVE_SECONDS = 1.0
# A file may be named inside a word: `--data=@body.json`, `test.py::case`, `sh -c "./a.sh {url}"`.
_WITHIN_A_WORD = re.compile(r"""[^\s=@:;|&<()'"]+""")
_REDIRECTED_OUTPUT = re.compile(r">\s*\S+")


class CommandResult(NamedTuple):
    code: int | None  # None if it did not end by itself
    unfinished: str | None  # then why
    counts: Counts
    output: str


class Invocation(NamedTuple):
    words: Callable[[int], list[str]]  # given the proxy's port
    folder: Path
    target: Target
    timeout: float

    def run(self, cancelled: Event) -> CommandResult:
        return asyncio.run(self._run(cancelled))

    async def _run(self, cancelled: Event) -> CommandResult:
        proxy = CountingProxy(self.target.endpoint, self.target.ready_path)
        async with proxy.listening() as port:
            with tempfile.TemporaryFile() as output, contextlib.ExitStack() as cleanup:
                try:
                    process = cleanup.enter_context(
                        _started(self.words(port), self.folder, self.target.env, output)
                    )
                except (OSError, ValueError) as error:
                    return CommandResult(None, f"could not start: {error}", proxy.counts, "")
                unfinished = await self._wait(process, output, cancelled)
                code = process.returncode
                cleanup.close()
                output.seek(0)
                said = b"" if _is_too_long(output) else output.read()
        return CommandResult(code, unfinished, proxy.counts, said.decode(errors="replace"))

    async def _wait(
        self, process: subprocess.Popen[bytes], output: IO[bytes], cancelled: Event
    ) -> str | None:
        started = looked = time.monotonic()
        while process.poll() is None:
            now = time.monotonic()
            if now - started > self.timeout or cancelled.is_set():
                return f"timed out after {self.timeout:g} s"
            if _is_too_long(output):
                return f"wrote more than the limit of {REPLY_BYTES // MIB} MiB"
            if now - looked > _ALIVE_SECONDS:
                looked = now
                if not await asyncio.to_thread(self.target.is_alive):
                    return "was stopped, because the server died"
            await asyncio.sleep(_POLL_SECONDS)
        return None


def _is_too_long(output: IO[bytes]) -> bool:
    return os.fstat(output.fileno()).st_size > REPLY_BYTES


@contextlib.contextmanager
def _started(
    words: list[str], folder: Path, marks: Mapping[str, str], output: IO[bytes]
) -> Iterator[subprocess.Popen[bytes]]:
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    log_command("probe", words)
    with subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0) as guard:
        process = subprocess.Popen(
            words,
            cwd=folder,
            env={**env, **marks},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            process_group=guard.pid,
        )
        try:
            yield process
        finally:
            # Some tools, such as `timeout`, move to a group of their own.
            for group in (guard.pid, process.pid):
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(group, signal.SIGKILL)
            process.wait()


class CommandSender:
    def __init__(self, probe: Probe, files: NamedFiles) -> None:
        assert probe.command is not None
        self._probe, self._words, self._overlay = probe, probe.command, files.root
        self.paths: list[str] = []
        for word in self._words:
            files.note_folder(word.replace("{overlay}", str(files.root)))
            for name in (word, *_WITHIN_A_WORD.findall(_REDIRECTED_OUTPUT.sub("", word))):
                files.note(name.replace("{overlay}", str(files.root)))
        files.forget_ignored()

    def steps(self, target: Target) -> list[ProbeStep]:

        if target.tree is None and any("{tree}" in word for word in self._words):
            raise BadInput(
                f"probe {self._probe.name} uses {{tree}}, which only the process runtime has",
                hint="keep the files that it needs in the overlay, and use {overlay}",
            )
        invocation = Invocation(
            partial(self._fill, target), self._overlay, target, self._probe.timeout
        )
        return [partial(self._step, invocation)]

    def _fill(self, target: Target, port: int) -> list[str]:
        url = f"http://{LOOPBACK}:{port}"
        values = {"url": url, "port": port, "tree": target.tree, "overlay": self._overlay}
        return [fill(word, values) for word in self._words]

    def _step(self, invocation: Invocation, cancelled: Event) -> StepResult:
        run = invocation.run(cancelled)
        fault = _fault(run, guards=bool(self._probe.guarded))
        if fault and fault.completed:
            fault = fault._replace(completed=invocation.target.is_alive())
        counts, faults = run.counts, [fault] if fault else []
        only_5xx = not fault and counts.heard.server_errors > 0 and not counts.heard.other_replies
        return StepResult(counts.requests, counts.answered, faults, counts.to_ready_path, only_5xx)


def _fault(run: CommandResult, *, guards: bool) -> Fault | None:
    counts, said = run.counts, run.output.strip()
    ending = run.unfinished or f"exited with {run.code}"
    reached = bool(counts.requests or counts.broken)
    completed = False
    if not reached:
        ending += "" if "could not start" in ending else " without sending anything to {url}"
    elif run.code == 0 and not counts.answered:
        ending += ", but the server answered nothing"
    elif guards and 0 < counts.requests == counts.to_ready_path:
        ending += ", but asked only for ready.path, which guards nothing"
        reached = False
    elif run.code == 0:
        error = counts.heard.stream_error
        parts = ("the command exited with 0, but", *error)
        return Fault(parts, not counts.broken, run.output) if error else None
    else:
        all_answered = counts.answered == counts.requests and not counts.broken
        # From 126 up, a shell reports a program that could not run or was killed.
        completed = all_answered and 0 < (run.code or 0) < 126
    parts = (f"the command {ending}{':' if said else ''}", said, *counts.heard.stream_error)
    return Fault(parts, completed, run.output, ending.startswith("timed out"), reached)
