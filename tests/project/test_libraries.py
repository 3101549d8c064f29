"""What we import is declared, and the corners of libraries that other tests miss work."""

import ast
import contextlib
import importlib.metadata
import os
import pty
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from fork.git.mirror import cache_dir
from tests.support.cli import FORK, write_overlay

pytestmark = pytest.mark.libraries

ROOT = Path(__file__).parents[2]


def normalized(requirement):
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imported_modules():
    for path in (ROOT / "fork").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def test_we_declare_exactly_the_libraries_that_we_import():
    packages = {module.partition(".")[0] for module in imported_modules()}
    providers = importlib.metadata.packages_distributions()
    imported = {
        normalized(providers.get(package, [package])[0])
        for package in packages - sys.stdlib_module_names - {"fork"}
    }
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert imported == set(map(normalized, declared))


def test_the_cache_goes_where_the_platform_keeps_caches(tmp_path, monkeypatch):
    monkeypatch.delenv("FORK_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home/caches"))
    assert cache_dir().relative_to(tmp_path / "home").name == "forkgate"


def test_a_terminal_gets_progress_and_help(upstream, tmp_path):
    upstream.commit("Start", {"a": "text\n"}, tag="v1")
    gate = {
        "runtime": "process",
        "command": [sys.executable, "-m", "http.server", "--bind=127.0.0.1", "{port}"],
        "ready": {"path": "/"},
        "probes": [{"name": "file", "http": {"path": "/a"}}],
    }
    overlay = write_overlay(tmp_path / "overlay", upstream.path, "v1", gate=gate)
    assert "waiting for the server" in on_a_terminal(overlay, "gate")
    assert "Usage" in on_a_terminal(overlay, "gate", "--help")


def on_a_terminal(folder, *arguments):
    ours, theirs = pty.openpty()
    env, shown = os.environ | {"TERM": "xterm", "COLUMNS": "100"}, b""
    command = [*FORK, *arguments]
    with subprocess.Popen(command, cwd=folder, env=env, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        with contextlib.suppress(OSError):  # how Linux says that the other end is closed
            while piece := os.read(ours, 65_536):
                shown += piece
    os.close(ours)
    assert process.returncode == 0, shown
    return shown.decode()
