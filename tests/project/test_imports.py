"""Imports point one way, names mean one thing, and a run loads only what it needs."""

import ast
import re
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from fork.cli.main import COMMANDS
from tests.support.cli import loaded_by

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
TABLES = {"cli/main.py"}
HEAVY = {
    "git",
    "tree_sitter",
    "docker",
    "httpx",
    "jinja2",
    "jsonschema",
    "rich",
    "pydantic",
    "asyncio",
}


@pytest.fixture(scope="module")
def modules():
    return {
        path.relative_to(PACKAGE): ast.parse(path.read_text()) for path in PACKAGE.rglob("*.py")
    }


def module_name(path):
    return ".".join(["fork", *path.with_suffix("").parts]).removesuffix(".__init__")


def part(path):
    return path.parts[0].removesuffix(".py")


@cache
def code_of(tree):
    return ast.unparse(tree)


@cache
def imports(tree):
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            names += (f"{node.module}.{alias.name}" for alias in node.names)
    return names


def test_no_module_imports_from_above_or_beside_it(modules):
    wrong = [
        f"{path} imports {name}"
        for path, tree in modules.items()
        for name in imports(tree)
        if name.startswith("fork.")
        and (other := name.split(".")[1]) != part(path)
        and DEPTH[other] <= DEPTH[part(path)]
    ]
    assert wrong == []


def test_only_cli_and_formats_reach_the_terminal(modules):
    printing = {
        part(path)
        for path, tree in modules.items()
        if any(name.startswith(("rich", "typer")) for name in imports(tree))
        or any(word in code_of(tree) for word in ("sys.stdout", "sys.stderr"))
    }
    assert printing == {"cli", "formats"}


def test_only_the_runner_starts_git(modules):
    starting = [str(path) for path, tree in modules.items() if "['git'," in code_of(tree)]
    assert starting == ["git/runner.py"]


def test_gitpython_is_loaded_in_one_place_and_only_once_it_is_used(modules):
    def using(nodes):
        return any(name.partition(".")[0] == "git" for node in nodes for name in imports(node))

    assert [str(path) for path, tree in modules.items() if using([tree])] == ["git/user/runner.py"]
    body = modules[Path("git/user/runner.py")].body
    assert not using(node for node in body if not isinstance(node, ast.FunctionDef))


def test_no_modules_import_each_other(modules):
    names = {module_name(path): tree for path, tree in modules.items()}
    graph = {
        name: {each if each in names else each.rpartition(".")[0] for each in imports(tree)}
        for name, tree in names.items()
    }
    assert "fork.errors" in graph["fork.cli.main"]
    TopologicalSorter(graph).prepare()  # raises CycleError, which lists the cycle


def test_our_own_code_is_loaded_late_only_through_a_table(modules):
    late = [
        f"{path} imports {name}"
        for path, tree in modules.items()
        for node in tree.body
        if not isinstance(node, ast.Import | ast.ImportFrom)
        for name in imports(node)
        if name.partition(".")[0] == "fork"
    ]
    assert late == []
    by_name = {str(path) for path, tree in modules.items() if "import_module" in code_of(tree)}
    assert by_name <= TABLES


def test_no_class_name_is_defined_twice(modules):
    homes = defaultdict(list)
    for path, tree in modules.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(str(path))
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_no_type_alias_has_the_name_of_another_type(modules):
    homes = defaultdict(list)
    for path, tree in modules.items():
        for node in tree.body:
            named = node.targets[0] if isinstance(node, ast.Assign) else node
            name = getattr(named, "id", getattr(named, "name", "")).lstrip("_")
            if name[:1].isupper() and not name.isupper():
                homes[name].append(str(path))
    assert "Role" in homes
    assert {name: paths for name, paths in homes.items() if len(paths) > 1} == {}


def test_a_command_is_found_under_its_own_name(modules):
    def entries(*folder):
        below = (path.parts[len(folder)] for path in modules if path.parts[: len(folder)] == folder)
        return {name.removesuffix(".py") for name in below} - {"__init__"}

    assert entries("cli", "commands") == COMMANDS.keys()
    assert entries("operations") <= COMMANDS.keys()


def test_a_bump_loads_no_heavy_library(story):
    story.write()
    loaded = loaded_by(story.folder, "bump", "v1")
    assert "yaml" in loaded
    assert not loaded & {*HEAVY, "fork.gate"}


def test_contains_and_apply_load_only_their_own_work(story):
    story.write()
    contains = loaded_by(story.folder, "contains", story.start, "v1")
    assert not contains & {*HEAVY, "fork.gate", "fork.series", "fork.patching"}
    apply = loaded_by(story.folder, "apply", story.upstream.path)
    assert not apply & {*HEAVY, "fork.gate", "fork.history.find", "fork.series.conflicts"}


def test_help_loads_no_command(tmp_path):
    assert not loaded_by(tmp_path, "--help") & {"fork.cli.commands", "fork.context", "yaml"}


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5, Python keeps what the last, failed round took. `(?>(?:...)*)` is sound."""
    possessive = re.compile(r"\(\?:.*\)(?:[*+?]|\{[\d,]*\})\+")
    assert [path for path in PACKAGE.rglob("*.py") if possessive.search(path.read_text())] == []
