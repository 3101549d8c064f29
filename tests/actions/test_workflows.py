"""The generated workflows' own steps, against a local remote and a stand-in for `gh`."""

import pytest

from tests.actions.protocol import read_commands
from tests.actions.shop import PATCH, SERVER, Shop

BRANCH, WATCH, GATE = "forkgate/bump", "fork-watch.yml", "fork-gate.yml"


@pytest.fixture
def shop(upstream, hub):
    return Shop(upstream, hub)


def test_a_new_tag_becomes_a_pull_request_a_gate_and_a_retirement(upstream, hub):
    shop = Shop(upstream, hub, "deploy/server")
    watch, check = "fork-deploy-server-watch.yml", "fork-deploy-server-check.yml"
    branch = "forkgate/bump-deploy-server"
    shop.release("v1.1rc1", fixed=True)
    results = hub.run(watch, "schedule").results
    assert results == {"look": "success", "audit": "success", "bump": "skipped"}
    assert hub.state["issues"] == []

    shop.release("v1.1")
    log = hub.run(watch, "schedule").log
    assert log.count("... mirroring") == 2, "jobs that may write mirror anew; the other resumes"
    [pull] = hub.pulls
    assert pull["title"] == "Bump deploy-server to v1.1"
    assert f"| {PATCH} | ancestor | present | propose |" in pull["body"]
    [(level, place, _)] = read_commands(hub.run_on_pull_request(check, branch, fails=True).log)
    assert (level, place["file"], place["line"]) == ("error", "deploy/server/series", "1")

    hub.run_dispatched()
    assert hub.subjects(branch) == [
        "Bump upstream from v1.0 to v1.1",
        "Record the gate, which passed",
    ]
    assert [event["kind"] for event in shop.events(branch)] == ["bumped", "gated", "retired"]
    assert hub.read(branch, "deploy/server/series") == ""
    [pull] = hub.pulls
    assert f"| {PATCH} | proposed | retirable |" in pull["body"]
    assert "| propose |" in pull["body"] and "has been started" not in pull["body"]
    assert "Next:" not in pull["body"]
    assert hub.state["statuses"][hub.tip(branch)]["state"] == "success"
    hub.run_on_pull_request(check, branch)

    # After a squash the old branch is still there, and the next release starts from main.
    hub.close(1, merge=True)
    shop.release("v1.2")
    hub.run(watch, "schedule")
    assert [pull["state"] for pull in hub.pulls] == ["MERGED", "OPEN"]
    assert hub.subjects(branch) == ["Bump upstream from v1.1 to v1.2"]


def test_one_issue_follows_the_audit(shop, hub):
    def watch(**options):
        hub.run(WATCH, "schedule", **options)
        strangers, ours = hub.state["issues"]
        assert strangers == lookalike
        return ours

    lookalike = {"number": 1, "state": "OPEN", "app": None, "body": "<!-- forkgate:audit fork -->"}
    with hub.changing() as state:
        state["issues"].append(lookalike)
    shop.upstream.git("merge", "-q", "fix")
    first = shop.upstream.commit("Correct it again", {"prices.py": "TOTAL = 11\n"})
    issue = watch()
    assert issue["body"].startswith(lookalike["body"])
    assert f"fork add {first[:9]}" in issue["body"]
    with hub.changing() as state:
        state["issues"][1]["state"] = "CLOSED"
    assert watch()["state"] == "CLOSED"
    second = shop.upstream.commit("Again", {"prices.py": "TOTAL = 12\n"})
    issue = watch()
    assert issue["state"] == "OPEN" and f"fork add {second[:9]}" in issue["body"]
    hub.push("Mistype it", {"upstream.map": f"{PATCH} 0123456789\n"})
    assert watch(fails=True) == issue
    hub.push("Dismiss it", {"upstream.map": f"{PATCH} {shop.fix} watch={first}\n"})
    assert watch()["state"] == "CLOSED"


def test_a_failed_gate_is_committed_and_nothing_wipes_it(shop, hub):
    shop.release("v1.1", {"server.py": SERVER.format(surcharge=1)}, fixed=True)
    hub.run(WATCH, "schedule")

    def push_meanwhile(job):
        if job == "record":
            hub.switch(BRANCH)
            hub.push("Add a note", {"NOTES": "while the arms ran\n"})

    hub.run_dispatched(fails=True, before_job=push_meanwhile)
    failed = hub.tip(BRANCH)
    assert hub.subjects(BRANCH)[1:] == ["Add a note", "Record the gate, which failed"]
    assert [event["kind"] for event in shop.events(BRANCH)] == ["bumped", "gated"]
    assert "still-broken" in hub.pulls[0]["body"]
    assert hub.state["statuses"][failed]["state"] == "failure"

    hub.close(1)
    hub.remote.git("branch", "-D", BRANCH)
    hub.run(WATCH, "schedule")
    assert len(hub.pulls) == 1 and not hub.state["dispatches"]
    hub.run(WATCH, inputs={"tag": "v1.1"})
    assert hub.tip(BRANCH) == failed and hub.pulls[1]["state"] == "OPEN"


