"""The shop behind a real Redis, started by a real Compose."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from fork.gate.config.launch import launch_of
from fork.gate.runtimes.compose import isolation
from fork.gate.runtimes.docker import container_options
from fork.overlay.config.model import Gate
from tests.gate.engine import containers_of, docker, docker_fork
from tests.gate.shop import PRICE, price_probe
from tests.gate.stalling import WAITS, stalled_gate
from tests.support.repo import write_files

pytestmark = pytest.mark.docker

# Starts the shop with the price that the cache holds, and puts its own there if it holds none.
CACHING = """\
import os, runpy, socket
from shop import price
assert os.environ["GREETING"] == "$hello" and os.environ["WORD"] == "$5"
with socket.create_connection(("the-cache", 6379)) as cache:
    cache.sendall(b"SETNX total %d\\r\\nINCRBY total 0\\r\\nSAVE\\r\\n" % price.TOTAL)
    replies = cache.makefile()
    price.TOTAL = int([replies.readline() for _ in range(3)][1][1:])
runpy.run_module("shop", run_name="__main__")
"""
STACK = """\
name: production
include: [cache.yaml]
services:
  app:
    build: .
    profiles: [web]
    pull_policy: always
    restart: always
    command: [python3, -S, /caching.py, "8123"]
    env_file: app.env
    ports: ["127.0.0.1:${TAKEN_PORT}:8123"]
    volumes: ["./caching.py:/caching.py:ro"]
    networks: [back]
    depends_on:
      cache: {condition: service_healthy}
      migrate: {condition: service_completed_successfully}
  migrate:
    build: .
    network_mode: none
    command: [sh, -c, "${MIGRATE:-cat /app/shop/price.py}"]
"""
CACHE = """\
services:
  cache:
    image: ${REDIS}
    container_name: the-cache
    command: [redis-server, --protected-mode, "no", --dir, "${CACHE_FOLDER:-/data}"]
    volumes: ["data:/data"]
    networks: [back]
    healthcheck: {test: [CMD, redis-cli, ping], interval: 200ms, retries: 300}
volumes:
  data: {name: "${KEPT}"}
networks:
  back: {internal: true, name: "${KEPT}"}
"""


def program(name):
    places = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return Path(shutil.which(name, path=places) or pytest.skip(f"{name} is not installed"))


def compose():
    found = program("docker-compose")
    if subprocess.check_output([found, "version", "--short"]).startswith(b"1."):
        pytest.skip("docker-compose is older than version 2")
    return found


@pytest.fixture(scope="module")
def redis_image(base_name, tmp_path_factory):
    """It carries the label of the shop's images, and goes with them."""
    server, folder = program("redis-server"), tmp_path_factory.mktemp("redis")
    programs = [server.resolve(), server.resolve().with_name("redis-cli")]
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True).stdout
    libraries = {name: Path(path) for name, path in re.findall(r"(\S+) => (/\S+)", listing)}
    files = dict(zip(("bin/redis-server", "bin/redis-cli"), programs, strict=True))
    files |= {f"lib/{name}": path for name, path in libraries.items()}
    write_files(folder, {name: path.read_bytes() for name, path in files.items()})
    for name in files:
        (folder / name).chmod(0o755)
    container = docker("create", f"{base_name}:v1", "sh")
    docker("cp", f"{folder}/.", f"{container}:/usr/local")
    docker("commit", container, f"{base_name}:redis")
    docker("rm", container)
    return f"{base_name}:redis"


@pytest.fixture
def stack(tmp_path, shop, base_name, registry, redis_image):
    settings = {"compose": {"file": "compose.yaml", "service": "app"}, "command": None}
    probes = [price_probe(), WAITS]
    fork = docker_fork(
        tmp_path, shop, base_name, registry, probes, at="v1", env={"WORD": "$5"}, **settings
    )
    fork.kept = f"forkgate-test-{uuid.uuid4().hex[:8]}"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        dotenv = f"REDIS={redis_image}\nKEPT={fork.kept}\nTAKEN_PORT={taken.getsockname()[1]}\n"
        files = {"compose.yaml": STACK, "cache.yaml": CACHE, "caching.py": CACHING}
        write_files(fork.root, files | {".env": dotenv, "app.env": "GREETING='$hello'\n"})
        yield fork


def left_by(pid, base_name):
    listing = ("ls", "--filter=label=dev.forkgate.run", '--format={{.Label "dev.forkgate.run"}}')
    runs = [*docker("network", *listing).split(), *docker("volume", *listing).split()]
    return [run for run in runs if run.split("-")[1] == str(pid)] + containers_of(base_name)


