"""Each verdict, from real servers on the process runtime."""

import pytest

from tests.gate.shop import NAME, PRICE, general_probe, name_probe, price_probe, probe

CONTROLS = ["control-v1", "control-v1-minus-0001-price"]


def test_a_patch_is_required_then_retired_with_that_run_as_its_control(make_fork):
    fork = make_fork(price_probe(), name_probe(), patches=(PRICE, NAME), at="v1.1")
    first = fork.gate("--jobs=1")
    assert first.verdicts == {PRICE: "required", NAME: "required"}
    assert first.requests("minus-0001-price") == {"price": (5, 5)}

    fork("bump", "v2")
    second = fork.gate()
    assert second.verdicts == {PRICE: "retirable", NAME: "required"}
    assert list(second.arms) == ["candidate", "minus-0002-name"]

    assert fork("retire", "--json").json["retired"] == [PRICE]
    assert fork.series == [NAME]
    assert not (fork.root / "patches" / PRICE).exists()
    assert fork.events("retired")[0]["artifact"] == second.json["artifact"]
    fork("check")


@pytest.mark.parametrize("change", [{"probes": [price_probe(repeat=6)]}, {"env": {"WORD": "a"}}])
def test_a_control_is_not_reused_for_another_probe_or_launch(gated, change):
    assert gated("gate", "--list-arms").json == ["candidate"]
    gated.configure(**change)
    assert gated("gate", "--list-arms").json == ["candidate", *CONTROLS]


def test_a_fix_that_is_in_history_but_does_not_work_is_still_broken(make_fork):
    fork = make_fork(price_probe(), at="v2.1")
    gated = fork.gate(expect=1)
    assert gated.verdicts == {PRICE: "still-broken"}
    assert (gated.json["passed"], gated.json["candidate_passed"]) == (False, False)
    fork.refuses("retire", saying="still-broken")

    fork.configure(probes=[general_probe()], waivers={"0001": "trust me"})
    assert "waiver is refused" in fork.gate(expect=1).text
    fork.refuses("retire", saying="waiver is refused")


def test_a_probe_that_never_reaches_the_bug_is_blind_and_cannot_be_waived_away(make_fork):
    fork = make_fork(general_probe(guards="0001"), at="v2")
    gated = fork.gate(expect=1)
    assert gated.verdicts == {PRICE: "blind"}
    assert gated.json["candidate_passed"]
    fork.refuses("retire", saying="cannot see the bug")

    fork.configure(probes=[general_probe()], waivers={"0001": "trust me"})
    assert fork.gate(expect=1).verdicts == {PRICE: "unprobed"}


def test_a_proposal_needs_a_probe_or_a_waiver(make_fork):
    fork = make_fork(general_probe(), patches=(PRICE, NAME), at="v2")
    assert fork.gate(expect=1).verdicts == {PRICE: "unprobed", NAME: "unprobed"}
    fork.refuses("retire", saying="no probe guards it")

    fork.configure(waivers={"0001": "needs eight GPUs"})
    fork.refuses("retire", saying="waiver of 0001-price.patch is new")
    assert fork.gate().verdicts == {PRICE: "waived", NAME: "unprobed"}
    without_waiver = fork.copy_to(fork.root.with_name("other"))
    without_waiver.configure(waivers={})
    without_waiver.refuses("retire", saying="waiver has been removed")
    assert "needs eight GPUs" in fork("retire").text


def test_carried_patches_can_be_disputed_harmful_or_broken(make_fork):
    fork = make_fork(general_probe(guards="0001"), patches=(PRICE, NAME))
    assert fork.gate().verdicts[PRICE] == "disputed"

    wants_the_old_name = probe("name", "/name", "shop", guards="0002")
    fork.configure(probes=[probe("price", "/price", "4", guards="0001"), wants_the_old_name])
    assert fork.gate(expect=1).verdicts == {PRICE: "broken", NAME: "harmful"}


