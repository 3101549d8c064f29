"""The round trip, with the real GNU patch."""

import pytest

from fork.git.files import EXECUTABLE, File
from fork.patching.apply.gnu_patch import find_program
from fork.patching.apply.round_trip import round_trip
from tests.patching.trees import patch, patch_between, series_through, tree

pytestmark = pytest.mark.skipif(not find_program(), reason="GNU patch is not installed")

STAGES = [tree(f=f"a b {number} c d") for number in range(6)]
FILES = STAGES[0] | tree(g="x y z") | {"run": File(b"x\n", EXECUTABLE), "bin": File(b"\0")}
G = "--- a/g\n+++ b/g\n"
BINARY = patch_between({"bin": File(b"\0")}, {"bin": File(b"\0\1")}).data


@pytest.mark.parametrize(
    ("text", "kind", "words"),
    [
        (G + "@@ -1 +1 @@\n-no\n+yes\n", "rejected", "has no line 'no'"),
        (G + "@@ -1 +1 @@\n-z\n+Z\n", "offset", "2 lines below"),
        (G + "@@ -1 +1 @@\n-x\n+x\n", "no-change", "changes nothing"),
        ("--- a/run\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n", "irreversible", "restore run"),
        (BINARY, "not-portable", "binary diffs are not supported"),
        (G + "@@ -1,2 +1,2 @@\n x\n-y\n+Y\n", "not-portable", "FAILED"),
        (G + "@@ -1 +1 @@\n-x\n+X", "not-portable", "malformed"),
        (
            "  --- /dev/null\n  +++ b/stray\n  @@ -0,0 +1 @@\n  +x\n\n"
            + G
            + "@@ -1 +1 @@\n-x\n+X\n",
            "gnu-differs",
            "different stray",
        ),
    ],
)
def test_the_one_patch_to_blame_is_named(text, kind, words):
    patches = series_through(*STAGES)
    patches.insert(3, patch(text, "faulty"))
    [problem] = round_trip(patches, FILES)
    assert (problem.patch.name, problem.kind) == ("faulty", kind)
    assert words in problem.message


def test_a_sound_series_costs_one_run_each_way(tmp_path, monkeypatch):
    counting = tmp_path / "patch"
    counting.write_text(f'#!/bin/sh\necho run >> {tmp_path}/runs\nexec {find_program()} "$@"\n')
    counting.chmod(0o755)
    monkeypatch.setattr("fork.patching.apply.gnu_patch.find_program", lambda: str(counting))
    assert round_trip(series_through(*STAGES), FILES) == []
    assert (tmp_path / "runs").read_text() == "run\n" * 2


@pytest.mark.parametrize("program", [None, "false"])
def test_without_gnu_patch_only_our_own_checks_run(program, monkeypatch):
    patches = [patch(BINARY)]
    monkeypatch.setattr("fork.patching.apply.gnu_patch.find_program", lambda: program)
    assert round_trip(patches, FILES) == []
