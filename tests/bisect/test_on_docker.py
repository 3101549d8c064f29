"""`fork bisect` on the real engine, where only releases have images."""

import uuid

import pytest

from tests.gate.engine import LABEL, Registry, docker
from tests.gate.shop import NAME, Fork, probe
from tests.support.repo import write_files
from tools import base_image

pytestmark = pytest.mark.docker
RELEASE = """\
FROM {base}
LABEL {label}
ENV HOST=0.0.0.0 PYTHONPATH=/app
COPY shop /app/shop
"""
OURS = """\
ARG BASE_TAG=v1
FROM {name}:${{BASE_TAG}}
COPY patches /patches
RUN for name in $(ls /patches); do patch -d /app -p1 -F0 -i /patches/$name || exit 1; done
USER 1000
ENTRYPOINT ["python3", "-S", "-m", "shop"]
"""


@pytest.fixture
def release(history, tmp_path):
    """Only v1 has an image, so each later commit is laid over that one. The registry, which is
    asked for the others, is empty."""
    with Registry.running(tmp_path / "registry") as registry:
        yield from image_of_v1(history, tmp_path, f"{registry.host}/shop-{uuid.uuid4().hex[:8]}")


def image_of_v1(history, tmp_path, name):
    history.git("clone", "-q", "--branch=v1", ".", str(folder := tmp_path / "v1"))
    text = RELEASE.format(base=base_image.ensure(), label=f"{LABEL}={name}")
    write_files(folder, {"Dockerfile": text})
    docker("build", "--quiet", f"--tag={name}:v1", folder)
    yield name
    docker("rmi", "--force", *reversed(leftovers(name)[0]), check=False)


def leftovers(name):
    ours = "--all", "--quiet", f"--filter=label={LABEL}={name}"
    return docker("images", *ours).split(), docker("ps", *ours).split()


def test_a_commit_that_only_deletes_a_file_is_found_and_nothing_is_left(history, release, tmp_path):
    config = {
        "pins": [{"file": "Dockerfile", "pattern": "ARG BASE_TAG={tag}"}],
        "image": {"name": release, "installed": {"shop/": "/app/shop/"}},
    }
    probes = [probe("name", "/name", "Shop"), probe("price", "/price", "3")]
    fork = Fork(tmp_path, history, [NAME], probes, config, runtime="docker", command=["{port}"])
    write_files(fork.root, {"Dockerfile": OURS.format(name=release)})
    before = leftovers(release)
    ran = fork("bisect", "price", history.stock, history.rounding, "--json")
    assert ran.json["commit"] == history.rounding
    assert {(each["release"], *each["carried"]) for each in ran.json["tried"]} == {("v1", NAME)}
    # Images that were made in one second are listed in any order.
    assert [*map(sorted, leftovers(release))] == [*map(sorted, before)]

    fork.edit("Dockerfile", 'ENTRYPOINT ["python3", "-S", "-m", "shop"]', 'CMD ["sh"]')
    fork.configure(command=["python3", "-S", "-m", "shop", "{port}"])
    ends = f"{history.rounding}^", history.rounding
    assert fork("bisect", "price", *ends, "--json").json["commit"] == history.rounding

    fork.edit("fork.yaml", "installed:\n    shop/: /app/shop/", "installed: {}")
    fork.refuses("bisect", "price", "v1", "v2", saying="needs `image.installed`", expect=2)
