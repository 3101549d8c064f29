"""tools/demo checks each command's exit code itself; these tests check what the commands said."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tools import base_image

DEMO = [sys.executable, Path(__file__).parents[1] / "tools/demo"]


@pytest.fixture
def without_an_engine(tmp_path):
    return os.environ | {"DOCKER_HOST": f"unix://{tmp_path}/none.sock"}


def run_demo(env=None):
    done = subprocess.run(DEMO, env=env, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stdout + done.stderr
    said = dict(re.findall(r"^\$ fork (.*)\n((?:(?!\$ fork ).*\n)*)", done.stdout, re.MULTILINE))
    for command, row in [
        ("bump v0.2.0", r"0001\S+ +absent .* keep"),
        ("bump v0.2.0", r"0002\S+ +cherry-picked .* propose"),
        ("bump v0.2.0", r"0003\S+ +reverted .* keep"),
        ("gate --jobs 4", r"0001\S+ .*required"),
        ("gate --jobs 4", r"0002\S+ .*retirable"),
        ("gate --jobs 4", r"0003\S+ .*required"),
        ("contains pr:14 v0.2.0", r"missed by 1 day"),
        ("retire", r"Retired 1 patch"),
        ("retire 0001", r"error: 0001"),
        ("bump v0.3.0 --gate", r"0001\S+ .*retirable"),
        ("bump v0.3.0 --gate", r"0003\S+ .*retirable"),
        ("gate --jobs 2", r"no-batching .*required"),
        ("bump v0.5.0 --gate", r"out of production\n +the variable PARROT_BATCH=0"),
        *(("ledger", rf"{n}\S+ .*retired|retired .*{n}") for n in ("0001", "0002", "0003")),
    ]:
        assert re.search(row, said[command]), said[command]
    assert not Path(re.search(r"\S*forkgate-demo-\w+", done.stdout)[0]).exists()
    return done.stdout


def test_without_an_engine_the_demo_uses_processes(without_an_engine):
    assert "Runtime: process (no Docker engine answers)" in run_demo(without_an_engine)


def test_asking_for_docker_without_an_engine_is_an_error(without_an_engine):
    command = [*DEMO, "--runtime", "docker"]
    done = subprocess.run(command, env=without_an_engine, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (1, "error: no Docker engine answers\n")


@pytest.mark.docker
def test_with_an_engine_the_demo_uses_images_and_removes_them():
    base = base_image.ensure()
    said = run_demo()
    assert "Runtime: docker (an engine answers)" in said
    [name] = set(re.findall(r"images are named (\S+)", said))
    listing = ["docker", "images", "--format={{.Repository}}:{{.Tag}}"]
    images = subprocess.run(listing, capture_output=True, text=True, check=True).stdout
    assert name not in images
    assert base in images
