"""A workaround lives as a patch does."""

import pytest

from tests.gate.shop import NAME, general_probe, name_probe
from tests.gate.workarounds.forms import FORMS, GUARD, amend, entry, rows, with_workaround
from tests.support.repo import Repo, contents, write_files

PAGE = "<!-- forkgate:ledger -->\n<!-- /forkgate:ledger -->\n"


@pytest.mark.parametrize("form", FORMS)
def test_with_no_series_it_is_required_then_retired_then_watched(make_fork, shop, form):
    fork = with_workaround(make_fork, shop, form)
    write_files(fork.root, {"series": None, "upstream.map": None, "FORK.md": PAGE})
    at_first = contents(fork.root)
    assert fork.gate().verdicts == {"spare": "required"}
    assert rows(fork("status", "v1.1", "--json"))["spare"]["action"] == "keep"
    assert fork("releases", "--json").json["releases"][1]["propose"] == ["spare"]

    row = rows(fork("bump", "v2", "--json"))["spare"]
    assert (row["kind"], row["history"], row["action"]) == ("workaround", "ancestor", "propose")
    assert "spare is proposed for retirement" in fork("check", expect=1).text
    fork.refuses("retire", saying="the newest receipt is stale")
    gated = fork.gate()
    assert gated.verdicts == {"spare": "retirable"}
    assert gated.json["patches"][0]["kind"] == "workaround"
    assert list(gated.arms) == ["candidate"], "the first gate's minus arm is its control"

    said = {"env": "FEATURE=off", "args": "--no-feature", "lines": "taken out of shop.conf"}
    assert said[form] in fork("retire").text
    now = contents(fork.root)
    assert now["fork.yaml"].startswith(b"version: 1") and b"workarounds: {}" in now["fork.yaml"]
    assert now["shop.conf"] == b"a = 1\r\nz = 2"
    assert "series" not in now
    assert b"spare (workaround)" in now["FORK.md"] and b"retired at v2" in now["FORK.md"]
    assert "no image to promote" in fork("promote", "--to", "a/b:c", expect=1).text
    fork("check")

    fork("bump", "v2.1")
    fork.gate(expect=1)
    row = rows(fork("ledger", "--json"))["spare"]
    assert (row["kind"], row["state"], row["regressed"]) == ("workaround", "retired", True)
    assert "workaround" in fork("ledger", "--format", "html").out

    fork("restore", "spare")
    now = contents(fork.root)
    assert now["shop.conf"] == at_first["shop.conf"]
    assert now["fork.yaml"].split(b"gate:")[1] == at_first["fork.yaml"].split(b"gate:")[1]
    assert fork.gate().verdicts == {"spare": "required"}


def test_beside_a_patch_and_on_several_machines(make_fork, shop, tmp_path):
    probes = GUARD, name_probe()
    fork = with_workaround(make_fork, shop, "env", *probes, patches=[NAME], leave_out="proposed")
    assert fork.gate().verdicts == {NAME: "passes", "spare": "passes"}
    body = fork("bump", "v2", "--format", "markdown").out
    assert "1 patch and 1 workaround" in body
    arms = fork("gate", "--list-arms").json
    assert arms == ["candidate", "control-v1", "control-v1-minus-spare"]
    for arm in arms:
        fork("gate", "--arm", arm, "--out", tmp_path / "results" / f"{arm}.json")
    assert fork.gate("--join", tmp_path / "results").verdicts["spare"] == "retirable"
    retired = fork("retire", "--json").json
    assert retired["workarounds"] == [
        {"name": "spare", "env": {"FEATURE": "off"}, "args": [], "lines": None}
    ]
    assert [each["name"] for each in fork("status", "v1", "--json").json["regressed"]] == ["spare"]


def test_keep_propose_and_a_waiver(make_fork, shop):
    waivers = {"spare": "needs a GPU"}
    fork = with_workaround(make_fork, shop, "args", general_probe(), waivers=waivers)
    fork.refuses("bump", "v1.1", "--propose", "spare", saying="correct its `until`")
    assert rows(fork("bump", "v2", "--keep", "spa", "--json"))["spare"]["action"] == "keep"
    fork.refuses("retire", "spare", saying="where it is carried")
    carried = (fork.root / "fork.yaml").read_bytes()
    fork("bump", "v2")
    fork("restore", "spare")
    assert (fork.root / "fork.yaml").read_bytes() == carried
    assert fork("bump", "v2", "--gate", "--json").json["retire"]["retired"] == ["spare"]
    assert fork.events("retired")[0]["evidence"] == ["waiver", "traffic"]


def test_it_leaves_only_on_the_record(make_fork, shop):
    fork = with_workaround(make_fork, shop, "lines", general_probe())
    amend(fork, "other", **entry(shop, "env", until="none"))
    Repo(fork.root).commit("Start")
    before = contents(fork.root)
    fork.edit("fork.yaml", "  other:", "  renamed:")
    fork("check", "--base", "HEAD")
    fork.edit("fork.yaml", "FEATURE", "ANOTHER")
    assert "the workaround other left" in fork("check", "--base", "HEAD", expect=1).text

    write_files(fork.root, before)
    assert "FEATURE=off" in fork("drop", "other", "--reason", "unused").text
    fork("drop", "spare", "--reason", "unused")
    assert b"feature" not in contents(fork.root)["shop.conf"]
    fork("check", "--base", "HEAD")
    fork("restore", "spare")
    assert "back into production" in fork("restore", "other").text
    assert before.items() <= contents(fork.root).items()
