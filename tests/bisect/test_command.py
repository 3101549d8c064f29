"""`fork bisect` on real git and real servers."""

import re
import shlex
import sys

import pytest

from fork.gate.plan.make_plan import RoundBudget
from fork.operations.bisect.answers import (
    CommitAnswer,
    Symptom,
    budget_for,
    held_against,
    judged_by,
    limits_between,
)
from tests.bisect.history import STOCK
from tests.gate.shop import MAIN, NAME, Fork, name_probe, probe
from tests.gate.stalling import stalled_gate
from tests.support.repo import contents

PRICE = probe("price", "/price", "3")


def advised(ran):
    return shlex.split(re.search(r"^next: `fork ([^`]+)`", ran.text, re.MULTILINE)[1])


def test_from_a_failed_gate_to_the_regression_to_its_repair(make_fork, history):
    fork = make_fork(PRICE)
    fork.edit("fork.yaml", str(history.path), history.url)
    fork("bump", "v2")
    assert "`fork bisect price v1 v2`" in fork("gate", expect=1).text
    before = contents(fork.root)
    broke = fork("bisect", "price", "v1", "v2", "--json")
    expected = {"commit": history.rounding, "subject": "Round down", "pull_request": 7}
    assert expected.items() <= broke.json.items()
    assert broke.json["steps"] == len(re.findall(r"step \d+, about \d+ steps? left", broke.err))
    assert broke.err.count("... fetching") <= len(broke.json["tried"]) + 2

    mended = fork(*advised(broke))
    assert f"price first passes at {history.repair[:9]}" in mended.out
    assert "pull request  #9" in mended.out
    assert contents(fork.root) == before
    assert list(fork.root.glob(".fork/[ab]*/*")) == []
    fork(*advised(mended))
    fork("gate")


def test_a_guard_passes_with_its_patch_and_finds_upstreams_fix_without(make_fork, history):
    fork = make_fork(name_probe(), patches=[NAME])
    agreeing = fork("bisect", "name", "v2", "v3", "--json", expect=1)
    assert [each["carried"] for each in agreeing.json["tried"]] == [[NAME], []]
    assert (agreeing.json["commit"], agreeing.json["steps"]) == (None, 0)
    found = fork(*advised(agreeing), "--json")
    assert found.json["commit"] == history.spelling
    assert f"nothing to add: {NAME}" in found.err


def test_commits_that_a_proposed_patch_does_not_fit_are_skipped_and_listed(make_fork, history):
    fork = make_fork(PRICE, patches=[NAME])
    fork.edit("fork.yaml", str(history.path), history.url)
    fork("bump", "v3")
    ran = fork("bisect", "price", "v2", "v3", "--json", expect=3)
    assert 0 < ran.err.count("file version") <= len(ran.json["tried"])
    assert ran.json["commit"] is None
    assert sorted(ran.json["skipped"]) == sorted([history.rewrite, history.repair])
    assert ran.json["candidates"] == [history.rewrite, history.repair, history.unquoted]
    assert f"{NAME} does not fit shop/name.py" in ran.err
    assert f"--without {NAME}" in ran.err


def test_a_known_failure_is_sent_after_the_probes_before_it(make_fork, history):
    """Asking for /warm first would hide the bug, and it comes later."""
    item = probe("item", "/item", "in", xfail=True, advisory=True)
    fork = make_fork(probe("stock", "/stock", "ok"), item, PRICE, probe("warm", "/warm", "ok"))
    assert "passes at both" in fork("bisect", "item", "v1", "v2", expect=1).out
    assert fork("bisect", "price", history.rewrite, history.repair, "--json").json["steps"] == 0


def test_a_change_on_the_old_release_branch_alone(make_fork, history):
    fork = make_fork(probe("item", "/item", "sold out"))
    ran = fork("bisect", "item", "v1", f"{history.stock}^")
    assert f"first passes at {history.git('rev-parse', 'v1^')[:9]}" in ran.out
    assert "v1 has it" in ran.out


def line_of(upstream, folder, mains, probes, **gate):
    """A release, a commit for each of the other `mains`, and a release."""
    files = {"shop/price.py": "TOTAL = 3\n", "shop/name.py": "TEXT = ''\n"}
    files["shop/quirks.py"] = "ROUNDS_DOWN = False\n"
    commits = [
        upstream.commit(f"Change {n}", files | {"shop/__main__.py": text})
        for n, text in enumerate(mains)
    ]
    upstream.git("tag", "v1", commits[0])
    upstream.git("tag", "v2")
    return Fork(folder, upstream, {}, probes, **gate), commits


