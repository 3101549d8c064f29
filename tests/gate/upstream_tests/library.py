"""A small library whose fix brings its test, and a fork of it that carries the fix."""

from tests.gate.shop import Fork
from tests.support import preloaded
from tests.support.cli import write_overlay
from tests.support.repo import Repo

PATCH = "0001-half.patch"
BUGGY = "def half(n):\n    return n // 2\n"
FIXED = "def half(n):\n    return n / 2\n"
OLD_TESTS = """\
import pytest

from calc import half
from helpers import same


def test_even():
    assert same(half(4), 2)
"""
ODD = "\n\ndef test_odd():\n    assert same(half(3), 1.5)\n"
FIRST = {
    "src/calc/__init__.py": "from calc.halves import half\n",
    "src/calc/halves.py": BUGGY,
    "tests/helpers.py": "def same(a, b):\n    return a == b\n",
    "tests/test_half.py": OLD_TESTS,
}
FIX = {"src/calc/halves.py": FIXED, "tests/test_half.py": OLD_TESTS + ODD}
# History cannot see this: the fix's own lines stay as they are.
BUG_IS_BACK = {"src/calc/__init__.py": "def half(n):\n    return n // 2\n"}
OPTIONS = ["-q", "-p", "no:cacheprovider", "--junitxml={junit}"]
PYTEST = [*preloaded.command("pytest"), *OPTIONS]
ENV = {"PYTHONPATH": "{tree}/src", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
TESTS = {"command": [*PYTEST, "{tests}"], "env": ENV}


class Library(Fork):
    """v1 has the bug, and v2 has the fix and then `later`."""

    weather = None

    def __init__(self, folder, *, first=FIRST, before=None, fix=FIX, later=None, add=(), **gate):
        self.root, self.upstream = folder / "fork", Repo(folder / "upstream")
        self.upstream.commit("Start", first, tag="v1")
        if before:
            self.upstream.commit("Prepare", before)
        self.fix = self.upstream.commit("Keep the half", fix)
        self.later = self.upstream.commit("Tidy up", later or {"NOTES": "notes\n"}, tag="v2")
        usual = {"runtime": "process", "server": False, "tests": TESTS}
        write_overlay(self.root, self.upstream.path, "v1", gate=usual | gate)
        self("add", self.fix, "--name", PATCH, *add)

    def verdict(self, expect=0):
        (row,) = self.gate(expect=expect).json["patches"]
        return row["verdict"], row["reason"]
