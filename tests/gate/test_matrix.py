"""Arms that run on other machines, and their results joined into one receipt."""

import re
import shutil
from xml.etree import ElementTree

import pytest

from tests.gate.shop import NAME, PRICE, Fork, general_probe, name_probe, price_probe

ARMS = ["candidate", "minus-0002-name", "control-v1", "control-v1-minus-0001-price"]


@pytest.fixture(scope="module")
def spread(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spread")
    fork = Fork(folder, shop, shop.patches, [price_probe(), name_probe()], env={"EVERY": "2"})
    fork("bump", "v2")
    for arm in fork("gate", "--list-arms").json:
        machine = fork.copy_to(folder / arm)
        machine("gate", "--arm", arm, "--out", folder / "results" / arm / "result.json")
        machine.refuses("retire", saying="no receipt")
    return fork, folder / "results"


@pytest.fixture
def fork(spread, tmp_path):
    return spread[0].copy_to(tmp_path / "fork")


@pytest.fixture
def results(spread, tmp_path):
    return shutil.copytree(spread[1], tmp_path / "results")


def test_all_arms_joined_retire_even_a_bug_that_strikes_sometimes(fork, results):
    gated = fork.gate("--join", results)
    assert list(gated.arms) == ARMS
    assert gated.verdicts == {PRICE: "retirable", NAME: "required"}
    fork("retire")


@pytest.mark.parametrize("arm", ARMS)
def test_a_missing_arm_is_never_a_pass(fork, results, arm):
    shutil.rmtree(results / arm)
    gated = fork.gate("--join", results, expect=3)
    assert not gated.json["passed"]
    assert gated.arms[arm]["state"] == "missing"
    fork.refuses("retire", saying="no result for")


def test_results_of_an_overlay_that_has_changed_are_left_out(fork, results):
    fork.edit(f"patches/{NAME}", '"Shop"', '"Shop" ')
    gated = fork.gate("--join", results, expect=3)
    assert {arm["state"] for arm in gated.arms.values()} == {"missing"}
    assert "before this one changed" in gated.text


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda text: text.replace('"rounds": ', '"rounds": 1'), "changed after it was written"),
        (lambda text: text[:100], "is not an arm's result"),
    ],
)
def test_a_damaged_result_is_left_out(fork, results, damage, said):
    path = results / "candidate" / "result.json"
    path.write_text(damage(path.read_text()))
    assert said in fork.gate("--join", results, expect=3).text


def test_an_old_result_cannot_be_joined_again_over_a_newer_run(fork, results):
    fork.gate()
    assert "is older than a run" in fork.gate("--join", results, expect=3).text


def test_a_failed_attempt_is_not_made_up_for_by_a_later_one(make_fork, tmp_path):
    fork = make_fork(price_probe(guards=[]))
    (fork.weather / "price").touch()
    fork("gate", "--arm", "candidate", "--out", tmp_path / "first.json", expect=1)
    (fork.weather / "price").unlink()
    fork("gate", "--arm", "candidate", "--out", tmp_path / "second.json")
    fork.gate("--join", tmp_path / "first.json", tmp_path / "second.json", expect=1)


def test_junit_fails_where_the_gate_does_and_not_for_an_arm_that_should_fail(fork, results):
    fork.gate("--join", results, "--junit", "out/report.xml")
    report = ElementTree.parse(fork.root / "out/report.xml").getroot()
    assert [suite.get("name") for suite in report] == ["verdicts", *ARMS]
    assert [report.get(key) for key in ("tests", "failures", "errors")] == ["8", "0", "0"]

    fork.configure(probes=[general_probe(name="<\x1b>", http={"path": "/die"})])
    fork.gate("--junit", "out/report.xml", expect=1)
    report = ElementTree.parse(fork.root / "out/report.xml").getroot()
    assert [case.get("name") for case in report.findall(".//failure/..")] == [PRICE, "<\\x1b>"]


def test_arm_names_are_distinct_and_safe_for_files_and_artifacts(make_fork, shop):
    names = ["a:b.patch", "A|b.patch"]
    patches = dict(zip(names, shop.patches.values(), strict=True))
    arms = make_fork(general_probe(guards=names), patches=patches)("gate", "--list-arms").json
    assert len({arm.lower() for arm in arms}) == 3
    assert all(re.fullmatch(r"[A-Za-z0-9._-]+", arm) for arm in arms)


@pytest.mark.parametrize(
    "arguments",
    [["--arm", "nonesuch"], ["--join"], ["stray"], ["--out", "x"], ["--prebuilt"], ["--jobs=0"]],
)
def test_bad_usage(fork, arguments):
    fork.refuses("gate", *arguments, saying="hint:", expect=2)


@pytest.mark.parametrize("flags", [["--junit"], ["--arm=candidate", "--out"]])
def test_a_report_replaces_only_an_empty_file_or_its_own_kind(make_fork, tmp_path, flags):
    fork = make_fork(price_probe(guards=[]))
    fork.refuses("gate", *flags, fork.root / "fork.yaml", saying="would be overwritten", expect=2)
    (tmp_path / "report").touch()
    for _ in range(2):
        fork.gate(*flags, tmp_path / "report")
