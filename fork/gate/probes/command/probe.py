"""The `command` probe: the user's own tool, which passes by exiting 0 after real traffic."""

import asyncio
import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from threading import Event
from typing import IO, NamedTuple

from fork.errors import BadInput
from fork.gate.config.launch import fill
from fork.gate.config.named_files import WITHIN_A_WORD, NamedFiles
from fork.gate.http.endpoint import LOOPBACK
from fork.gate.probes.command.proxy import CountingProxy, Counts
from fork.gate.probes.protocol import Fault, ProbeStep, StepResult, Target
from fork.gate.run.logs import log_command
from fork.limits import MIB, REPLY_BYTES
from fork.overlay.config.probes import Probe

# Leads the command's process group, and ends it when our pipe closes: even if we are killed.
_GUARD = ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -9 0"]
_POLL_SECONDS = 0.01
_ALIVE_SECONDS = 1.0  # asking whether the server lives may be a call to the engine
_SHELL_FAILURES = 126  # from here up, a shell reports a program that could not run or was killed
_REDIRECTED_OUTPUT = re.compile(r">\s*\S+")


class CommandSender:
    """A round is one run of the command."""

    def __init__(self, probe: Probe, files: NamedFiles) -> None:
        assert probe.command is not None
        self._probe, self._words, self._overlay = probe, probe.command, files.root
        self.paths: list[str] = []
        for word in self._words:
            files.note_folder(word.replace("{overlay}", str(files.root)))
            for name in (word, *WITHIN_A_WORD.findall(_REDIRECTED_OUTPUT.sub("", word))):
                files.note(name.replace("{overlay}", str(files.root)))
        files.forget_ignored()

    def steps(self, target: Target) -> list[ProbeStep]:
        if target.tree is None and any("{tree}" in word for word in self._words):
            raise BadInput(
                f"probe {self._probe.name} uses {{tree}}, which only the process runtime has",
                hint="keep the files that it needs in the overlay, and use {overlay}",
            )
        return [_Invocation(self._probe, self._overlay, target).step]


class CommandResult(NamedTuple):
    """How a run ended, what traffic it caused, and what it printed."""

    code: int | None  # None if it did not end by itself
    unfinished: str | None  # then why
    counts: Counts
    output: str


class _Invocation(NamedTuple):
    """The probe's command, aimed at one arm through a proxy."""

    probe: Probe
    overlay: Path
    target: Target

    def step(self, cancelled: Event) -> StepResult:
        run = asyncio.run(self._run(cancelled))
        fault = _fault(run, guards=bool(self.probe.guarded))
        if fault and fault.completed:
            fault = fault._replace(completed=self.target.is_alive())
        counts, faults = run.counts, [fault] if fault else []
        only_5xx = not fault and counts.server_errors > 0 and not counts.other_replies
        return StepResult(counts.requests, counts.answered, faults, counts.to_ready_path, only_5xx)

    def _words(self, port: int) -> list[str]:
        url = f"http://{LOOPBACK}:{port}"
        values = {"url": url, "port": port, "tree": self.target.tree, "overlay": self.overlay}
        return [fill(word, values) for word in self.probe.command or ()]

    async def _run(self, cancelled: Event) -> CommandResult:
        proxy = CountingProxy(self.target.endpoint, self.target.ready_path)
        async with proxy.listening() as port:
            with tempfile.TemporaryFile() as output, contextlib.ExitStack() as cleanup:
                try:
                    process = cleanup.enter_context(
                        _started(self._words(port), self.overlay, self.target.env, output)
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
            if now - started > self.probe.timeout or cancelled.is_set():
                return f"timed out after {self.probe.timeout:g} s"
            if _is_too_long(output):
                return f"wrote more than the limit of {REPLY_BYTES // MIB} MiB"
            if now - looked > _ALIVE_SECONDS:
                looked = now
                if not await asyncio.to_thread(self.target.is_alive):
                    return "was stopped, because the server died"
            await asyncio.sleep(_POLL_SECONDS)
        return None


def _fault(run: CommandResult, *, guards: bool) -> Fault | None:
    """Why the run fails, if it does. Exit 0 alone is not enough."""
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
        error = counts.stream_error
        parts = ("the command exited with 0, but", *error)
        return Fault(parts, not counts.broken, run.output) if error else None
    else:
        all_answered = counts.answered == counts.requests and not counts.broken
        completed = all_answered and 0 < (run.code or 0) < _SHELL_FAILURES
    parts = (f"the command {ending}{':' if said else ''}", said, *counts.stream_error)
    return Fault(parts, completed, run.output, ending.startswith("timed out"), reached)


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
