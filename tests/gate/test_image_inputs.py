"""All that reaches an image counts: for its receipt, its control, and a gate that is taken up."""

import pytest

from tests.gate.engine import docker, docker_fork
from tests.gate.shop import PRICE, price_probe
from tests.support.repo import write_files

pytestmark = pytest.mark.docker


@pytest.fixture
def fork(tmp_path, shop, base_name, registry):
    probes = [price_probe()]
    return docker_fork(tmp_path, shop, base_name, registry, probes, at="v1", patches=[PRICE])


def test_files_that_come_with_a_whole_folder(fork):
    fork.edit("Dockerfile", "done\n", "done\nCOPY . /overlay/\n")
    files = {".env": "on", "local.conf": "on", "notes/a": "a"}
    write_files(fork.root, files | {".gitignore": "local.conf", ".dockerignore": "notes"})
    fork.gate()
    fork("bump", "v2")
    fork("build", "--no-stamp")
    for name, is_reused in ((".env", False), ("local.conf", False), ("notes/a", True)):
        write_files(fork.root, {name: "off"})
        assert (fork("gate", "--list-arms").json == ["candidate"]) == is_reused
        write_files(fork.root, {name: files[name]})
    fork.gate("--prebuilt")
    write_files(fork.root, {".env": "off"})
    fork.refuses("gate", "--prebuilt", saying="no image of the overlay as it is now")
    fork.refuses("retire", saying="a folder that the Dockerfile copies")


def test_a_finished_candidate_is_taken_up_only_on_the_same_base(fork, base_name):
    base = f"{fork.image}-base"
    docker("tag", f"{base_name}:v1", f"{base}:v1")
    fork.edit("Dockerfile", base_name, base)
    for is_same in (True, False):
        fork("gate", "--arm", "candidate")
        if not is_same:
            container = docker("create", f"{base}:v1", "sh")
            docker("cp", fork.root / "series", f"{container}:/updated")
            docker("commit", container, f"{base}:v1")
            docker("rm", container)
        assert fork.gate().arms["candidate"]["resumed"] == is_same
