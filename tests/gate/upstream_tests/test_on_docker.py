"""On Docker the tests run in a container of the arm's image, against the installed code."""

import subprocess
import uuid
from pathlib import Path

import pytest
import yaml

from tests.gate.box import Box, images_of
from tests.gate.engine import LABEL, docker
from tests.gate.upstream_tests.library import BUG_IS_BACK, OPTIONS, PATCH, Library
from tests.support.repo import write_files
from tools import base_image

pytestmark = pytest.mark.docker
DOCKERFILE = """\
ARG BASE_TAG=v1
FROM {base}:${{BASE_TAG}}
COPY patches /patches
RUN for name in $(ls /patches); do patch -d /app -p1 -F0 -i /patches/$name || exit 1; done
USER 1000
ENTRYPOINT ["sleep", "600"]
"""


@pytest.fixture
def make(tmp_path):
    name = f"forkgate-test-{uuid.uuid4().hex[:8]}"

    def make(installed, pythonpath, **story):
        env = {"PYTHONPATH": f"{pythonpath}:/site", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        tests = {"command": ["python3", "-m", "pytest", *OPTIONS, "{tests}"], "env": env}
        volumes = [f"{Path(pytest.__file__).parents[1]}:/site:ro"]
        fork = Library(
            tmp_path, add=("--path", "src"), runtime="docker", tests=tests, volumes=volumes, **story
        )
        for tag in ("v1", "v2"):
            container = docker("create", base_image.ensure(), "sh")
            sources = fork.upstream.git_bytes("archive", "--prefix=app/", tag, "src")
            subprocess.run(["docker", "cp", "-", f"{container}:/"], input=sources, check=True)
            docker("commit", f"--change=LABEL {LABEL}={name}", container, f"{name}:{tag}")
            docker("rm", container)
        more = {
            "pins": [{"file": "Dockerfile", "pattern": "ARG BASE_TAG={tag}"}],
            "image": {"name": f"{name}-fork", "installed": installed},
        }
        settings = (fork.root / "fork.yaml").read_text() + yaml.safe_dump(more)
        write_files(fork.root, {"fork.yaml": settings, "Dockerfile": DOCKERFILE.format(base=name)})
        fork("bump", "v2")
        return fork

    yield make
    assert docker("ps", "--all", "--quiet", f"--filter=label={LABEL}={name}") == ""
    images = docker("images", "--quiet", f"--filter=label={LABEL}={name}").split()
    docker("rmi", "--force", *dict.fromkeys(images), check=False)


def test_prebuilt_images_retire_from_inside_too_and_hold_no_test(make, tmp_path):
    probe = {"name": "own", "repeat": 1, "command": ["python3", "{overlay}/own.py"]}
    fork = make({"src/calc/": "/app/src/calc/"}, "{tree}/src", probes=[probe])
    write_files(fork.root, {"own.py": "import os; assert os.path.isdir('src/calc')"})
    fork.root.chmod(0o755)
    images, results = images_of(fork("build", "--jobs=2", "--json")), tmp_path / "results"
    for arm in ("control-v1", "candidate"):
        with Box.started(images[arm], fork.root, results) as box:
            box.gate()
    other = fork.copy_to(tmp_path / "other")
    assert other.gate("--join", results).verdicts == {PATCH: "retirable"}

    gated = fork.gate("--prebuilt")
    assert gated.verdicts == {PATCH: "retirable"}
    listing = ("run", "--rm", "--entrypoint=ls", gated.json["artifact"], "-a", "/", "/app")
    assert not {"tests", ".forkgate"} & set(docker(*listing).split())
    fork("retire")


@pytest.mark.parametrize("installed", [{".": "/app"}, {}])
def test_a_bug_in_the_installed_code_shows(make, installed):
    fork = make(installed, "/app/src", later=BUG_IS_BACK)
    assert fork.verdict(expect=1)[0] == "still-broken"
