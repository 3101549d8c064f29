"""An installed `fork` command, reached only through its command line."""

import json
import os
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

PROGRAMS = Path(__file__).parent / "programs"
# A command takes under a second. One that takes this long has hung, however busy the machine is.
TIMEOUT_SECONDS = 240


def sealed_environment(folder: Path) -> dict[str, str]:
    """Nothing of the caller's git configuration, cache or CI, and no repository above `folder`."""
    identity = {
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in (("NAME", "Simulation"), ("EMAIL", "simulation@example.invalid"))
    }
    return identity | {
        "PATH": os.environ["PATH"],
        "HOME": str(folder / "home"),
        "LANG": "C.UTF-8",
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CEILING_DIRECTORIES": str(folder),
        "GIT_EDITOR": "true",
        "FORK_CACHE_DIR": str(folder / "cache"),
        "FORK_DEBUG": "1",
    }


@dataclass(frozen=True)
class Result:
    """How one command ended."""

    arguments: tuple[str, ...]
    code: int
    stdout: str
    stderr: str

    @cached_property
    def json(self) -> dict[str, Any]:
        """What it printed for `--json`; empty if that was no JSON object."""
        try:
            printed = json.loads(self.stdout)
        except ValueError:
            return {}
        return printed if isinstance(printed, dict) else {}


class Installation:
    """Runs one command at a time: through a fork server, unless `cold` or not a Python script."""

    def __init__(self, script: Path, *, cold: bool = False) -> None:
        self._script = script.absolute()
        self._scratch = tempfile.TemporaryDirectory(prefix="simulation-output-")
        self._output = Path(self._scratch.name)
        self._server = None
        with script.open(errors="replace") as text:
            interpreter = Path(text.readline().removeprefix("#!").strip())
        if not cold and interpreter.name.startswith("python"):
            self._server = subprocess.Popen(
                [interpreter, PROGRAMS / "fork_server.py", self._script],
                env=sealed_environment(self._output),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._server:
            self._server.communicate()
        self._scratch.cleanup()

    def knows(self, key: str) -> bool:
        """Whether its fork.yaml has this key. Stories do without those that a release lacks."""
        return f'"{key}":' in self._schema

    def run(self, arguments: tuple[str, ...], cwd: Path, env: dict[str, str]) -> Result:
        if not self._server:
            return self._run_cold(arguments, cwd, env)
        assert self._server.stdin and self._server.stdout
        request: dict[str, Any] = {"arguments": arguments, "cwd": str(cwd), "env": env}
        request |= {"output": str(self._output), "timeout": TIMEOUT_SECONDS}
        print(json.dumps(request), file=self._server.stdin, flush=True)
        code = int(self._server.stdout.readline())
        streams = (self._output / name for name in ("stdout", "stderr"))
        return Result(arguments, code, *(path.read_text(errors="replace") for path in streams))

    @cached_property
    def _schema(self) -> str:
        return self.run(("schema",), self._output, sealed_environment(self._output)).stdout

    def _run_cold(self, arguments: tuple[str, ...], cwd: Path, env: dict[str, str]) -> Result:
        try:
            done = subprocess.run(
                [self._script, *arguments],
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return Result(arguments, -signal.SIGALRM, "", "")
        return Result(arguments, done.returncode, done.stdout, done.stderr)
