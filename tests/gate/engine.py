"""The real engine and a real registry on loopback, for the shop's images."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from fork.gate.images.engine import TEMPORARY_REPOSITORY
from tests.gate.shop import PRICE, Fork
from tests.support.repo import write_files
from tools import base_image

LABEL = "dev.forkgate.test"
DOCKERFILE = """\
ARG BASE_TAG=v1
FROM {base}:${{BASE_TAG}}
COPY patches /patches
RUN for name in $(ls /patches); do patch -d /app -p1 -F0 -i /patches/$name || exit 1; done
"""


def docker(*arguments, check=True):
    done = subprocess.run(["docker", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == 0 or not check, done.stderr
    return done.stdout.strip()


@contextmanager
def release_images(shop, folder):
    """NAME:TAG for each of the shop's releases. All that is built on them goes at the end."""
    name = f"forkgate-test-{uuid.uuid4().hex[:8]}"
    settings = [f"LABEL {LABEL}={name}", "ENV HOST=0.0.0.0 PYTHONPATH=/app"]
    container = docker("create", base_image.ensure(), "sh")
    try:
        for tag in ("v1", "v2", "v2.1", "v3"):
            shop.git("archive", "--prefix=app/", f"--output={folder / 'release.tar'}", tag)
            with (folder / "release.tar").open("rb") as archive:
                subprocess.run(["docker", "cp", "-", f"{container}:/"], stdin=archive, check=True)
            docker("commit", *(f"--change={each}" for each in settings), container, f"{name}:{tag}")
        yield name
    finally:
        docker("rm", container)
        if images := docker("images", "--quiet", f"--filter=label={LABEL}={name}").split():
            docker("rmi", "--force", *dict.fromkeys(images), check=False)


def use_buildkit(folder, monkeypatch):
    """With buildx, as a plugin of this test alone, or with a client from before it moved there."""
    monkeypatch.setenv("DOCKER_BUILDKIT", "1")
    places = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    if plugin := shutil.which("docker-buildx", path=places):
        (folder / "docker/cli-plugins").mkdir(parents=True)
        (folder / "docker/cli-plugins/docker-buildx").symlink_to(plugin)
        monkeypatch.setenv("DOCKER_CONFIG", str(folder / "docker"))
    elif not docker("buildx", "version", check=False):
        (folder / "bin").mkdir()
        (folder / "bin/docker").symlink_to("/usr/bin/docker")
        monkeypatch.setenv("PATH", str(folder / "bin"), prepend=os.pathsep)
        if "version 20." not in docker("--version", check=False):
            pytest.skip("no docker client here has BuildKit")


def labels_of(image):
    return json.loads(docker("inspect", "--format={{json .Config.Labels}}", image))


def temporary_tags_of(base_name):
    listing = ("images", "--format={{.Tag}}", f"--filter=label={LABEL}={base_name}")
    return docker(*listing, TEMPORARY_REPOSITORY).split()


def containers_of(base_name):
    return docker("ps", "--all", "--quiet", f"--filter=label={LABEL}={base_name}").split()


def docker_fork(folder, shop, base_name, registry, probes, *, at, patches=(PRICE,), **gate):
    config = {
        "pins": [{"file": "Dockerfile", "pattern": "ARG BASE_TAG={tag}"}],
        "image": {
            "name": f"{registry.host}/shop-{uuid.uuid4().hex[:8]}",
            "installed": {"shop/": "/app/shop/"},
        },
    }
    usual = {
        "runtime": "docker",
        "command": ["python3", "-S", "-m", "shop", "{port}"],
        "volumes": [f"{folder / 'weather'}:/weather"],
        "env": {"WEATHER": "/weather"} | gate.pop("env", {}),
    }
    fork = Fork(folder, shop, patches, probes, config, **usual | gate)
    fork.image = config["image"]["name"]
    write_files(fork.root, {"Dockerfile": DOCKERFILE.format(base=base_name)})
    if at != "v1":
        fork("bump", at)
    return fork


class Registry:
    def __init__(self, host):
        self.host = host

    @classmethod
    @contextmanager
    def running(cls, folder, *, read_only=False):
        if not (program := shutil.which("docker-registry")):
            pytest.skip("docker-registry is not installed")
        with socket.create_server(("127.0.0.1", 0)) as spare:
            host = f"127.0.0.1:{spare.getsockname()[1]}"
        storage = {
            "filesystem": {"rootdirectory": str(folder / "storage")},
            "maintenance": {"readonly": {"enabled": read_only}},
        }
        settings = {"version": "0.1", "storage": storage, "http": {"addr": host}}
        write_files(folder, {"registry.yml": json.dumps(settings)})
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([program, "serve", folder / "registry.yml"], **quiet) as process:
            try:
                registry = cls(host)
                registry._wait()
                yield registry
            finally:
                process.terminate()

    def manifest(self, name):
        """What the registry serves as HOST/REPOSITORY:TAG, or None."""
        repository, _, tag = name.removeprefix(f"{self.host}/").partition(":")
        kinds = ("docker.distribution.manifest.v2", "oci.image.manifest.v1", "oci.image.index.v1")
        accept = ", ".join(f"application/vnd.{kind}+json" for kind in kinds)
        reply = self._get(f"{repository}/manifests/{tag}", {"accept": accept})
        return reply if reply.is_success else None

    def _get(self, path, headers=None):
        return httpx.get(f"http://{self.host}/v2/{path}", headers=headers, trust_env=False)

    def _wait(self):
        for _ in range(300):
            try:
                self._get("")
                return
            except httpx.TransportError:
                time.sleep(0.1)
        raise AssertionError("the registry did not start")
