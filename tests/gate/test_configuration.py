"""Mistakes in the gate's configuration are named, with their line, before anything is built."""

import pytest

from fork.gate.config.problems import problems
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import load
from tests.gate.shop import NAME, PRICE, general_probe, price_probe, probe
from tests.support.repo import write_files

IMAGE = {"name": "shop", "installed": {"shop/": "/app/shop/"}}
BY_ARGUMENT = {"image": IMAGE | {"args": {"BASE": "acme/shop:{version}"}}}
MISSING_BODY = general_probe(http={"path": "/", "body_file": "gone.json"})

# The settings, the message, and something on the line that it names.
MISTAKES = [
    ({"probes": [price_probe(guards="0009")]}, "is named '0009'", "guards"),
    ({"probes": [price_probe(guards="000")]}, "fits 2 patches", "guards"),
    ({"probes": [price_probe(), price_probe()]}, "two probes are named price", "price"),
    ({"probes": [price_probe(profile="fast")]}, "no profile 'fast'", "fast"),
    ({"waivers": {"0009": "why"}}, "is named '0009'", "0009"),
    ({"waivers": {"0001": " "}}, "has no reason", "0001"),
    ({"profiles": {"idle": {"log": {"must_appear": ["x"]}}}}, "never checked", "idle"),
    ({"command": None}, "needs `command`", "gate"),
    ({"command": ["serve"]}, "never told which port", "command"),
    ({"runtime": "docker"}, "needs `image`", "runtime"),
    ({"runtime": "docker", "config": {"image": IMAGE}}, "which tag to build on", "image"),
    ({"runtime": "docker", "config": BY_ARGUMENT, "volumes": ["./a:/app"]}, "hides", "volumes"),
    ({"probes": [MISSING_BODY]}, "gone.json", "general"),
    ({"log": {"must_appear": ["("]}}, "must_appear", "must_appear"),
    ({"gpus": "many"}, "must be all", "gpus"),
    ({"volumes": ["/models"]}, "SOURCE:", "volumes"),
    ({"ready": {"path": "health"}}, "must start with /", "health"),
    ({"config": {"image": {"name": "shop:latest"}}}, "without a tag", "latest"),
]


@pytest.mark.parametrize(("settings", "message", "on_line"), MISTAKES)
def test_a_mistake(make_fork, settings, message, on_line):
    settings = dict(settings)
    fork = make_fork(*settings.pop("probes", [general_probe()]), patches=(PRICE, NAME), **settings)
    write_files(fork.root, {"Dockerfile": "FROM acme/shop\n"})
    error = fork("gate", "--json", expect=2).json["error"]
    assert message in error["message"]
    assert on_line in (fork.root / error["file"]).read_text().splitlines()[error["line"] - 1]


def test_all_are_listed_at_once_and_need_no_secret(make_fork):
    def found():
        overlay = load(fork.root)
        return [error.message for error in problems(overlay, Ledger(overlay))]

    fork = make_fork(price_probe(profile="fast"), waivers={"0009": "why"}, env={"A": "${UNSET_}"})
    assert len(found()) == 2
    fork.configure(probes=[probe("up", "/health", "ok", guards="0001")], waivers={})
    assert found() == ["up only asks for `ready.path`, so it guards nothing"]
    fork.configure(probes=[price_probe()])
    assert found() == []


def test_pins_that_disagree_stop_the_gate(make_fork):
    fork = make_fork(general_probe(), config={"pins": [{"file": "base", "pattern": "at {tag}"}]})
    write_files(fork.root, {"base": "at v0\n"})
    fork.refuses("gate", saying="but the pin is `at v1`")
