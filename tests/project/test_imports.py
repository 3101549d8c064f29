"""Imports point one way, and only the top layers print or start git."""

import ast
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[2] / "fork"
LAYERS = [
    {"__main__"},
    {"cli"},
    {"operations"},
    {"gate"},
    {"series"},
    {"formats"},
    {"context"},
    {"history", "patching", "ledger"},
    {"overlay"},
    {"git"},
    {"locks"},
    {"errors", "limits", "progress", "__version__", "__init__"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
MODULES = {path.relative_to(PACKAGE): ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")}


def part(path):
    return path.parts[0].removesuffix(".py")


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_module_imports_from_above_or_beside_it():
    wrong = [
        f"{path} imports {name}"
        for path, tree in MODULES.items()
        for name in imports(tree)
        if name.startswith("fork.")
        and (other := name.split(".")[1]) != part(path)
        and DEPTH[other] <= DEPTH[part(path)]
    ]
    assert wrong == []


def test_only_cli_and_formats_reach_the_terminal():
    printing = {
        part(path)
        for path, tree in MODULES.items()
        if any(name.startswith(("rich", "typer")) for name in imports(tree))
        or any(word in ast.unparse(tree) for word in ("sys.stdout", "sys.stderr"))
    }
    assert printing == {"cli", "formats"}


def test_only_the_runner_starts_git():
    starting = [str(path) for path, tree in MODULES.items() if "['git'," in ast.unparse(tree)]
    assert starting == ["git/runner.py"]


def test_a_bump_loads_no_heavy_library(story):
    story.write()
    command = [sys.executable, "-X", "importtime", "-m", "fork", "bump", "v1"]
    log = subprocess.run(
        command, cwd=story.folder, capture_output=True, text=True, check=True
    ).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "yaml" in loaded
    assert not loaded & {"docker", "httpx", "jinja2", "jsonschema", "rich", "pydantic", "asyncio"}
