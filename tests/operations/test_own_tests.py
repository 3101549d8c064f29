"""From an empty folder to a retirement on upstream's tests, and what is said on the way."""

import html
import json
import os
import sys
from pathlib import Path

import pytest
import yaml

from tests.gate.upstream_tests.library import FIRST, FIX, FIXED, PATCH, Library
from tests.support.cli import fork
from tests.support.repo import Repo, write_files


def started(tmp_path, files, *flags):
    upstream, folder = Repo(tmp_path / "upstream"), tmp_path / "fork"
    upstream.commit("Start", files, tag="v1")
    folder.mkdir()
    fork(folder, "init", upstream.path, "v1", *flags)
    return upstream, folder


def settings(folder):
    return yaml.safe_load((folder / "fork.yaml").read_text())


def test_a_library_needs_three_commands_and_no_yaml(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    upstream, folder = started(tmp_path, FIRST, "--library")
    fix = upstream.commit("Keep the half", FIX, tag="v2")
    said = fork(folder, "add", fix, "--name", PATCH).out
    assert "will guard it" in said and "A probe to start from" not in said
    assert fork(folder, "status", "--json").json["patches"][0]["guards"] == [f"tests:{PATCH}"]
    assert fork(folder, "bump", "v2", "--gate", "--json").json["retire"]["retired"] == [PATCH]
    views = [fork(folder, "ledger", "--format", f).out for f in ("text", "markdown", "html")]
    for view in (*views, fork(folder, "ledger", PATCH).out, (folder / "FORK.md").read_text()):
        assert "evidence: upstream's tests, no traffic was sent" in html.unescape(view)
    fork(folder, "check")


def package(**fields):
    return {"package.json": json.dumps(fields), "test/a.js": "", "test/b.js": ""}


@pytest.mark.parametrize(
    ("files", "word"),
    [
        ({"calc/__init__.py": "", "tests/test_a.py": ""}, "pytest"),
        (package(scripts={"test": "node --test"}, devDependencies={"jest": "1"}), "--test"),
        (package(scripts={"test": "vitest run"}) | {"tools/test_a.py": ""}, "vitest"),
        (package(devDependencies={"jest": "29"}), "jest-junit"),
        ({"Cargo.toml": "", "src/lib.rs": ""}, "nextest"),
        ({"go.mod": "", "a_test.go": ""}, "gotestsum"),
        ({"tests/a.c": "", "tests/b.c": "", "tests/test_abi.py": ""}, None),
        ({"testsuite/a.c": "", "testsuite/b.c": "", "testsuite/test_wasm.py": ""}, None),
        ({"tests/helper.c": "", "tests/test_a.py": ""}, "pytest"),
        (package(scripts={"test": "mocha"}), None),
        ({"package.json": "[not json"}, None),
        (package(scripts=["test"]), None),
    ],
)
def test_the_runner_is_recognised(tmp_path, files, word):
    _, folder = started(tmp_path, files, "--library")
    tests = settings(folder)["gate"].get("tests")
    assert word in " ".join(tests["command"]) if word else tests is None
    fork(folder, "status")


def test_nothing_is_taken_for_a_library_unasked(tmp_path):
    upstream, folder = started(tmp_path, FIRST)
    assert "gate" not in settings(folder)
    said = fork(folder, "add", upstream.commit("Keep the half", FIX)).out
    assert "`gate.tests` is not set" in said and "--junitxml={junit}" in said
    head, _, example = (folder / "fork.yaml").read_text().partition("# image:")
    write_files(folder, {"fork.yaml": f"{head}image:" + example.replace("\n# ", "\n")})
    assert "server" not in settings(folder)["gate"]
    assert settings(folder)["gate"]["tests"]["env"] == {"PYTHONPATH": "{tree}/src"}
    fork(folder, "check")


def test_adopt_takes_a_library_too(tmp_path):
    library, folder = Library(tmp_path), tmp_path / "second"
    folder.mkdir()
    upstream = ("--upstream", library.upstream.path, "--tag", "v1")
    fork(folder, "adopt", library.root / "patches", *upstream, "--library")
    assert not (folder / "Dockerfile").exists() and "pins" not in settings(folder)
    assert fork(folder, "status", "--json").json["patches"][0]["guards"] == [f"tests:{PATCH}"]


def test_a_fix_without_tests_is_offered_a_probe_and_listed_as_unguarded(tmp_path):
    upstream, folder = started(tmp_path, FIRST, "--library")
    fix = upstream.commit("Keep the half", {"src/calc/halves.py": FIXED})
    added = fork(folder, "add", fix, "--json").json
    assert added["tests"] == []
    assert "guards 1 patch" in fork(folder, "status", "--format", "markdown").out
    config = settings(folder)
    config["gate"]["probes"] = yaml.safe_load(added["probe"])
    write_files(folder, {"fork.yaml": yaml.safe_dump(config)})
    assert fork(folder, "status", "--json").json["patches"][0]["guards"] == ["keep-the-half"]
    fork(folder, "check")


def test_a_waiver_is_named_as_the_evidence(tmp_path):
    probe = {"name": "runs", "command": [sys.executable, "src/calc/halves.py"]}
    library = Library(tmp_path, waivers={"0001": "needs a GPU"}, probes=[probe])
    assert library("status", "--json").json["patches"][0]["guards"] == []
    library("bump", "v2", "--gate")
    assert "evidence: waiver, no traffic was sent" in library("ledger").out
