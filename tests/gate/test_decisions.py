"""The gate's decisions, as tables."""

from fractions import Fraction
from math import comb

import pytest

from fork.errors import Exit
from fork.gate.config.launch import fill, launch_of
from fork.gate.decide.controls import boot_rate_of, observe, rate_of
from fork.gate.decide.retirement import GateAnswer, may_retire
from fork.gate.decide.sampling import miss_chance, rounds_needed
from fork.gate.decide.verdicts import PatchResults, exit_code, on_carried, on_proposed
from fork.gate.images import dockerfile
from fork.gate.images.build import installed_at
from fork.gate.images.context import write_context
from fork.gate.plan.arms import BuildSpec
from fork.gate.runtimes.docker import container_options
from fork.history.model import History
from fork.ledger.receipts import ArmResult, Control, ProbeResult, Verdict
from fork.overlay.config.model import Gate, Profile, Ready
from fork.overlay.overlay import load
from fork.series.patches import patches_of
from tests.gate.shop import NAME, PRICE
from tests.support.repo import contents, write_files


def arm(outcome, role="candidate", rounds=5):
    """None is an arm that could not be built here."""
    if outcome is None:
        return ArmResult(role, role, "v1", "", "undetermined", faults=["no engine"])
    failed, bug = rounds * (outcome != "passed"), rounds * (outcome == "bug")
    tried = ProbeResult("p", "", outcome, "why", rounds, failed, bug, rounds, rounds, failed)
    return ArmResult(role, role, "v1", "", "ran", probes=[tried])


OUTCOMES = ("passed", "bug", "failed", None)


@pytest.mark.parametrize("having", OUTCOMES)
@pytest.mark.parametrize("lacking", OUTCOMES)
@pytest.mark.parametrize("candidate", OUTCOMES)
def test_only_one_combination_is_retirable(having, lacking, candidate):
    control = observe("P", "p", "", arm(having, "control-with"), arm(lacking, "control-without"))
    verdict = on_proposed(PatchResults("P", ["p"], arm(candidate), [control])).verdict
    if (having, lacking, candidate) == ("passed", "bug", "passed"):
        assert verdict == "retirable"
    elif candidate == "bug":
        assert verdict == "still-broken"
    else:
        assert verdict == ("blind" if lacking == "passed" else "inconclusive")


@pytest.mark.parametrize(
    ("candidate", "minus", "verdict", "code"),
    [
        ("passed", "bug", "required", 0),
        ("passed", "passed", "disputed", 0),
        ("passed", "failed", "inconclusive", 0),
        ("passed", None, "inconclusive", 0),
        ("bug", "bug", "broken", 1),
        ("failed", None, "broken", 1),
        ("bug", "passed", "harmful", 1),
        ("failed", "passed", "harmful", 1),
        (None, "passed", "inconclusive", 3),
        (None, "bug", "inconclusive", 3),
    ],
)
def test_a_carried_patch(candidate, minus, verdict, code):
    arms = [arm(candidate), arm(minus, "minus")]
    found = on_carried(PatchResults("P", ["p"], arms[0], [observe("P", "p", "", *arms)])).verdict
    assert (found, exit_code(arms, False, [(found, False)])) == (verdict, code)


def test_no_outranks_could_not_tell():
    verdicts = [(Verdict.INCONCLUSIVE, True), (Verdict.BLIND, True)]
    assert exit_code([arm("passed")], False, verdicts) is Exit.NO


def test_a_patch_retires_only_if_landed_and_released():
    allowed = {
        (history.value, verdict.value, refusal)
        for history in History
        for verdict in Verdict
        for refusal in (None, "the candidate failed")
        if may_retire(history, GateAnswer(verdict, "", refusal)) is Exit.OK
    }
    landed = ("ancestor", "cherry-picked", "relanded")
    assert allowed == {(h, v, None) for h in landed for v in ("retirable", "waived")}


@pytest.mark.parametrize(
    ("bugs", "rounds", "needed"),
    [(5, 5, 4), (1, 1, 100), (2, 5, 41), (1, 5, 496), (4, 16, 32), (1, 200, None)],
)
def test_rounds_needed(bugs, rounds, needed):
    assert rounds_needed(bugs, rounds) == needed
    if needed:
        exact = Fraction(comb(rounds, bugs), comb(rounds + needed, bugs))
        assert miss_chance(bugs, rounds, needed) == pytest.approx(float(exact))


