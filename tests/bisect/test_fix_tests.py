"""`fork bisect tests:PATCH`."""

import pytest

from fork.operations.bisect.answers import CaseResult, CommitAnswer
from fork.operations.bisect.fix_tests import cases_between, judged_on
from tests.gate.upstream_tests.library import BUG_IS_BACK, FIX, OLD_TESTS, PATCH, Library

FILE = "tests/test_half.py"


def test_from_a_failed_gate_to_the_commit_that_undid_the_fix_and_its_test(tmp_path, preload):
    preload("pytest")
    never = "\n\ndef test_never():\n    assert half(0)\n"
    later = BUG_IS_BACK | {FILE: OLD_TESTS}
    fork = Library(
        tmp_path, fix=FIX | {FILE: FIX[FILE] + never}, later=later, add=("--path", "src")
    )
    fork("bump", "v2")
    assert f"`fork bisect tests:{PATCH} v1 v2`" in fork.gate(expect=1).text
    broke = fork("bisect", "tests:0001", "v1", "v2", "--json")
    assert (broke.json["commit"], broke.json["change"]) == (fork.later, "regression")
    assert "test_odd failed" in broke.json["tried"][1]["reason"]

    mended = fork("bisect", "tests:0001", "v1", fork.fix, "--without", "0001")
    assert f"first passes at {fork.fix[:9]}" in mended.out
    fork.refuses("bisect", "tests:0009", "v1", "v2", saying="0009", expect=2)


@pytest.mark.parametrize(
    ("old", "new", "commit", "passes"),
    [
        ("passed failed", "failed failed", "passed failed", True),
        ("passed failed", "failed passed", "failed failed", False),
        ("passed passed", "failed failed", "passed failed", False),
        ("passed passed", "failed passed", "skipped passed", None),
        ("passed passed", "failed passed", "error passed", None),
        ("error passed", "passed passed", "error passed", False),
        ("passed passed", "passed failed", "passed", None),
    ],
)
def test_only_cases_that_tell_the_ends_apart_count(old, new, commit, passes):
    def answer(outcomes):
        cases = {f"case {n}": CaseResult(each, "") for n, each in enumerate(outcomes.split())}
        return CommitAnswer("c", "bug", cases=cases)

    assert judged_on(answer(commit), *cases_between(answer(old), answer(new))).passes is passes
