"""What would ship: the pin with the series on it, built and asked with no help from forkgate."""

import http.client
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from .bugs import PRODUCTION_DRAFT, Bug
from .overlay import Overlay
from .source import FORBIDDEN, PYTHON, Source, write_files

# Enough to meet a bug that strikes every other request.
ROUNDS = 2
REPLY_SECONDS = 60


class DoesNotShip(Exception):
    """The series does not apply, or the server does not start."""


@dataclass(frozen=True)
class Production:
    port: int

    def has(self, bug: Bug) -> bool:
        replies = [self._get(f"/{bug.name}/{bug.trigger}") for _ in range(ROUNDS)]
        return any(reply != (200, bug.answer) for reply in replies)

    def has_own_line(self, bug: Bug) -> bool:
        return self._get(f"/{bug.name}/{FORBIDDEN}") == (403, "no")

    def _get(self, path: str) -> tuple[int, str]:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, REPLY_SECONDS)) as client:
            client.request("GET", path)
            reply = client.getresponse()
            return reply.status, reply.read().decode()


@contextmanager
def deployed(pin: Source, overlay: Overlay, env: dict[str, str]) -> Iterator[Production]:
    with tempfile.TemporaryDirectory(dir=overlay.folder.parent) as name:
        tree = Path(name)
        write_files(tree, pin.files())
        for patch in overlay.listed():
            command = ["git", "apply", str(overlay.file_of(patch))]
            applied = subprocess.run(command, cwd=tree, env=env, capture_output=True, text=True)
            if applied.returncode:
                raise DoesNotShip(f"{patch.name}: {applied.stderr.strip()}")
        # A new counter makes this the first boot, on which a bug of some boots strikes.
        launch = {"DRAFT": PRODUCTION_DRAFT, "BOOT_COUNTER": str(tree / "boots")}
        with subprocess.Popen(
            [*PYTHON, "server.py", "0", pin.flag],
            cwd=tree,
            env=launch,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as server:
            assert server.stdout
            try:
                if not (port := server.stdout.readline().strip()).isdigit():
                    raise DoesNotShip(f"the server does not start: {port}{server.stdout.read()}")
                yield Production(int(port))
            finally:
                server.kill()
