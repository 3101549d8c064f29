"""The generated workflows on act, against a local remote and a stand-in for `gh`."""

import shlex

import pytest

from fork.operations.init.workflows import workflow_files
from tests.actions.shop import PATCH, PROBE, PROCESS, SERVER, Shop
from tests.alignment.tree_fork import TreeFork
from tests.support.cli import fork
from tests.support.repo import write_files

BRANCH = "forkgate/bump"
WATCH, GATE, CHECK = "fork-watch.yml", "fork-gate.yml", "fork-check.yml"


@pytest.fixture
def shop(upstream, hub):
    return Shop(upstream, hub)


def test_a_new_tag_becomes_a_pull_request_a_gate_and_a_retirement(upstream, hub):
    shop, branch = Shop(upstream, hub, "deploy/server"), "forkgate/bump-deploy-server"
    hub.settings["vars"]["FORK_REGISTRY"] = "127.0.0.1:9"  # for other overlays: this has no image
    shop.release("v1.1", fixed=True)
    assert set(hub.run(WATCH, "schedule").results) == {"find", "audit", "bump"}
    [pull] = hub.pulls
    assert pull["title"] == "Bump deploy-server to v1.1" and hub.state["issues"] == []
    assert f"| {PATCH} | ancestor | present | propose |" in pull["body"]
    checked = hub.run_on_pull_request(CHECK, branch, fails=True)
    assert "file=deploy/server/series,line=1" in checked.log
    assert checked.results["check"] == "failure"

    hub.run_dispatched()
    assert hub.subjects(branch) == [
        "Bump upstream from v1.0 to v1.1",
        "Record the gate, which passed",
    ]
    assert [event["kind"] for event in shop.events(branch)] == ["bumped", "gated", "retired"]
    assert hub.read(branch, "deploy/server/series") == ""
    [pull] = hub.pulls
    assert "| propose |" in pull["body"] and "has been started" not in pull["body"]
    assert "Next:" not in pull["body"]
    assert hub.state["statuses"][hub.tip(branch)]["state"] == "success"

    noted = hub.push("Add a note", {"deploy/server/NOTES": "no receipt covers this\n"})
    assert set(hub.run(GATE, "push", branch).results) == {"find", "plan", "record"}
    assert hub.tip(branch) == noted and hub.state["statuses"][noted]["state"] == "success"
    assert f"| {PATCH} | proposed | retirable |" in hub.pulls[0]["body"]
    assert hub.pulls[0]["body"].count("The gate and the check passed") == 1
    hub.run_on_pull_request(CHECK, branch)

    # After a squash the old branch is still there, and the next release starts from main.
    hub.close(1, merge=True)
    shop.release("v1.2")
    hub.run(WATCH, "schedule", job="bump")
    assert [pull["state"] for pull in hub.pulls] == ["MERGED", "OPEN"]
    assert hub.subjects(branch) == ["Bump upstream from v1.1 to v1.2"]


def test_each_overlay_goes_its_own_way_past_a_damaged_one(upstream, hub):
    odd = "-x $(touch ran) 'é*"
    shop = Shop(upstream, hub, "lts")
    write_files(hub.person.path, {"broken/fork.yaml": "upstream: [", f"{odd}/x": ""})
    fork(hub.person.path / odd, "init", upstream.url, "v1.0")
    shop.configure(branch="acme/v1")
    shop.release("v1.1")
    hub.run(WATCH, "schedule", job="bump", fails=True)
    hub.run(WATCH, "schedule", job="branch")
    assert hub.read("acme/v1", "prices.py") == "TOTAL = 10"
    assert hub.tip("acme/v1^") == upstream.git("rev-parse", "v1.0")
    for pull, folder in zip(hub.pulls, (odd, "lts"), strict=True):
        changed = hub.remote.git("diff", "--name-only", "-z", "main", pull["head"])
        assert {path.split("/")[0] for path in changed.split("\0") if path} == {folder}

    # That overlay has no gate.
    run = hub.run_dispatched(fails=True)
    assert run.results == {"find": "success", "plan": "failure", "record": "failure"}
    assert ["could not start" in pull["body"] for pull in hub.pulls] == [True, False]

    # A colleague's work on that branch: first a patch that main lacks, then a commit by hand.
    hub.person.git("checkout", "-q", "-b", "unmerged")
    shop.fork("add", upstream.commit("Add more", {"more.py": "MORE = 1\n"}))
    hub.person.commit("Carry it")
    shop.fork("branch", "acme/v1", "--repo", hub.person.path)
    hub.person.git("checkout", "-q", "acme/v1")
    for files, refusal in (({}, "that the overlay lacks."), ({"mine.py": ""}, "did not make")):
        if files:
            hub.person.commit("A colleague's fix", files)
        hub.person.git("push", "-q", "origin", "acme/v1")
        assert refusal in hub.run(WATCH, "schedule", job="branch", fails=True).log
        assert hub.tip("acme/v1") == hub.person.git("rev-parse", "HEAD")


