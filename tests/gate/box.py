"""A container of an arm's image, with forkgate beside it and no engine, git or network."""

import functools
import subprocess
from contextlib import contextmanager
from pathlib import Path

import msgspec
import rpds

import fork
from tests.gate.engine import docker
from tests.support.cli import Ran
from tools.base_image import shared_libraries

_LACKING = ("libpthread", "libdl", "librt", "libgcc_s")
GATE = ["python3", "-m", "fork", "gate", "--inside", "--out", "/results"]


class Box:
    def __init__(self, container):
        self.container = container

    @classmethod
    @contextmanager
    def started(cls, image, overlay, results, *options, mode="ro"):
        results.mkdir(exist_ok=True)
        results.chmod(0o777)
        mounts = [f"--volume={source}:{place}:ro" for source, place in _forkgate().items()]
        mounts += [f"--volume={overlay}:/overlay:{mode}", f"--volume={results}:/results"]
        usual = ["--network=none", "--user=0", "--workdir=/overlay", "--entrypoint=sleep"]
        # No server would start if this reached it.
        usual += ["--env=PYTHONPATH=/opt/own:/site", "--env=FORK_DEBUG=1"]
        container = docker("run", "--detach", *usual, *mounts, *options, image, "600")
        try:
            yield cls(container)
        finally:
            docker("rm", "--force", container)

    def gate(self, *options, expect=0):
        """`options` are those of `docker exec`."""
        command = ["docker", "exec", *options, self.container, *GATE, "--json"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == expect, done.stdout + done.stderr
        return Ran(done.returncode, done.stdout, done.stderr)

    def sh(self, script):
        return docker("exec", self.container, "sh", "-ec", script)


@functools.cache
def _forkgate():
    """With the system's libraries that its wheels need, and that the small base image lacks."""
    wheels = (so for each in (msgspec, rpds) for so in Path(each.__file__).parent.glob("*.so"))
    libraries = {path: f"/{name}" for name, path in shared_libraries(wheels).items()}
    folders = {
        Path(fork.__file__).parent: "/opt/own/fork",
        Path(msgspec.__file__).parents[1]: "/site",
    }
    return folders | {k: v for k, v in libraries.items() if k.name.startswith(_LACKING)}


def images_of(built):
    """By arm, from `fork build --json`."""
    return {arm["name"]: arm["reference"] or arm["artifact"] for arm in built.json["arms"]}