def test_one_pull_request_follows_the_releases_and_keeps_what_people_added(shop, hub):
    with hub.changing() as state:
        lookalike = {"number": 1, "head": BRANCH, "state": "OPEN", "body": "", "headRefOid": ""}
        state["pulls"].append(lookalike | {"isCrossRepository": True})
    shop.release("v1.9")
    hub.run(WATCH, "schedule")
    hub.switch(BRANCH)
    theirs = hub.push("Add a note", {"NOTES": "mine\n"})
    with hub.changing() as state:
        state["pulls"][1]["body"] = "Hold until Monday.\n" + state["pulls"][1]["body"]
    hub.switch("main")
    hub.push("Move main on", {"README": "new\n"})

    shop.release("v1.10")
    hub.run(WATCH, "schedule")
    strangers, ours = hub.pulls
    assert strangers["body"] == ""
    assert ours["title"] == "Bump upstream to v1.10" and "Hold until Monday." in ours["body"]
    assert ours["body"].count("| keep |") == 1
    assert hub.remote.git("merge-base", theirs, BRANCH) == theirs
    assert hub.read(BRANCH, "README") == "new"


def test_a_branch_that_a_person_took_further_is_left_alone(shop, hub):
    shop.release("v1.1")
    shop.release("v2.0rc1")
    hub.person.git("checkout", "-q", "-b", BRANCH)
    shop.fork("bump", "v2.0rc1")
    theirs = hub.push("Try the candidate")
    hub.run(WATCH, "schedule")
    assert hub.tip(BRANCH) == theirs and not hub.pulls


@pytest.mark.parametrize(
    ("prices", "row", "advice"),
    [
        ("TOTAL = 11\n", "| changed | **conflict** |", "caused by"),
        ("TOTAL = 10\n", "| present | review |", "fork map"),
    ],
)
def test_a_bump_that_stops_asks_for_a_person(shop, hub, prices, row, advice):
    shop.upstream.git("checkout", "-q", "fix")
    unrelated = shop.upstream.commit("Other", {"other.py": "OTHER = 1\n"})
    shop.upstream.git("checkout", "-q", "main")
    hub.push("Map it", {"upstream.map": f"{PATCH} {unrelated}\n"})
    shop.release("v1.1", {"prices.py": prices})
    hub.run(WATCH, "schedule")
    [pull] = hub.pulls
    assert "needs a person" in pull["body"] and row in pull["body"] and advice in pull["body"]
    assert str(hub.folder) not in pull["body"]
    assert hub.subjects(BRANCH) == ["Start the bump to v1.1"]
    assert not hub.remote.git("diff", "main", BRANCH) and not hub.state["dispatches"]


def test_a_pull_request_that_github_refused_is_opened_by_the_next_run(shop, hub):
    shop.release("v1.1")
    with hub.changing() as state:
        state["refuse_pulls"] = True
    hub.run(WATCH, "schedule", fails=True)
    bumped = hub.tip(BRANCH)
    with hub.changing() as state:
        state["refuse_pulls"] = False
    hub.run(WATCH, "schedule")
    assert hub.tip(BRANCH) == bumped and "| keep |" in hub.pulls[0]["body"]
    assert hub.state["dispatches"] == [[GATE, BRANCH]]


def test_a_gate_that_cannot_start_says_so_in_the_pull_request(shop, hub):
    shop.configure(gate=None)
    shop.release("v1.1")
    hub.run(WATCH, "schedule")
    run = hub.run_dispatched(fails=True)
    assert run.results == {"plan": "failure", "arm": "skipped", "record": "failure"}
    assert "The gate could not start." in hub.pulls[0]["body"]


def test_a_tag_is_never_run_as_a_command(shop, hub):
    tag = "v1.1-$(touch${IFS}${HUB}/ran)`false`|'\"<script>"
    shop.release(tag)
    hub.run(WATCH, inputs={"tag": tag})
    assert hub.pulls[0]["title"] == f"Bump upstream to {tag}"
    assert hub.subjects(BRANCH) == [f"Bump upstream from v1.0 to {tag}"]
    assert "<script>" not in hub.pulls[0]["body"].replace("\\<", "")
    assert not (hub.folder / "ran").exists()