def test_a_fork_that_holds_the_tree_is_synced_even_to_an_odd_tag(upstream, hub):
    tree = TreeFork(upstream, hub.person.path)
    hub.push("Add the workflows", {path: data for path, (data, _) in workflow_files("").items()})
    tag = "v2-$(touch${IFS}${HUB}/ran)`false`|'\"<script>"
    released = upstream.commit("Release", {"b.py": "new\n"}, tag=tag)
    hub.run(WATCH, inputs={"tag": tag})
    assert hub.pulls[0]["title"] == f"Bump upstream to {tag}" and not (hub.folder / "ran").exists()
    assert "<script>" not in hub.pulls[0]["body"].replace("\\<", "")
    assert hub.tip(f"{BRANCH}^2") == released and hub.state["dispatches"] == [[GATE, BRANCH]]

    upstream.commit("Release", {".github/workflows/new.yml": "on: push\n"}, tag="v3")
    hub.run(WATCH, inputs={"tag": "v3", "overlay": tree.overlay.name})
    assert hub.remote.git("log", "-1", "--format=%s", BRANCH) == f"Bump upstream from {tag} to v3"
    assert "run `fork sync`" in hub.pulls[0]["body"] and len(hub.state["dispatches"]) == 1


def test_one_issue_follows_the_audit(shop, hub):
    def watch(**options):
        hub.run(WATCH, "schedule", job="audit", **options)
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
    second = shop.upstream.commit("Again", {"prices.py": "TOTAL = 12\n"})
    issue = watch()
    assert issue["state"] == "OPEN" and f"fork add {second[:9]}" in issue["body"]
    hub.push("Mistype it", {"upstream.map": f"{PATCH} 0123456789\n"})
    assert watch(fails=True) == issue
    hub.push("Dismiss it", {"upstream.map": f"{PATCH} {shop.fix} watch={first}\n"})
    assert watch()["state"] == "CLOSED"


def test_a_failed_gate_is_committed_and_nothing_wipes_it(shop, hub):
    shop.configure(gate=PROCESS | {"probes": [PROBE], "leave_out": "proposed"})
    shop.release("v1.1", {"server.py": SERVER.format(surcharge=1)})
    hub.run(WATCH, "schedule", job="bump")

    hub.switch(BRANCH)
    hub.person.commit("Add a note", {"NOTES": "while the arms ran\n"})
    push = shlex.join(["git", "-C", str(hub.person.path), "push", "origin", "HEAD"])
    write_files(hub.folder, {"before-record": push})
    hub.run_dispatched(fails=True)
    write_files(hub.folder, {"before-record": None})
    failed = hub.tip(BRANCH)
    assert hub.subjects(BRANCH)[1:] == ["Add a note", "Record the gate, which failed"]
    assert [event["kind"] for event in shop.events(BRANCH)] == ["bumped", "gated"]
    assert "the candidate failed" in hub.pulls[0]["body"]
    assert hub.state["statuses"][failed]["state"] == "failure"
    assert "arm" not in hub.run(GATE, "push", BRANCH, fails=True).results

    hub.close(1)
    hub.remote.git("branch", "-D", BRANCH)
    hub.run(WATCH, "schedule", job="bump")
    assert len(hub.pulls) == 1 and not hub.state["dispatches"]
    hub.run(WATCH, inputs={"tag": "v1.1"})
    assert hub.tip(BRANCH) == failed and hub.pulls[1]["state"] == "OPEN"


def test_one_pull_request_follows_the_releases_and_keeps_what_people_added(shop, hub):
    with hub.changing() as state:
        lookalike = {"number": 1, "head": BRANCH, "state": "OPEN", "body": "", "headRefOid": ""}
        state["pulls"].append(lookalike | {"isCrossRepository": True})
        state["refuse_pulls"] = True
    shop.release("v1.9")
    hub.run(WATCH, "schedule", job="bump", fails=True)
    bumped = hub.tip(BRANCH)
    with hub.changing() as state:
        state["refuse_pulls"] = False
    hub.run(WATCH, "schedule", job="bump")
    assert hub.tip(BRANCH) == bumped and hub.state["dispatches"] == [[GATE, BRANCH]]

    hub.switch(BRANCH)
    theirs = hub.push("Add a note", {"NOTES": "mine\n"})
    with hub.changing() as state:
        state["pulls"][1]["body"] = "Hold until Monday.\n" + state["pulls"][1]["body"]
    hub.switch("main")
    hub.push("Move main on", {"README": "new\n"})

    shop.release("v1.10")
    hub.run(WATCH, "schedule", job="bump")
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
    hub.run(WATCH, "schedule", job="bump")
    assert hub.tip(BRANCH) == theirs and not hub.pulls


def test_a_bump_that_stops_asks_for_a_person(shop, hub):
    shop.release("v1.1", {"prices.py": "TOTAL = 11\n"})
    hub.run(WATCH, "schedule", job="bump")
    [pull] = hub.pulls
    assert all(text in pull["body"] for text in ("needs a person", "**conflict**", "caused by"))
    assert str(hub.folder) not in pull["body"]
    assert hub.subjects(BRANCH) == ["Start the bump to v1.1"]
    assert not hub.remote.git("diff", "main", BRANCH) and not hub.state["dispatches"]