@pytest.fixture
def standalone(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/docker-compose").symlink_to(compose())
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    (tmp_path / "docker/cli-plugins").mkdir(parents=True)
    (tmp_path / "docker/cli-plugins/docker-compose").symlink_to(compose())
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path / "docker"))


def test_no_arm_meets_what_another_left_in_the_cache(
    stack, base_name, redis_image, plugin, monkeypatch
):
    stack("check")
    gated = stack.gate("--jobs=1")
    assert gated.verdicts == {PRICE: "required"}
    assert "TOTAL = 3" in gated.arms["candidate"]["log"]
    assert "TOTAL = 2" in gated.arms["minus-0001-price"]["log"]
    assert left_by(os.getpid(), base_name) == []
    assert stack.kept not in docker("volume", "ls") + docker("network", "ls")

    stack("bump", "v2")
    assert len(stack("gate", "--plan", "--json").json["reused"]) == 1
    monkeypatch.setenv("MIGRATE", "true")
    assert stack("gate", "--plan", "--json").json["reused"] == []
    monkeypatch.delenv("MIGRATE")
    docker("tag", redis_image, kept := f"{base_name}:kept")
    docker("tag", f"{base_name}:v1", redis_image)
    moved = stack("gate", "--plan", "--json").json["reused"]
    docker("tag", kept, redis_image)
    assert moved == []
    assert len(stack("gate", "--plan", "--json").json["reused"]) == 1


def test_a_failing_service_cannot_tell_and_a_failing_worker_fails(
    stack, base_name, standalone, monkeypatch
):
    monkeypatch.setenv("CACHE_FOLDER", "/none")
    said = stack("gate", "--arm=candidate", expect=3).text
    assert "the service cache exited with status 1" in said
    assert "No such file or directory" in said
    monkeypatch.delenv("CACHE_FOLDER")
    monkeypatch.setenv("MIGRATE", "exit 5")
    said = stack("gate", "--arm=candidate", expect=1).text
    assert "the service migrate exited with status 5" in said
    assert left_by(os.getpid(), base_name) == []


def test_ctrl_c_leaves_nothing_and_clears_up_after_a_kill(stack, base_name, standalone):
    with stalled_gate(stack) as killed:
        killed.kill()
        killed.wait()
    assert len(left_by(killed.pid, base_name)) > 0
    with stalled_gate(stack) as interrupted:
        interrupted.send_signal(signal.SIGINT)
        assert interrupted.wait(120) == 128 + signal.SIGINT
    assert left_by(killed.pid, base_name) + left_by(interrupted.pid, base_name) == []


def test_the_gates_launch_is_laid_over_the_service_in_words_that_compose_takes(tmp_path):
    def resolved(text):
        words = [compose(), "-p", "fresh", "-f", "-", "config", "--format=json"]
        return json.loads(subprocess.check_output(words, input=text, text=True, cwd=tmp_path))

    stack = resolved(
        """
        services:
          app:
            image: shop
            entrypoint: [serve, $$HOME]
            expose: [9000]
            deploy: {replicas: 3, restart_policy: {condition: any}}
            volumes: ["models:/models:ro", "uploads:/uploads", "replaced:/cache"]
            networks: [proxy]
        volumes: {models: {external: true}, uploads: {external: true}, replaced: {}}
        networks: {proxy: {external: true}}
        """
    )
    assert isolation.declared_port(stack["services"]["app"]) == 9000
    assert isolation.overrides(stack["services"]["app"]) == {
        "Entrypoint": ["serve", "$HOME"],
        "Cmd": [],
    }
    gate = Gate(gpus="device=0,1", volumes=["hub:/cache"], devices=["/dev/kfd"], ipc="host")
    options = container_options(launch_of(gate, None, "v1"), 9000, tmp_path)
    stack = isolation.isolated(stack, ["app"], "sha256:0", {"ours": "1"})
    assert isolation.launch_as(stack, "app", options) == ["hub"]
    stack = resolved(json.dumps(stack))
    app, volumes = stack["services"]["app"], stack["volumes"]
    mounted = {mount["target"]: volumes[mount["source"]]["name"] for mount in app["volumes"]}
    assert mounted == {"/models": "models", "/uploads": "fresh_uploads", "/cache": "hub"}
    assert stack["networks"]["proxy"]["name"] == "fresh_proxy"
    assert app["deploy"]["resources"]["reservations"]["devices"][0]["device_ids"] == ["0", "1"]
    assert {"replicas", "restart_policy"}.isdisjoint(app["deploy"])
    assert (app["ipc"], app["devices"][0]["source"]) == ("host", "/dev/kfd")