def test_a_pick_that_main_has_too_is_not_blamed(upstream, tmp_path):
    mended = MAIN.replace(*STOCK)
    mains = [MAIN, mended, mended.replace('"/stock" in', '"/stock" not in')]
    fork, commits = line_of(upstream, tmp_path, mains, [probe("item", "/item", "sold out")])
    upstream.git("checkout", "-q", "-b", "1.x", "v1")
    upstream.git("cherry-pick", "-x", commits[1])
    for number in range(4):
        upstream.commit("Add notes", {"NOTES": str(number)})
    upstream.git("tag", "v1.1")
    upstream.git("checkout", "-q", "main")
    assert fork("bisect", "item", "v1.1", "v2", "--json").json["commit"] == commits[2]


def test_commits_that_do_not_build_or_start_are_skipped(upstream, tmp_path):
    broken = MAIN.replace('happens("price")', "True")
    mains = [MAIN, "exit(1)\n", "no build\n", broken]
    build = ["grep", "-q", "exit", "shop/__main__.py"]
    fork, commits = line_of(upstream, tmp_path, mains, [PRICE], build=build)
    ran = fork("bisect", "price", "v1", "v2", "--json", expect=3)
    assert (ran.json["candidates"], set(ran.json["skipped"])) == (commits[1:], set(commits[1:3]))
    assert "`build` ended with status 1" in ran.err and "before it was ready" in ran.err


def test_a_failure_that_is_rare_gets_more_rounds(upstream, tmp_path):
    def failing(every):
        return MAIN.replace('happens("price")', "True").replace('"EVERY", 1', f'"EVERY", {every}')

    mains = [MAIN, MAIN, failing(9), failing(2)]
    fork, commits = line_of(upstream, tmp_path, mains, [PRICE])
    assert fork("bisect", "price", "v1", "v2", "--json").json["commit"] == commits[2]
    assert "raise `--rounds`" in fork("bisect", "price", "v1", commits[2], expect=1).out


def test_each_commit_is_launched_as_it_needs(upstream, tmp_path):
    renamed = MAIN.replace("sys.argv[1]", "sys.argv[2]")
    mains = [MAIN, renamed, renamed.replace('happens("price")', "True")]
    mains += [mains[-1]] * 3
    old = [sys.executable, "-S", "-m", "shop", "{port}"]
    launch = {"command": [*old[:-1], "--port", "{port}"], "until": {"v1": {"command": old}}}
    fork, commits = line_of(upstream, tmp_path, mains, [PRICE], **launch)
    ran = fork("bisect", "price", "v1", "v2", "--json")
    assert (ran.json["commit"], ran.json["skipped"]) == (commits[2], [])


def test_a_comparison_finds_the_change_and_then_its_repair_among_other_changes(upstream, tmp_path):
    def replying(size, version):
        reply = f'{{"id": "%s", "size": {size}, "version": {version}}}'
        return MAIN.replace('return "3"\n', f"return {reply!r} % os.urandom(8).hex()\n")

    compared = {"name": "sizes", "http": {"path": "/price"}, "compare": {}, "repeat": 1}
    fork, commits = line_of(
        upstream, tmp_path, [replying(3, 1), replying(2, 1), replying(2, 2)], [compared]
    )
    upstream.commit("Start 3", {"shop/__main__.py": replying(2, 3)})
    repair = upstream.commit("Count it all", {"shop/__main__.py": replying(3, 3)}, tag="v3")
    broke = fork("bisect", "sizes", "v1", "v2")
    assert f"sizes first differs from v1 at {commits[1][:9]}" in broke.out
    assert "$.size in 1 reply: was 3, is 2" in broke.out
    assert "v2 also differs in ways that this commit does not explain" in broke.text
    assert advised(fork(*advised(broke))) == ["add", repair[:12]]


def test_a_comparison_is_not_misled_by_a_broken_commit_or_a_rare_difference(upstream, tmp_path):
    def replying(every):
        reply = f"'{{\"size\": %d}}' % (Handler.count % {every} > 0)"
        return MAIN.replace('return "3"\n', f"return {reply}\n")

    broken = replying(6).replace("/error", "/price")
    compared = {"name": "sizes", "http": {"path": "/price"}, "compare": {}, "repeat": 4}
    mains = [replying(999), replying(6), broken, replying(2)]
    fork, commits = line_of(upstream, tmp_path, mains, [compared])
    ran = fork("bisect", "sizes", "v1", "v2", "--json")
    assert (ran.json["commit"], ran.json["skipped"]) == (commits[1], [commits[2]])
    assert "it fails otherwise: GET /price status 500" in ran.err


