"""A regressed patch, or a newest gate that failed, heads every view of the ledger."""

import pytest

from fork.history.model import Finding, History
from fork.ledger.events import Event, PatchEntry
from fork.operations.bump import regressed_detail
from tests.safety.scenes import GATE, SERVER
from tests.support.cli import fork, write_overlay
from tests.support.repo import write_files
from tests.support.story import source

PAGE = "<!-- forkgate:ledger -->\n<!-- /forkgate:ledger -->\n"
OLD = "0009-old.patch"


def views(folder):
    """The first words of each, up to its first table."""
    html = fork(folder, "ledger", "--format", "html").out
    return [
        fork(folder, "ledger").out.partition("TIME")[0],
        fork(folder, "ledger", "0001").out.partition("upstream:")[0],
        fork(folder, "ledger", "--format", "markdown").out.partition("|")[0],
        html.partition("<body>")[2].partition("<h2")[0],
        (folder / "FORK.md").read_text().partition("|")[0],
    ]


def regressed(folder):
    patches = fork(folder, "ledger", "--json").json["patches"]
    return {patch["name"]: patch["regressed"] for patch in patches}


@pytest.fixture
def overlay(tmp_path, record):
    folder = write_overlay(tmp_path / "o", "/nowhere", "v3", {"0001-new.patch": ("", "none")})
    write_files(folder, {"FORK.md": PAGE})
    record(folder, Event("retired", "v2", patch=OLD, patches=[PatchEntry(OLD, refs=["pr:9"])]))
    return folder


@pytest.fixture
def undone(overlay, record):
    detail = regressed_detail({OLD: Finding(History.REVERTED, ("undone by <b>abc</b>",))})
    record(overlay, Event("bumped", "v3", detail=detail))
    fork(overlay, "ledger", "--update")
    return overlay


def test_what_a_bump_found_comes_first(undone):
    for view in views(undone):
        assert f"{OLD} has regressed at v3: reverted: undone by" in view
    assert "<b>abc" not in views(undone)[3]
    assert regressed(undone) == {"0001-new.patch": False, OLD: True}
    rows = [line for line in (undone / "FORK.md").read_text().splitlines() if line[:3] == "| 0"]
    assert "regressed at v3, retired at v2" in rows[0]


def test_a_branch_that_lacks_its_fix_says_so(undone, upstream):
    upstream.commit("Start", {"a.py": "a\n"}, tag="v3")
    write_overlay(undone, upstream.path, "v3")
    ran = fork(undone, "branch", "ours", "--repo", upstream.path, "--json")
    assert ran.json["regressed"] == [OLD] and "before you push" in ran.err


@pytest.mark.parametrize(
    ("event", "stays"),
    [
        (Event("gated", "v3", detail={"passed": True}), True),
        (Event("bumped", "v4"), False),
        (Event("restored", "v3", patch=OLD), False),
        (Event("dropped", "v3", patch=OLD), False),
    ],
)
def test_what_ends_it(undone, record, event, stays):
    record(undone, event)
    assert regressed(undone)[OLD] is stays


def test_only_the_newest_gate_counts(overlay, record):
    [failed] = record(overlay, Event("gated", "v3", reason="it crashed", detail={"passed": False}))
    assert "the newest gate failed" in fork(overlay, "ledger", "--update").out
    assert all("the newest gate failed at v3: it crashed" in view for view in views(overlay))
    assert fork(overlay, "ledger", "--json").json["failed_gate"] == failed.id
    record(overlay, Event("gated", "v3", detail={"passed": True}))
    fork(overlay, "ledger", "--update")
    assert not any("failed" in view for view in views(overlay))


def test_a_bug_that_only_traffic_sees_come_back(story):
    """The fix stays in the tag, and a later commit defeats it."""
    story.fix("0001.patch", {"a.py": source("a", l5="fixed = True")})
    story.upstream.git("tag", "v2")
    story.upstream.commit("Elsewhere", {"c.py": "broken\n"}, tag="v3")
    server = SERVER.replace(" else 500", ' and "broken" not in open("c.py").read() else 500')
    story.write({"server.py": server, "FORK.md": PAGE}, gate=GATE)
    story.fork("bump", "v2", "--gate")
    assert regressed(story.folder) == {"0001.patch": False}
    story.fork("bump", "v3", "--gate", expect=1)
    assert all("0001.patch has regressed at v3" in view for view in views(story.folder))
    story.fork("bump", "v2", "--gate")
    assert regressed(story.folder) == {"0001.patch": False}
    assert not any("arning" in view for view in views(story.folder))


def test_a_bump_records_a_fix_that_upstream_undid(story):
    fix = story.fix("0001.patch", {"a.py": source("a", l5="fixed = True")})
    story.upstream.git("tag", "v2")
    story.upstream.git("revert", "--no-edit", fix)
    story.upstream.git("tag", "v3")
    story.write({"server.py": SERVER, "FORK.md": PAGE}, gate=GATE)
    story.fork("bump", "v2", "--gate")
    story.fork("bump", "v3")
    assert all("0001.patch has regressed at v3: reverted" in view for view in views(story.folder))
