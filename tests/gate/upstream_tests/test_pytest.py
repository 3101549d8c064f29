"""A backport retires on the tests that came with it, and on nothing less."""

import sys

import pytest

from fork.context import Context
from fork.operations.gate import covering_receipt
from tests.gate.shop import MAIN, general_probe
from tests.gate.upstream_tests.library import (
    BUG_IS_BACK,
    ENV,
    FIRST,
    FIX,
    FIXED,
    ODD,
    OLD_TESTS,
    OPTIONS,
    PATCH,
    PYTEST,
    TESTS,
    Library,
)
from tests.support.repo import write_files

FILE, CASE = "tests/test_half.py", "tests.test_half::test_odd"


@pytest.fixture
def proposed(tmp_path):
    def make(**story):
        fork = Library(tmp_path, **story)
        fork("bump", "v2")
        return fork

    return make


@pytest.mark.libraries
@pytest.mark.parametrize(
    ("add", "runner"),
    [((), [sys.executable, "-m", "pytest", *OPTIONS]), (("--path", "src"), PYTEST)],
)
def test_from_add_to_retired_with_no_probe_written(tmp_path, add, runner):
    fork = Library(tmp_path, add=add, tests=TESTS | {"command": [*runner, "{tests}"]})
    first = fork.gate()
    assert (first.verdicts, first.json["patches"][0]["cases"]) == ({PATCH: "required"}, [CASE])
    assert list(first.requests("candidate")) == [f"tests:{PATCH}"]
    fork("bump", "v2")
    assert "needs 1 build and 0 boots, and reuses 1 control" in fork("gate", "--plan").out
    assert fork.verdict()[0] == "retirable"
    retired = fork("retire", "--json")
    assert retired.json["retired"] == [PATCH]
    assert "HISTORY   GATE" in retired.err
    (event,) = fork.events("retired")
    assert event["evidence"] == ["tests"]
    assert CASE in event["reason"] and "no traffic was sent" in event["reason"]
    assert "a build alone is not a pass" in fork.gate(expect=1).text


def test_arms_on_several_machines(proposed, tmp_path):
    fork = proposed()
    for arm in fork("gate", "--list-arms").json:
        fork.copy_to(tmp_path / arm)("gate", "--arm", arm, "--out", tmp_path / f"out/{arm}.json")
    assert fork.gate("--join", tmp_path / "out").verdicts == {PATCH: "retirable"}


SKIPPED = OLD_TESTS + ODD.replace("def ", "@pytest.mark.skip\ndef ")
WEAKENED = {
    "the case": {FILE: OLD_TESTS + ODD.replace("1.5", "1")},
    "a new conftest": {"tests/conftest.py": "import calc\ncalc.half = lambda n: n / 2\n"},
    "a helper": {"tests/helpers.py": "def same(a, b):\n    return abs(a - b) < 1\n"},
}
REMOVED = {
    "kept": {},
    "deleted": {FILE: OLD_TESTS},
    "skipped": {FILE: SKIPPED},
    "renamed": {FILE: None, "tests/test_other.py": OLD_TESTS},
}


@pytest.mark.parametrize("how", REMOVED)
def test_a_bug_that_is_back_shows_whatever_became_of_its_test(proposed, how):
    fork = proposed(later=BUG_IS_BACK | REMOVED[how], add=("--path", "src"))
    verdict, reason = fork.verdict(expect=1)
    assert verdict == "still-broken" and f"{CASE} failed" in reason
    fork.refuses("retire", saying="still-broken")
    fork.configure(waivers={"0001": "trust me"})
    assert fork.verdict(expect=1)[0] == "still-broken"


@pytest.mark.parametrize("what", WEAKENED)
def test_a_pass_of_the_tags_weaker_test_names_the_commit(proposed, what):
    fork = proposed(later=BUG_IS_BACK | WEAKENED[what])
    verdict, reason = fork.verdict(expect=3)
    assert verdict == "inconclusive" and f"{fork.later[:9]} (Tidy up)" in reason
    fork.refuses("retire", saying="only as the tag has it")


