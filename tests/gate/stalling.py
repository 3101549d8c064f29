"""A gate in a process of its own, caught while its server holds a request."""

import subprocess
import time
from contextlib import contextmanager

from tests.gate.shop import probe
from tests.support.cli import FORK

WAITS = probe("waits", "/wait", "ok", repeat=1)


@contextmanager
def stalled_gate(fork, command=("gate",)):
    (fork.weather / "stall").touch()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*FORK, *command], cwd=fork.root, **pipes) as gate:
        try:
            deadline = time.monotonic() + 120
            while not (fork.weather / "stalled").exists():
                assert gate.poll() is None, gate.stderr.read().decode()
                assert time.monotonic() < deadline
                time.sleep(0.02)
            for name in ("stall", "stalled"):
                (fork.weather / name).unlink()
            yield gate
        finally:
            gate.terminate()
