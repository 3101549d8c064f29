"""Recognises a project's test runner from its files, and words the `gate.tests` that runs it."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from fork.git.repository import MissingObjects, Repository
from fork.overlay.config.file import yaml_text
from fork.series.guards.fix_tests import is_test_file


class SuiteRunner(NamedTuple):
    """A way to run a project's tests so that they write JUnit XML."""

    needs: str  # what the user must have installed
    command: Sequence[str]
    env: Mapping[str, str] = {}
    build: Sequence[str] = ()  # prepares a fresh tree for it
    sources: Sequence[str] = ()  # the folders that hold the code, where the layout tells

    @property
    def yaml(self) -> list[str]:
        """The lines of `tests`, to go under `gate`."""
        env = ", ".join(f"{name}: {yaml_text(value)}" for name, value in self.env.items())
        lines = [f"tests:   # needs {self.needs}", f"  command: {yaml_list(self.command)}"]
        return lines + [f"  env: {{{env}}}"] * bool(env)


UNKNOWN = SuiteRunner(
    "a runner that writes JUnit XML", ("./run-tests", "--junit={junit}", "{tests}")
)

# Newer dependencies warn where an old pin's did not, and many projects make warnings errors.
_PYTEST = ("python3", "-m", "pytest", "-o", "filterwarnings=", "--junitxml={junit}", "{tests}")
_NODE = SuiteRunner(
    "node 20.8 or later",
    ("node", "--test", "--test-reporter=junit", "--test-reporter-destination={junit}", "{tests}"),
)
_VITEST = SuiteRunner(
    "npm",
    ("node_modules/.bin/vitest", "run", "--reporter=junit", "--outputFile={junit}", "{tests}"),
    build=("npm", "install"),
)
_JEST = SuiteRunner(
    "npm",
    ("node_modules/.bin/jest", "--reporters=jest-junit", "--runTestsByPath", "{tests}"),
    {"JEST_JUNIT_OUTPUT_FILE": "{junit}"},
    build=("npm", "install", "--no-save", "jest-junit"),
)
# These two take no files, so they run every test. nextest reads the report's path only from a file.
_NEXTEST_SCRIPT = (
    "echo \"profile.default.junit.path = '$0'\" >$0.toml"
    " && cargo nextest run --no-fail-fast --tool-config-file fork:$0.toml"
)
_NEXTEST = SuiteRunner("cargo-nextest", ("sh", "-c", _NEXTEST_SCRIPT, "{junit}"))
_GOTESTSUM = SuiteRunner(
    "gotestsum", ("gotestsum", "--junitfile", "{junit}", "--", "-count=1", "./...")
)
_NOT_SHIPPED = {"docs", "examples", "benchmarks", "scripts", "tools"}


def find_runner(repository: Repository, commit: str) -> SuiteRunner | None:
    """Of a project in several languages, the runner of the one with the most test files."""
    paths = repository.list_tree(commit).keys()
    tests = list(filter(is_test_file, paths))
    runners = {
        r"\.py$": _pytest(paths) if any(path.endswith(".py") for path in tests) else None,
        r"\.[cm]?[jt]sx?$": _of_package(repository, commit) if "package.json" in paths else None,
        r"\.rs$": _NEXTEST if "Cargo.toml" in paths else None,
        r"\.go$": _GOTESTSUM if "go.mod" in paths else None,
    }
    found = [ending for ending, runner in runners.items() if runner]
    # C has no runner here, but it competes: a script among its tests is not a pytest suite.
    found.append(r"\.(c|cc|cpp|cxx)$")
    tests += (path for path in paths if path.startswith("testsuite/") and not is_test_file(path))
    most = max(found, key=lambda end: sum(bool(re.search(end, p)) for p in tests))
    return runners.get(most)


def yaml_list(words: Sequence[str]) -> str:
    spelled = (
        word if re.fullmatch(r"--?[a-z][\w=-]*", word) else yaml_text(word) for word in words
    )
    return f"[{', '.join(spelled)}]"


def _pytest(paths: Collection[str]) -> SuiteRunner:
    runner = SuiteRunner("pytest, and what the tests import", _PYTEST)
    tops = {path.partition("/")[0] for path in paths if re.fullmatch(r"[^/]+/__init__\.py", path)}
    packages = sorted(f"{top}/" for top in tops - _NOT_SHIPPED if not is_test_file(f"{top}/"))
    in_src = any(re.fullmatch(r"src/.*\.py", path) for path in paths)
    if in_src and "src/" not in packages:
        return runner._replace(env={"PYTHONPATH": "{tree}/src"}, sources=["src/", *packages])
    return runner._replace(sources=packages)


def _of_package(repository: Repository, commit: str) -> SuiteRunner | None:
    """The runner that package.json's `test` script names, or else one that it depends on."""
    with suppress(MissingObjects, ValueError, AttributeError, TypeError, KeyError, RecursionError):
        package = json.loads(repository.read_files(commit, ["package.json"])["package.json"].data)
        script = package.get("scripts", {}).get("test", "")
        if re.search(r"\bnode\b[^&|;]* --test\b", script):
            return _NODE._replace(build=("npm", "install") if _has_dependencies(package) else ())
        for names in (re.findall(r"[\w-]+", script), package.get("devDependencies", {})):
            for name, runner in {"vitest": _VITEST, "jest": _JEST}.items():
                if name in names:
                    return runner
    return None


def _has_dependencies(package: Mapping[str, object]) -> bool:
    return bool(package.get("dependencies") or package.get("devDependencies"))
