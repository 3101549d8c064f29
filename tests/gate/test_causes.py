"""After an ordinary mistake, the report names the profile, the address and the cause."""

import re
import sys

import pytest

from tests.gate.engine import docker_fork
from tests.gate.shop import PRICE, general_probe, price_probe

SHOP = [sys.executable, "-S", "-m", "shop"]


def test_one_profile_of_three_dies(make_fork):
    dies = {"command": ["sh", "-c", "echo unknown flag; exit 2", "{port}"]}
    probes = [price_probe(profile="fast"), general_probe(name="b", profile="fast")]
    probes += [general_probe(), general_probe(name="c", profile="last")]
    gated = make_fork(*probes, profiles={"fast": dies, "last": {}}).gate(expect=1)
    assert gated.verdicts == {PRICE: "inconclusive"}
    assert "price (profile fast) was not sent: the server never came up" in gated.text
    assert (
        "error: candidate failed\n"
        "  price, b (profile fast): the server exited with status 2 before it was ready\n\n"
        "The last lines of profile fast, in .fork/logs/candidate.log:\n"
        "    unknown flag\n\n"
    ) in gated.text


def test_a_wrong_port_and_a_wrong_path(make_fork):
    profiles = {
        "port": {"command": [*SHOP, "0", "{port}"], "ready": {"timeout": 3}},
        "path": {"ready": {"path": "/error", "timeout": 3}},
    }
    probes = [general_probe(name=name, profile=name) for name in profiles]
    said = make_fork(*probes, profiles=profiles, patches=()).gate(expect=1).text
    address = r"http://127\.0\.0\.1:\d+"
    assert re.search(rf"{address}/health could not be reached; it listens on 127.0.0.1:\d+", said)
    assert re.search(rf"path \(profile path\): .* {address}/error answered 500", said)


@pytest.mark.docker
def test_a_server_that_listens_only_inside_its_container(tmp_path, shop, base_name, registry):
    settings = {"env": {"HOST": "127.0.0.1"}, "ready": {"timeout": 4}, "patches": ()}
    fork = docker_fork(tmp_path, shop, base_name, registry, [general_probe()], at="v1", **settings)
    fork.edit("Dockerfile", "COPY patches /patches\n", "RUN mkdir /patches\n")
    said = fork.gate(expect=1).text
    assert "(port 8000 of the container) could not be reached; it listens only on 127" in said