@pytest.mark.parametrize("rounds", [1, 5, 16, 50])
@pytest.mark.parametrize("rate", [0.002, 0.01, 0.05, 0.2, 0.5, 0.9])
def test_whatever_a_bugs_rate_it_is_seen_and_then_missed_under_once_in_a_hundred(rounds, rate):
    def chance(bugs):
        in_control = comb(rounds, bugs) * rate**bugs * (1 - rate) ** (rounds - bugs)
        return in_control * (1 - rate) ** max(rounds, rounds_needed(bugs, rounds))

    assert sum(map(chance, range(1, rounds + 1))) < 0.01


def test_too_few_rounds_or_a_lucky_control_do_not_retire():
    lucky = Control("P", "p", "", "v1", "seen", "", rounds=5, bug_rounds=5, run="a")
    unlucky = Control("P", "p", "", "v1", "seen", "", rounds=50, bug_rounds=1, run="b")
    assert rate_of([lucky, lucky, unlucky]) == (6, 55)
    assert on_proposed(PatchResults("P", ["p"], arm("passed"), [lucky])).verdict == "retirable"
    judgement = on_proposed(PatchResults("P", ["p"], arm("passed"), [lucky, unlucky]))
    assert judgement.verdict == "inconclusive"
    assert f"to send {rounds_needed(6, 55)}" in judgement.reason


@pytest.mark.parametrize(("rounds", "verdict"), [(99, "inconclusive"), (100, "retirable")])
def test_a_miss_must_be_rarer_than_one_in_a_hundred(rounds, verdict):
    once = Control("P", "p", "", "v1", "seen", "", rounds=1, bug_rounds=1)
    assert (
        on_proposed(PatchResults("P", ["p"], arm("passed", rounds=rounds), [once])).verdict
        == verdict
    )


@pytest.mark.parametrize("probes", [["p", "rare"], ["rare", "p"]])
def test_each_probe_that_saw_a_bug_must_rule_it_out(probes):
    tried = [ProbeResult(name, "", "passed", rounds=5, requests=5) for name in probes]
    controls = [
        Control("P", "p", "", "v1", "seen", "", rounds=5, bug_rounds=5),
        Control("P", "rare", "", "v1", "seen", "", rounds=5, bug_rounds=1),
    ]
    candidate = ArmResult("candidate", "candidate", "v2", "", "ran", probes=tried)
    assert on_proposed(PatchResults("P", probes, candidate, controls)).verdict == "inconclusive"


@pytest.mark.parametrize(("bug_rounds", "by_boot"), [(5, (1, 2)), (1, None)])
def test_a_clean_run_that_luck_cannot_explain_means_a_bug_of_some_boots(bug_rounds, by_boot):
    seen = Control("P", "p", "", "v1", "seen", "", rounds=5, bug_rounds=bug_rounds, run="a")
    clean = Control("P", "p", "", "v1", "blind", "", rounds=5, run="b")
    assert boot_rate_of([seen, clean]) == by_boot
    judgement = on_proposed(PatchResults("P", ["p"], arm("passed", rounds=10_000), [seen, clean]))
    assert judgement.verdict == ("inconclusive" if by_boot else "retirable")


def test_one_clean_boot_does_not_rule_out_a_crash_at_only_some_boots():
    crashed = Control("P", "p", "", "v1", "seen", "", run="a")
    came_up = Control("P", "p", "", "v1", "blind", "", rounds=5, run="b")
    assert on_proposed(PatchResults("P", ["p"], arm("passed"), [crashed])).verdict == "retirable"
    assert (
        on_proposed(PatchResults("P", ["p"], arm("passed"), [crashed, came_up])).verdict
        == "inconclusive"
    )


@pytest.mark.parametrize(
    ("installed", "place"),
    [
        ({"src/app/": "/lib/app/"}, "/lib/app/x/y.py"),
        ({"src/app": "/lib/app"}, "/lib/app/x/y.py"),
        ({".": "/all", "./src/app/x/": "/x"}, "/x/y.py"),
        ({"./": "/all/"}, "/all/src/app/x/y.py"),
        ({"src/app/x/y.py": "/bin/y"}, "/bin/y"),
        ({"src/ap": "/lib/"}, None),
    ],
)
def test_where_a_file_is_installed(installed, place):
    assert installed_at("src/app/x/y.py", installed) == place