def test_a_failure_is_not_excused_by_a_lucky_run_of_the_same_test(proposed, tmp_path):
    once = f"""\
import os

def half(n):
    if n == 3 and not os.path.exists({str(tmp_path / "struck")!r}):
        return open({str(tmp_path / "struck")!r}, "w").close()
    return n / 2
"""
    fork = proposed(later={"src/calc/__init__.py": once})
    assert [fork.verdict(expect=1)[0] for _ in range(2)] == ["still-broken"] * 2


def test_a_runner_that_stops_at_the_first_failure_hides_no_case(proposed):
    five = ODD.replace("odd", "five").replace("3), 1.5", "5), 2.5")
    later = {"src/calc/__init__.py": "def half(n):\n    return n / 2 if n < 5 else n // 2\n"}
    tests = TESTS | {"command": [*PYTEST, "-x", "{tests}"]}
    fork = proposed(fix=FIX | {FILE: FIX[FILE] + five}, later=later, tests=tests)
    verdict, reason = fork.verdict(expect=3)
    assert verdict == "inconclusive" and "test_five failed" in reason


def test_shipped_code_in_a_folder_named_test_is_not_rolled_back(proposed):
    halves = "from calc.test.scale import apply\n\n\ndef half(n):\n    return apply(n {} 2)\n"
    first = {"src/calc/halves.py": halves.format("//"), "src/calc/test/scale.py": "apply = float\n"}
    fix = FIX | {"src/calc/halves.py": halves.format("/")}
    fork = proposed(first=FIRST | first, fix=fix, later={"src/calc/test/scale.py": "apply = int\n"})
    assert fork.verdict(expect=1)[0] == "still-broken"


@pytest.mark.parametrize("leave_out", ["all", "proposed"])
def test_a_carried_patch_that_keeps_its_tests_from_loading_is_broken(tmp_path, leave_out):
    fork = Library(tmp_path, leave_out=leave_out)
    fork.edit(f"patches/{PATCH}", "+    return n / 2", "+    return n / 2\n+from os import gone")
    fork.edit(f"patches/{PATCH}", "@@ -1,2 +1,2 @@", "@@ -1,2 +1,3 @@")
    assert fork.verdict(expect=1)[0] == "broken"


def test_a_row_that_the_fix_added_to_a_table_is_its_own(tmp_path):
    table = OLD_TESTS + "\n\nROWS = [\n    (2, 1),\n{}]\n\n\n"
    table += (
        '@pytest.mark.parametrize("n, m", ROWS)\ndef test_rows(n, m):\n    assert half(n) == m\n'
    )
    story = {
        "first": FIRST | {FILE: table.format("")},
        "fix": FIX | {FILE: table.format("    (3, 1.5),\n")},
    }
    fork = Library(tmp_path, leave_out="proposed", **story)
    fork.edit(f"patches/{PATCH}", "+    return n / 2", "+    return int(n / 2)")
    assert fork.verdict(expect=1)[0] == "broken"


def test_a_secret_that_the_runner_shortens_stays_out_of_the_ledger(proposed, monkeypatch):
    monkeypatch.setenv("TOKEN", "hf_" + "AbCdEfGhIjKlMnOpQrStUvWxYz0123456789")
    leak = "\n\ndef test_token():\n    import os\n    assert os.environ['TOKEN'] == 'x' * 40\n"
    fork = proposed(fix=FIX | {FILE: FIX[FILE] + leak}, env={"TOKEN": "${TOKEN}"})
    fork.gate()
    receipt = max((fork.root / "ledger").glob("*-gated-*")).read_text()
    assert "${TOKEN}" in receipt and "AbCdEf" not in receipt and "456789" not in receipt


def test_a_fix_whose_test_was_only_moved_still_retires(proposed):
    later = {FILE: None, "tests/test_other.py": FIX[FILE]}
    assert proposed(later=later).verdict()[0] == "retirable"


def test_the_fixs_change_is_merged_into_the_pins_own_file(proposed):
    newer = "from calc.extra import more\n" + OLD_TESTS
    before = {"src/calc/extra.py": "more = 1\n", FILE: newer}
    fork = proposed(before=before, fix=FIX | {FILE: newer + ODD}, add=("--path", "src"))
    assert fork.verdict()[0] == "retirable"


