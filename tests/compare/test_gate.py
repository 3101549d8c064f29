"""`compare` through the whole gate, on a server whose replies are full of noise."""

import json
import sys

import pytest

from fork.gate.runtimes.reads import _keeps_access_times
from tests.gate.shop import Fork
from tests.support.repo import Repo, contents

SERVER = """\
import json, os, socketserver, sys, time
from release import *

class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        head = [line.decode().split() for line in iter(lambda: self.rfile.readline().strip(), b"")]
        path = head[0][1].partition("?")[0]
        time.sleep(DELAY * (path == "/slow"))
        body = {
            "id": os.urandom(6).hex(),
            "at": time.strftime("%I.%M.%S %p"),
            "self": "http://" + dict(line[:2] for line in head)["Host:"] + path,
            "folder": os.getcwd(),
            "note": "a customer's private words " * 9 + "end",
            "key": os.environ["KEY"] + "!" * (SIZE - 7) * (path == "/items/2"),
            "size": SIZE if path.startswith("/items") and path != "/items/1" else 0,
        }
        if path == "/sets":
            body = {"set": ["a", "b"][:: -1 if BOOT in (2, 4) else 1], "steady": [1, 2]}
            body["steady"].sort(reverse=SIZE == 8)
        if SIZE == 8 and os.path.exists(os.environ["WEATHER"] + "/calm"):
            body |= {"key": os.environ["KEY"], "size": 7 * bool(body["size"])}
        status = {"/gone": 404, "/broken": 500, "/new": 193 + SIZE}.get(path, 200)
        print(head[0][1], flush=True)
        self.wfile.write(b"HTTP/1.0 %d OK\\r\\n\\r\\n" % status + json.dumps(body).encode())

assert sys.argv[2:] in FLAGS
with open(os.environ["WEATHER"] + "/boots", "a") as boots:
    BOOT = boots.tell()
    boots.write(".")
socketserver.TCPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""
COMMAND = [sys.executable, "-S", "server.py", "{port}"]
KEY = "hush-0123456789"
RELEASES = {
    "v1": "SIZE, DELAY, FLAGS = 7, 0, [[]]",
    "v2": "SIZE, DELAY, FLAGS = 7, 0, [[], ['--new']]",
    "v3": "SIZE, DELAY, FLAGS = 8, 0, [[]]",
    "v4": "SIZE, DELAY, FLAGS = 8, 0.3, [[]]",
}
REPLAY = {"name": "yesterday", "repeat": 1, "replay": {"file": "t.jsonl"}, "compare": {}}
TIMED = {
    "name": "speed",
    "repeat": 1,
    "http": {"path": "/slow"},
    "compare": {"replies": False, "slowdown": 1.5},
}


@pytest.fixture(scope="module")
def releases(tmp_path_factory, sealed_session):
    repo = Repo(tmp_path_factory.mktemp("upstream"))
    for tag, text in RELEASES.items():
        repo.commit(tag, {"server.py": SERVER, "release.py": f"{text}\n"}, tag=tag)
    return repo


@pytest.fixture
def make_fork(releases, tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", KEY)

    def make(*probes, **gate):
        usual = {"command": COMMAND, "env": {"KEY": "${KEY}"}}
        made = Fork(tmp_path, releases, {}, list(probes), **usual | gate)
        lines = (json.dumps({"path": f"/items/{n}?token=private"}) for n in range(1, 5))
        (made.root / "t.jsonl").write_text("\n".join(lines))
        return made

    return make


def comparison(gated):
    return gated.arms["candidate"]["probes"][-1]["comparison"]


def test_a_harmless_bump_passes_and_a_changed_field_fails_until_it_is_accepted(make_fork):
    fork = make_fork(REPLAY)
    first = fork.gate()
    assert list(first.arms) == ["candidate"]
    assert "nothing to compare" in first.text
    receipt = json.loads(next(fork.root.glob("ledger/*-gated-*")).read_text())["detail"]
    latency = receipt["arms"][0]["probes"][0]["latency"]
    assert 0 < latency["p50"] <= latency["p95"] < 60
    assert receipt["machine"]["cores"] >= 1

    fork("bump", "v2")
    harmless = fork.gate()
    assert harmless.requests("baseline") == {"yesterday": (8, 0)}
    assert "GET /items/{id}: $.at (in part), $.id" in harmless.text

    fork("bump", "v3")
    failed = fork.gate(expect=1)
    found = {each["field"]: each for each in comparison(failed)["differences"]}
    assert {field: each["count"] for field, each in found.items()} == {"$.size": 3, "$.key": 1}
    assert found["$.size"]["request"] == "GET /items/2 (t.jsonl:2)"
    assert (found["$.key"]["baseline"], found["$.key"]["candidate"]) == ('"${KEY}"', '"${KEY}!"')
    stored = b"".join(data for name, data in contents(fork.root).items() if name != "t.jsonl")
    assert KEY.encode() not in stored
    assert b"private" not in stored

    # A release that failed is not what the next is measured by.
    fork("bump", "v4")
    assert json.loads(fork("gate", "--plan", "--json").out)["arms"][1]["tag"] == "v2"
    meant = ["GET /items/{id} $.size", "GET /items/{id} $.key"]
    assert f'accept: {{"v2": {json.dumps(meant)}}}' in failed.text
    fork.configure(probes=[REPLAY | {"compare": {"accept": {"v1": meant, "v2": meant[:1]}}}])
    partly = fork.gate(expect=1)
    assert "at GET /items/{id} $.key" in comparison(partly)["reason"]
    assert f'accept: {{"v2": {json.dumps(meant)}}}' in partly.text
    fork.configure(probes=[REPLAY | {"compare": {"accept": {"v2": meant}}}])
    assert "3 of 4 differ, as `accept` allows" in fork.gate().text


def test_neither_a_second_bump_nor_a_second_run_hides_a_difference(make_fork):
    fork = make_fork(REPLAY)
    fork("bump", "v3")
    fork("bump", "v4")
    assert comparison(fork.gate(expect=1))["baseline"] == "v1"

    (fork.weather / "calm").touch()
    fork.configure(probes=[REPLAY | {"name": "renamed", "compare": {"ignore": ["$..key"]}}])
    again = fork.gate(expect=1)
    assert [(d["field"], d["remembered"]) for d in comparison(again)["differences"]] == [
        ("$.size", True)
    ]
    assert "in an earlier gate, this same build differed" in again.text
    fork.configure(probes=[REPLAY | {"boots": 3}])
    assert "this same build failed an earlier gate" in fork.gate().text


def test_the_last_release_says_which_status_is_right(make_fork):
    gone = {"name": "gone", "repeat": 1, "http": {"path": "/gone"}, "compare": {}}
    fork = make_fork(gone, REPLAY)

    def record(*entries):
        (fork.root / "t.jsonl").write_text("\n".join(map(json.dumps, entries)))

    record({"path": "/gone"}, {"path": "/broken"})
    assert "no reply has its recorded status" in fork.gate(expect=1).text
    record({"path": "/gone"}, {"path": "/broken", "status": 200}, {"path": "/new"})
    assert "expected status 200, got 500" in fork.gate(expect=1).text

    fork("bump", "v3")
    accept = {"v1": ["GET /new status 500"]}
    fork.configure(probes=[gone, REPLAY | {"compare": {"accept": accept}}])
    changed = fork.gate(expect=1)
    assert "2 of 3 replies lack the expected status" in changed.text
    assert [(p["outcome"], p["reason"]) for p in changed.arms["candidate"]["probes"]] == [
        ("passed", ""),
        ("failed", "differs from v1 at GET /new status 201: was 200, is 201"),
    ]


def test_a_change_of_order_is_confirmed_on_more_boots(make_fork, tmp_path, monkeypatch):
    """The baseline's first three boots agree on the set's order, and the candidate has another."""
    monkeypatch.setattr("fork.gate.run.recheck.MOST_RECHECKS", 3)
    fork = make_fork({"name": "sets", "repeat": 1, "http": {"path": "/sets"}, "compare": {}})
    fork("bump", "v2")
    fork("gate", "--arm=candidate", "--arm=baseline", "--out", tmp_path / "a.json")
    assert "GET /sets: $.set (in part)" in fork.gate("--join", tmp_path / "a.json").text
    assert (fork.weather / "boots").read_text() == "." * 5

    (fork.weather / "boots").unlink()
    fork("bump", "v3")
    failed = fork.gate("--jobs=1", expect=1)
    assert [each["field"] for each in comparison(failed)["differences"]] == ["$.steady"]
    assert "the baseline kept its order on 5 boots" in failed.text


def test_replies_travel_in_the_result_files(make_fork, tmp_path):
    fork = make_fork(REPLAY | {"advisory": True, "name": "aside"}, REPLAY)
    fork("bump", "v3")
    assert json.loads(fork("gate", "--list-arms").out) == ["candidate", "baseline"]
    files = [tmp_path / "out" / f"{arm}.json" for arm in ("candidate", "baseline")]
    for file in files:
        fork("gate", "--arm", file.stem, "--out", file)
        assert json.loads(file.read_text())["captured"]
    elsewhere = fork.copy_to(tmp_path / "elsewhere")
    joined = elsewhere.gate("--join", *files, expect=1)
    assert [p["comparison"]["differing"] for p in joined.arms["candidate"]["probes"]] == [3, 3]
    assert joined.json["advisories"][0]["state"] == "failing"

    (fork.weather / "calm").touch()
    fork("gate", "--arm=candidate", "--out", tmp_path / "retry.json")
    assert (
        "this same build differed"
        in fork.gate("--join", *files, tmp_path / "retry.json", expect=1).text
    )

    assert comparison(elsewhere.gate("--join", files[0], expect=3))["outcome"] == "unknown"
    files[1].write_text(files[1].read_text().replace('[\n   "eA', '[\n   "AA'))
    assert "lacks its replies" in elsewhere.gate("--join", *files, expect=3).text


def test_a_baseline_that_does_not_boot_is_no_pass_and_until_starts_it(make_fork):
    fork = make_fork(REPLAY, command=[*COMMAND, "--new"])
    fork("bump", "v2")
    unknown = fork.gate(expect=3)
    assert not unknown.json["candidate_passed"]
    assert "could not be compared with v1: baseline: the server exited" in unknown.text
    assert "AssertionError" in unknown.text
    fork.configure(until={"v1": {"command": COMMAND}})
    assert comparison(fork.gate())["outcome"] == "same"


def test_an_installed_copy_is_not_compared_with_itself(make_fork, releases, tmp_path):
    if not _keeps_access_times(tmp_path):
        pytest.skip("this file system keeps no access times")
    for tag in ("v1", "v2"):
        releases.git("clone", "-q", f"--branch={tag}", ".", str(tmp_path / tag))
    fork = make_fork(REPLAY, command=[*COMMAND[:2], f"{tmp_path}/v1/server.py", "{port}"])
    fork("bump", "v2")
    assert "both ran the same code" in fork.gate(expect=3).text
    fork.refuses("bisect", "yesterday", "v1", "v2", saying="from `{tree}`", expect=3)
    fork.edit("fork.yaml", "/v1/server.py", "/{tag}/server.py")
    assert comparison(fork.gate())["outcome"] == "same"


def test_a_slower_build_fails_but_only_on_one_machine(make_fork, tmp_path, monkeypatch):
    fork = make_fork(TIMED)
    fork("bump", "v4")
    listed = fork("gate", "--list-arms", "--json").json["arms"]
    assert [arm["runs_with"] for arm in listed] == [None, "candidate"]
    fork("gate", "--arm=candidate", "--arm=baseline", "--out", tmp_path / "a.json")
    slower = fork.gate("--join", tmp_path / "a.json", expect=1)
    assert comparison(slower)["slowdown"]["at_least"] > 1.5
    assert "times as long as v1" in slower.text

    monkeypatch.setattr("fork.gate.run.arm.this_machine", lambda: None)
    fork("gate", "--arm=baseline", "--out", tmp_path / "b.json")
    apart = fork.gate("--join", tmp_path / "a.json", tmp_path / "b.json", expect=3)
    assert "needs both arms on one machine" in apart.text


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"compare": {"ignore": ["id"]}}, "write '$.id'"),
        ({"compare": {"ignore": ["$.a["]}}, "is not a JSONPath"),
        ({"compare": {"slowdown": 0.5}}, "slowdown"),
        ({"compare": {"replies": False}}, "nothing is compared"),
        ({"replay": None, "command": ["true"]}, "`compare` needs replies"),
        ({"xfail": True}, "`xfail` cannot go with `compare`"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_line(make_fork, change, complaint):
    error = make_fork(REPLAY | change)("gate", "--json", expect=2).json["error"]
    assert complaint in error["message"]
    assert (error["file"], error["line"] > 1) == ("fork.yaml", True)
