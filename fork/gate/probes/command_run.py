"""One run of a user's command against the counting proxy, leaving no process behind."""

import asyncio
import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from threading import Event
from typing import IO, NamedTuple

from fork.gate.probes.protocol import Target
from fork.gate.probes.proxy import CountingProxy, Counts
from fork.limits import MIB, REPLY_BYTES

# Leads the command's process group, and ends it when our pipe closes: even if we are killed.
_GUARD = ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -9 0"]
_POLL_SECONDS = 0.01
_ALIVE_SECONDS = 1.0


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
        proxy = CountingProxy(self.target.port, self.target.ready_path)
        async with proxy.listening() as port:
            with tempfile.TemporaryFile() as output, contextlib.ExitStack() as cleanup:
                try:
                    process = cleanup.enter_context(_started(self.words(port), self.folder, output))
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
    words: list[str], folder: Path, output: IO[bytes]
) -> Iterator[subprocess.Popen[bytes]]:
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    with subprocess.Popen(_GUARD, stdin=subprocess.PIPE, process_group=0) as guard:
        process = subprocess.Popen(
            words,
            cwd=folder,
            env=env,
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
