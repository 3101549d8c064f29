"""`compare` on Docker, and inside the images."""

import pytest

from tests.gate.box import Box, images_of
from tests.gate.engine import containers_of, docker, docker_fork

pytestmark = pytest.mark.docker
NAME = {"name": "name", "repeat": 1, "http": {"path": "/name"}, "compare": {}}


def test_the_baseline_is_the_image_that_was_promoted(tmp_path, shop, base_name, registry):
    fork = docker_fork(tmp_path, shop, base_name, registry, [NAME], at="v1", patches=(), volumes=[])
    shipped = fork.gate().json["artifact"]
    fork("promote", "--to", f"{fork.image}:live")
    docker("rmi", "--force", "--no-prune", shipped)
    fork("bump", "v3")
    images, results = images_of(fork("build", "--json")), tmp_path / "results"
    assert f'"unstamped": "{shipped}"' in next(fork.root.glob("ledger/*-built-*")).read_text()
    fork("gate", "--prebuilt", "--arm=candidate", "--out", results / "candidate.json")
    with Box.started(images["baseline"], fork.root, results, mode="rw") as box:
        assert [each["name"] for each in box.gate().json["arms"]] == ["baseline"]
    joined = fork.gate("--join", results, expect=1)
    assert 'was "shop", is "Shop"' in joined.text
    assert "built anew" not in joined.text
    assert containers_of(base_name) == []