def test_cases_that_fail_both_ways_are_reported_and_ignored(proposed):
    never = "\n\ndef test_network():\n    assert False\n"
    gated = proposed(fix=FIX | {FILE: FIX[FILE] + never}).gate()
    assert gated.verdicts == {PATCH: "retirable"}
    assert "are ignored\n  tests.test_half::test_network" in gated.text


@pytest.mark.parametrize(
    ("test", "verdict", "code"),
    [
        (OLD_TESTS + ODD.replace("3), 1.5", "2), 1"), "blind", 1),
        (SKIPPED, "inconclusive", 3),
        (OLD_TESTS + ODD.replace("def ", "@pytest.mark.xfail\ndef "), "inconclusive", 3),
        (OLD_TESTS + ODD.replace("1.5", "9"), "inconclusive", 3),
        ("import not_installed\n" + FIX[FILE], "inconclusive", 3),
        (FIX[FILE].replace("\n\n\n", "\n1 / (half(1) * 2)\n", 1), "inconclusive", 3),
    ],
    ids=["passes", "skipped", "xfail", "fails", "never loads", "loads only with it"],
)
def test_tests_that_have_not_seen_the_bug_retire_nothing(proposed, test, verdict, code):
    fork = proposed(fix=FIX | {FILE: test})
    assert fork.verdict(expect=code)[0] == verdict
    fork.refuses("retire", saying="cannot be retired")


def test_blind_tests_do_not_bar_a_waiver(proposed):
    run = {"name": "runs", "repeat": 1, "command": [sys.executable, "-Sc", "import calc"]}
    fork = proposed(fix=FIX | {FILE: OLD_TESTS + "# tidy\n"}, probes=[run], env=ENV)
    assert fork.verdict(expect=1)[0] == "blind"
    fork.configure(waivers={"0001": "upstream has no test of it"})
    assert fork.verdict()[0] == "waived"
    fork("retire")
    assert fork.events("retired")[0]["evidence"] == ["waiver"]


def test_a_file_that_cannot_load_counts_if_it_lacks_what_the_patch_adds(proposed):
    test = "from calc.halves import third\n\n\ndef test_third():\n    assert third(3) == 1\n"
    source = FIXED + "\n\ndef third(n):\n    return n / 3\n"
    gated = proposed(fix={"src/calc/halves.py": source, "tests/test_third.py": test}).gate()
    assert gated.json["patches"][0]["cases"] == ["tests.test_third::test_third"]


def test_a_failure_that_does_not_repeat_does_not_count(proposed, tmp_path):
    flaky = f"""

def test_flaky():
    import os
    if half(3) != 1.5 and not os.path.exists({str(tmp_path / "failed")!r}):
        open({str(tmp_path / "failed")!r}, "w").close()
        assert False
"""
    assert proposed(fix=FIX | {FILE: OLD_TESTS + flaky}).verdict(expect=3)[0] == "inconclusive"


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (None, "cannot run no-such-runner"),
        ("echo out of cheese; exit 4", "exited with 4 and wrote no report"),
        ("echo out of cheese; echo '<testsuite' >{junit}", "is not JUnit XML"),
        ("echo out of cheese; echo '<testsuites/>' >{junit}", "holds no case"),
        ("echo out of cheese; sleep 60", "did not end within 0.5 s"),
    ],
)
def test_a_run_that_tells_nothing(proposed, script, said):
    command = ["sh", "-c", script, "{junit}"] if script else ["no-such-runner", "{junit}"]
    fork = proposed(tests={"command": [*command, "{tests}"], "timeout": 0.5})
    gated = fork.gate(expect=3)
    assert gated.verdicts == {PATCH: "inconclusive"}
    assert said in gated.text and "could not tell" in gated.text
    assert f"{{junit}} {FILE}" in gated.text
    assert script is None or "\n    out of cheese" in gated.text
    fork.refuses("retire", saying="could not tell")


