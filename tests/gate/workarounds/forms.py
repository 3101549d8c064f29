"""The shop's price bug, worked around in each way that a fork can: FEATURE=off spares it."""

import sys

import yaml

from tests.gate.shop import PRICE, price_probe
from tests.support.repo import write_files

START = """\
import os, runpy, sys
settings = open(os.path.join(os.path.dirname(__file__), "shop.conf")).read()
if "--no-feature" in sys.argv or "feature = off" in settings:
    os.environ["FEATURE"] = "off"
sys.path.insert(0, os.getcwd())
runpy.run_module("shop", run_name="__main__")
"""
COMMAND = [sys.executable, "-S", "{overlay}/start.py", "{port}", "{overlay}/shop.conf"]
FORMS = {
    "env": {"env": {"FEATURE": "off"}},
    "args": {"args": ["--no-feature"]},
    "lines": {"lines": {"file": "shop.conf", "text": "feature = off"}},
}
GUARD = price_probe(guards="spare")


def entry(shop, form, **more):
    effect = FORMS[form] if isinstance(form, str) else form
    return {"reason": "the total is off", "until": shop.patches[PRICE][1], **effect, **more}


def with_workaround(make_fork, shop, form, *probes, patches=(), **gate):
    config = {"workarounds": {"spare": entry(shop, form)}}
    gate = {"command": COMMAND} | gate
    fork = make_fork(*probes or [GUARD], patches=patches, config=config, **gate)
    settings = "a = 1\r\n" + "  feature = off \r\n" * (form == "lines") + "z = 2"
    write_files(fork.root, {"start.py": START, "shop.conf": settings})
    return fork


def amend(fork, name="spare", **keys):
    path = fork.root / "fork.yaml"
    config = yaml.safe_load(path.read_text())
    config["workarounds"][name] = config["workarounds"].get(name, {}) | keys
    path.write_text(yaml.safe_dump(config, sort_keys=False))


def rows(ran):
    return {row["name"]: row for row in ran.json["patches"]}
