"""`leave_out: proposed`: a gate costs what the bump changed, however long the series."""

from tests.gate.shop import NAME, PRICE, name_probe, price_probe, probe


def test_carried_patches_cost_no_arm_until_they_are_proposed(make_fork):
    fork = make_fork(name_probe(), price_probe(), patches=(PRICE, NAME), leave_out="proposed")
    first = fork.gate()
    assert (first.verdicts, list(first.arms)) == ({PRICE: "passes", NAME: "passes"}, ["candidate"])

    fork("bump", "v2")
    planned = fork("gate", "--plan", "--json").json
    assert (planned["builds"], planned["boots"], planned["reused"]) == (3, 3, [])
    assert len(fork.events("gated")) == 1
    second = fork.gate()
    assert (second.verdicts, second.json["boots"]) == ({PRICE: "retirable", NAME: "passes"}, 3)

    again = fork("gate", "--plan", "--json").json
    assert (again["builds"], again["boots"]) == (1, 1)
    reused = {"patch": PRICE, "probe": "price", "tag": "v1", "receipt": second.json["receipt"]}
    assert again["reused"] == [reused]


def test_a_carried_patch_whose_probe_fails_is_broken(make_fork):
    fork = make_fork(probe("price", "/price", "4", guards="0001"), leave_out="proposed")
    assert fork.gate(expect=1).verdicts == {PRICE: "broken"}