@pytest.mark.parametrize(
    ("env", "signature", "verdict"),
    [
        ({"AT_BOOT": "total is off"}, "total is off", "retirable"),
        ({"AT_BOOT": "no such device"}, "total is off", "inconclusive"),
        ({"AT_BOOT": "total is off"}, None, "inconclusive"),
        ({"FATAL": "1"}, "total is off", "retirable"),
        ({"FATAL": "1"}, None, "inconclusive"),
        ({"QUIET": "1"}, "total is off", "retirable"),
        ({}, "some other error", "inconclusive"),
    ],
)
def test_a_control_counts_only_if_it_fails_by_the_bug(make_fork, env, signature, verdict):
    fork = make_fork(price_probe(signature=signature), env=env, at="v2")
    gated = fork.gate(expect=0 if verdict == "retirable" else 3)
    assert gated.verdicts == {PRICE: verdict}
    fork("retire", expect=0 if verdict == "retirable" else 1)


def test_a_signature_in_the_log_fails_a_candidate_whose_replies_are_right(make_fork):
    fork = make_fork(price_probe(signature="total is off"), env={"QUIET": "1"}, at="v2.1")
    gated = fork.gate(expect=1)
    assert gated.requests("candidate") == {"price": (5, 0)}
    assert gated.verdicts == {PRICE: "still-broken"}


@pytest.mark.parametrize("path", ["/health", "/health/?deep=1"])
def test_a_probe_of_the_ready_path_guards_nothing_and_passes_nothing(make_fork, path):
    boot = probe("boot", path, "ok", guards="0001", signature="total is off")
    fork = make_fork(boot, env={"AT_BOOT": "total is off"}, at="v2")
    gated = fork.gate(expect=1)
    assert gated.verdicts == {PRICE: "unprobed"}
    assert "a boot alone is not a pass" in gated.text
    fork.refuses("retire", saying="guards nothing")


@pytest.mark.parametrize("probes", [[], [{"name": "idle", "command": ["true"], "repeat": 1}]])
def test_without_a_request_nothing_passes(make_fork, probes):
    fork = make_fork(*probes, waivers={"0001": "no hardware"}, at="v2")
    assert not fork.gate(expect=1).json["candidate_passed"]
    fork.refuses("retire", saying="did not pass")


def test_a_bug_that_strikes_sometimes_earns_the_candidate_more_requests(make_fork):
    fork = make_fork(price_probe(repeat=20), env={"EVERY": "10"}, at="v2")
    gated = fork.gate()
    assert gated.requests(CONTROLS[1]) == {"price": (20, 2)}
    # (20 * 19) / (196 * 195) is the first such share under 1%.
    assert gated.requests("candidate") == {"price": (176, 0)}
    assert gated.json["patches"][0]["miss_chance"] == pytest.approx(380 / (196 * 195))
    assert "chance of a miss: 0.99%" in gated.text


@pytest.mark.parametrize(("signature", "verdict"), [(None, "inconclusive"), ("off", "required")])
def test_with_a_dependent_left_out_too_only_the_signature_counts(
    make_fork, shop, signature, verdict
):
    on_top = "--- a/shop/price.py\n+++ b/shop/price.py\n@@ -1 +1 @@\n-TOTAL = 3\n+TOTAL = 1 + 2\n"
    patches = {PRICE: shop.patches[PRICE], "0002-sum.patch": (on_top, "none")}
    gated = make_fork(price_probe(signature=signature), patches=patches).gate()
    assert gated.arms["minus-0001-price"]["left_out"] == ["0002-sum.patch"]
    assert gated.verdicts[PRICE] == verdict


def test_xfail_is_strict(make_fork):
    fork = make_fork(general_probe(), probe("known", "/name", "Shop", xfail=True))
    assert fork.gate().requests("candidate")["known"] == (5, 5)
    fork("bump", "v3")
    assert "is marked `xfail`, but passed" in fork.gate(expect=1).text