def test_a_proposed_workaround_is_in_force_until_its_fix_lands(history, tmp_path):
    """It hides the bug, so no commit fails unless it is left out."""
    spared = {"reason": "rounding", "until": history.repair, "env": {"FEATURE": "off"}}
    fork = Fork(tmp_path, history, {}, [PRICE], {"workarounds": {"no-feature": spared}})
    fork("bump", "v3")
    ends = ("bisect", "price", history.rewrite, "v3", "--json")
    assert [each["carried"] for each in fork(*ends, expect=1).json["tried"]] == [["no-feature"], []]
    assert fork(*ends, "--without", "no-f").json["commit"] == history.repair


def test_a_killed_bisect_is_taken_up_but_only_for_the_same_question(upstream, tmp_path):
    broken = MAIN.replace('happens("price")', "True")
    stalling = MAIN.replace('path == "/wait"', 'path == "/any"')
    probes = [probe("first", "/any", "ok", repeat=1), PRICE]
    fork, commits = line_of(upstream, tmp_path, [MAIN, stalling, broken], probes)
    with stalled_gate(fork, ("bisect", "price", "v1", "v2")) as running:
        running.kill()

    def resumed():
        ran = fork("bisect", "price", "v1", "v2", "--json")
        assert ran.json["commit"] == commits[2]
        return [each["resumed"] for each in ran.json["tried"]]

    fork.edit("fork.yaml", "/any", "/other")
    assert resumed() == [False, False, False]
    fork.edit("fork.yaml", "/other", "/any")
    assert resumed() == [True, True, False]
    assert list(fork.root.glob(".fork/[ab]*/*")) == []


@pytest.mark.parametrize(
    ("arguments", "code", "saying"),
    [
        ("prize v1 v2", 2, "name one of its probes: price"),
        ("price v1 v2.0", 2, "did you mean v2"),
        ("price v3 main", 2, "are the same commit"),
        ("price v1 v2 --without 0009", 2, "0009"),
        ("price v1 v2 --baseline v1", 2, "--baseline needs `compare`"),
        ("price v1 v2~1^1^", 3, "SyntaxError"),
    ],
)
def test_what_cannot_be_bisected(make_fork, arguments, code, saying):
    make_fork(PRICE).refuses("bisect", *arguments.split(), saying=saying, expect=code)


@pytest.mark.parametrize(
    ("failed", "boots", "usual", "expected"),
    [
        (5, 1, (5, 1), (5, 1)),
        (1, 1, (5, 1), (496, 1)),
        (4, 1, (5, 1), (8, 1)),
        (5, 1, (5, 3), (5, 3)),
        (5, 2, (5, 3), (5, 12)),
    ],
)
def test_the_rounds_and_boots_that_a_pass_needs(failed, boots, usual, expected):
    end = CommitAnswer("c", "bug", rounds=5, failed_rounds=failed, boots=boots)
    assert budget_for(end, RoundBudget(*usual)) == RoundBudget(*expected)


@pytest.mark.parametrize(
    ("outcome", "at_the_end", "passes"),
    [("failed", "bug", None), ("failed", "failed", False), ("bug", "failed", False)],
)
def test_another_failure_says_nothing_of_the_bug(outcome, at_the_end, passes):
    assert (
        held_against(CommitAnswer("c", outcome), CommitAnswer("end", at_the_end)).passes is passes
    )


@pytest.mark.parametrize(
    ("baseline", "old", "new", "commit", "passes"),
    [
        ({}, {}, {"size": 200}, {"size": 1}, False),
        ({}, {}, {"size": 200}, {"version": 200}, True),
        ({"id": 1}, {"id": 1}, {"id": 9, "size": 1}, {"id": 9}, True),
        ({}, {"size": 200}, {"version": 200}, {"version": 200}, True),
        ({}, {"size": 200}, {"size": 2}, {"size": 3}, True),
        ({}, {"size": 200}, {"size": 2}, {"size": 190}, False),
        ({}, {"size": 200}, {"size": 190}, {}, None),
    ],
)
def test_only_what_tells_the_ends_apart_fails_a_commit(baseline, old, new, commit, passes):
    *ends, tried = (
        CommitAnswer("c", "bug", symptoms=[Symptom(*each, "") for each in found.items()])
        for found in (baseline, old, new, commit)
    )
    limits = limits_between(*ends)
    assert (judged_by(tried, limits).passes if limits else None) is passes