@pytest.mark.parametrize(
    ("rules", "folders"),
    [
        ("", {"app", "models", "patches"}),
        ("/models/\r\n", {"app", "patches"}),
        ("*\n!series\n!./app/main.py\n", {"app", "patches"}),
        ("*\n!**/*.py\n", {"app", "models", "patches"}),
    ],
)
def test_a_build_context_has_the_arms_series_and_leaves_the_overlay_alone(
    make_fork, tmp_path, rules, folders
):
    fork = make_fork(patches=(PRICE, NAME), at="v2")
    write_files(fork.root, {".dockerignore": rules, "models/big": "", "app/main.py": ""})
    before, overlay = contents(fork.root), load(fork.root)
    carried = patches_of(overlay, overlay.series.carried)
    write_context(overlay, BuildSpec("v2", "", carried, {}, "", [], {}, {}), tmp_path / "to", b"")
    assert {path.name for path in (tmp_path / "to").iterdir() if path.is_dir()} == folders
    assert [path.name for path in (tmp_path / "to/patches").iterdir()] == [NAME]
    assert (tmp_path / "to/series").read_text() == f"{NAME}\n"
    assert contents(fork.root) == before


@pytest.mark.parametrize(
    ("source", "is_kept"),
    [(f"patches/{PRICE}", True), ("./patches/0001*", True), ("patches/*", False), ("*", False)],
)
def test_a_patch_that_an_arm_lacks_is_emptied_if_a_copy_would_fail(
    make_fork, tmp_path, source, is_kept
):
    overlay = load(make_fork(patches=(PRICE, NAME)).root)
    recipe = BuildSpec(
        "v1", "", patches_of(overlay, overlay.series.carried[1:]), {}, "", [], {}, {}
    )
    write_context(overlay, recipe, tmp_path / "to", f"COPY {source} /p/".encode())
    lacking = tmp_path / "to/patches" / PRICE
    assert lacking.read_bytes() == b"" if is_kept else not lacking.exists()


def test_reading_a_dockerfile():
    text = (
        b'\xef\xbb\xbfARG REPO="acme/server"\r\nARG TAG\r\n'
        b"from --platform=linux/amd64 ${REPO}:${TAG:-v0} AS Base\r\n"
        b"COPY --chown=1 a.py \\\r\n  # why\r\n  conf/ /app/\r\n"
        b'FROM base\r\nCOPY --from=base /x /y\r\nADD ["b c", "/d"]\r\n'
        b"RUN --mount=type=bind,source=apply.sh,target=/a sh /a"
    )
    assert dockerfile.base_image(text, {}) == "acme/server:v0"
    assert dockerfile.base_image(text, {"TAG": "v2"}) == "acme/server:v2"
    assert dockerfile.copied(text) == ["a.py", "conf/", "b c", "apply.sh"]
    labelled = dockerfile.with_labels(text, {"tag": 'v1"\nRUN $x'})
    assert dockerfile.essentials(labelled) == dockerfile.essentials(text)


@pytest.mark.parametrize(
    ("gpus", "count", "ids"), [("all", -1, []), ("2", 2, []), ("device=0,3", 0, ["0", "3"])]
)
def test_a_profile_asks_the_engine_for_gpus(tmp_path, gpus, count, ids):
    gate = Gate(ready=Ready("/up"), profiles={"big": Profile(gpus=gpus, ready=Ready(timeout=900))})
    launch = launch_of(gate, "big", "v1")
    (request,) = container_options(launch, 80, tmp_path)["host_config"]["device_requests"]
    assert (request.count, request.device_ids, request.capabilities) == (count, ids, [["gpu"]])
    assert launch.ready == Ready("/up", 900)


def test_a_secret_and_a_path_are_never_read_as_placeholders(monkeypatch):
    monkeypatch.setenv("TOKEN", "{port}")
    assert fill("${TOKEN} {tree} {port} {x}", {"port": 1, "tree": "${TOKEN}"}) == (
        "{port} ${TOKEN} 1 {x}"
    )