@pytest.mark.parametrize("build", [None, ["sh", "-c", "cat src/calc/*.py >all"]])
def test_tests_that_import_an_installed_copy(proposed, tmp_path, build):
    write_files(tmp_path / "site", FIRST | FIX)
    env = ENV | {"PYTHONPATH": str(tmp_path / "site/src")}
    fork = proposed(tests=TESTS | {"env": env}, build=build)
    assert fork.verdict(expect=None)[0] in ("inconclusive", "blind")  # the latter without atimes
    fork.refuses("retire", saying="cannot be retired")


@pytest.mark.parametrize(("leave_out", "verdict"), [("all", "harmful"), ("proposed", "broken")])
def test_a_carried_patch_that_fails_its_tests(tmp_path, leave_out, verdict):
    fork = Library(tmp_path, leave_out=leave_out)
    assert fork.verdict()[0] == {"all": "required", "proposed": "passes"}[leave_out]
    fork.edit(f"patches/{PATCH}", "+    return n / 2", "+    return n / 3")
    assert fork.verdict(expect=1)[0] == verdict


@pytest.mark.parametrize("leave_out", ["all", "proposed"])
def test_a_carried_patch_whose_cases_are_skipped_ships_unjudged_on_another_pass(
    tmp_path, leave_out
):
    skipped = FIX[FILE] + "\n\npytestmark = pytest.mark.skip\n"
    fork = Library(tmp_path, fix=FIX | {FILE: skipped}, leave_out=leave_out, env=ENV)
    assert fork.verdict(expect=3)[0] == "inconclusive"
    assert covering_receipt(Context(fork.root)).refusal
    fork.configure(
        probes=[{"name": "runs", "repeat": 1, "command": [sys.executable, "-Sc", "import calc"]}]
    )
    fork.gate()
    receipt = covering_receipt(Context(fork.root))
    assert receipt.passed and "was skipped" in receipt.unjudged[PATCH]


def test_a_case_that_once_counted_is_not_ignored_when_it_fails_both_ways(tmp_path):
    fork = Library(tmp_path)
    fork.gate()
    fork.edit(f"patches/{PATCH}", "+    return n / 2", "+    return int(n / 2)")
    assert fork.verdict(expect=1)[0] == "broken"


def test_a_servers_candidate_still_needs_traffic(proposed):
    shop = {"__main__": MAIN, "price": "TOTAL = 3\n", "name": "TEXT = ''\n", "quirks": ""}
    first = FIRST | {f"shop/{name}.py": text for name, text in shop.items()}
    fork = proposed(first=first, server=True, command=[sys.executable, "-Sm", "shop", "{port}"])
    assert "a boot alone is not a pass" in fork.gate(expect=1).text
    fork.refuses("retire", saying="did not pass")
    fork.configure(probes=[general_probe()])
    assert fork.gate().json["boots"] == 1
    fork("retire")
    assert fork.events("retired")[0]["evidence"] == ["tests", "traffic"]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"tests": {"command": ["pytest"]}}, "must write JUnit XML to {junit}"),
        ({"probes": [general_probe()]}, "general needs a server"),
        ({"probes": [{"name": "tests:x", "command": ["true"]}]}, "are for upstream's tests"),
        ({"incremental": True}, "has no build to speed up"),
    ],
)
def test_a_mistake_in_the_settings(tmp_path, settings, said):
    fork = Library(tmp_path)
    fork.configure(**settings)
    fork.refuses("gate", saying=said, expect=2)
    assert "fork.yaml:" in fork("gate", expect=2).text


def test_a_test_that_add_set_aside_still_guards_the_patch(tmp_path):
    """Upstream's whole file would not load on the pin."""
    later = OLD_TESTS + "\n\nfrom calc.later import test_later\n"
    before = {FILE: later, "src/calc/later.py": "def test_later():\n    pass\n"}
    fork = Library(tmp_path, before=before, fix=FIX | {FILE: later + ODD})
    assert "def test_odd" not in (fork.root / "patches" / PATCH).read_text()
    assert fork.verdict()[0] == "required"
    fork("bump", "v2")
    assert fork.verdict()[0] == "retirable"
