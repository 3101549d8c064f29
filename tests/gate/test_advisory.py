"""Advisory probes and profiles are run and reported, and change nothing else."""

from xml.etree import ElementTree

from tests.gate.shop import PRICE, general_probe, price_probe, probe

DIES = {"command": ["sh", "-c", "echo no such kernel; exit 7", "{port}"], "advisory": True}


def states(gated):
    return {each["probe"]: (each["state"], each["change"]) for each in gated.json["advisories"]}


def test_they_cannot_crash_poison_or_fail_what_counts(make_fork, tmp_path):
    fork = make_fork(
        probe("warms", "/warm", "ok", advisory=True),  # it would hide the bug
        probe("fatal", "/die", "ok", advisory=True),
        probe("stock", "/stock", "ok"),
        price_probe(),
        probe("item", "/item", "in", advisory=True),  # it needs `stock`
        general_probe(profile="dies"),
        probe("unready", "/any", "ok", profile="absent"),
        profiles={"dies": DIES, "absent": {"advisory": True, "before": ["false"]}},
        log={"must_not_appear": ["no such kernel"]},
    )
    gated = fork.gate("--junit", tmp_path / "gate.xml")
    assert gated.verdicts == {PRICE: "required"}
    assert {name: state for name, (state, _) in states(gated).items()} == {
        "warms": "passing",
        "fatal": "failing",
        "item": "passing",
        "general": "failing",
        "unready": "unknown",
    }
    assert "exited with status 7 before it was ready | no such kernel" in gated.text
    assert list(gated.requests("minus-0001-price")) == ["stock", "price"]
    totals = ElementTree.parse(tmp_path / "gate.xml").getroot().attrib
    assert (totals["failures"], totals["errors"], totals["skipped"]) == ("0", "0", "3")


def test_every_report_says_when_one_starts_or_stops_failing(make_fork, tmp_path, monkeypatch):
    fork = make_fork(general_probe(), probe("price", "/price", "3", advisory=True))
    assert states(fork.gate()) == {"price": ("passing", None)}
    (fork.weather / "price").touch()
    assert states(fork.gate()) == {"price": ("failing", "started")}
    (fork.weather / "price").unlink()
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    gated = fork.gate("--junit", tmp_path / "gate.xml")
    assert states(gated) == {"price": ("passing", "stopped")}
    for text in (gated.text, *((tmp_path / n).read_text() for n in ("gate.xml", "summary.md"))):
        assert "advisory price stopped failing since the last gate" in text


def test_alone_they_guard_nothing_and_never_pass(make_fork):
    gated = make_fork(price_probe(advisory=True)).gate(expect=1)
    assert gated.verdicts == {PRICE: "unprobed"}
    assert "only advisory probes send real requests" in gated.text
    assert list(gated.arms) == ["candidate"]


def test_marking_a_failing_guard_advisory_retires_nothing(make_fork):
    """At v2.1 the bug is back, but the weaker guard's profile does not meet it."""
    fork = make_fork(price_probe(), general_probe(), at="v2.1")
    fork.configure(probes=[price_probe(advisory=True), general_probe()], waivers={"0001": "hard"})
    assert fork.gate(expect=3).verdicts == {PRICE: "inconclusive"}
    fork.refuses("retire", saying="is advisory, but was written for it")

    weaker = price_probe(name="weaker", profile="off")
    profiles = {"off": {"env": {"FEATURE": "off"}, "until": {"v1": {"env": {"FEATURE": "on"}}}}}
    fork.configure(probes=[price_probe(), weaker], profiles=profiles, waivers={})
    assert fork.gate(expect=1).verdicts == {PRICE: "still-broken"}
    fork.configure(probes=[probe("renamed", "/price", "3", advisory=True), weaker])
    assert fork.gate(expect=3).verdicts == {PRICE: "inconclusive"}
    fork.refuses("retire", saying="renamed is advisory")


def test_a_profile_needs_no_probe_and_one_that_never_boots_holds_nothing_up(make_fork):
    profiles = {"dies": DIES, "named": DIES, "boots": {"advisory": True}}
    probes = price_probe(), price_probe(name="unsent", profile="named")
    fork = make_fork(*probes, profiles=profiles, at="v2")
    gated = fork.gate()
    assert states(gated) == {
        "unsent": ("failing", None),
        "boot:dies": ("failing", None),
        "boot:boots": ("passing", None),
    }
    assert fork("retire", "--json").json["retired"] == [PRICE]
