"""`fork contains` and `fork map`."""

import pytest

from tests.history.story import fix, revert, switch
from tests.support.cli import fork, write_overlay
from tests.support.repo import contents


@pytest.fixture
def overlay(project, tmp_path):
    patch = project.patch(fix(project, tag="v1.1"))
    return write_overlay(
        tmp_path / "overlay", project.path, "v1.0", {"0001-a.patch": (patch, None)}
    )


def test_contains_answers_in_a_clone_in_an_overlay_and_anywhere(project, overlay, tmp_path):
    commit = project.git("rev-parse", "v1.1")
    places = [
        (project.path / "server",),
        (overlay / "patches",),
        (tmp_path, "--upstream", project.url),
    ]
    for folder, *options in places:
        yes = fork(folder, "contains", "pr:12", "v1.1", "--json", *options).json
        assert (yes["history"], yes["is_ancestor"], yes["commit"]) == ("ancestor", True, commit)
        no = fork(folder, "contains", commit[:7], "v1.0", "--json", *options, expect=1).json
        assert (no["history"], no["via"], no["first_tag"]) == ("absent", None, "v1.1")
        assert "first in v1.1\n" in no["evidence"]


def test_contains_says_when_ancestry_would_mislead(project):
    commit = fix(project)
    undo = revert(project, commit)
    said = fork(project.path, "contains", commit, "HEAD", expect=1).out
    assert f"undone by {undo[:9]}" in said
    assert "would call it present" in said


def test_contains_exits_3_when_it_cannot_tell(project, tmp_path):
    unknown = fork(project.path, "contains", "abcdef012", "v1.0", "--json", expect=3).json
    assert (unknown["history"], unknown["commit"], unknown["is_ancestor"]) == (
        "unknown",
        None,
        None,
    )
    commit, url = fix(project), project.url
    fork(tmp_path, "contains", commit, "v1.0", "--upstream", url, expect=1)
    project.path.rename(tmp_path / "gone")
    unreachable = fork(tmp_path, "contains", commit, "v1.0", "--upstream", url, "--json", expect=3)
    assert "--offline" in unreachable.json["error"]["hint"]


def test_contains_refuses_bad_input(project, tmp_path):
    assert "v1.0" in fork(project.path, "contains", "pr:12", "v1.O", expect=2).text
    assert "pr:123" in fork(project.path, "contains", "twelve", "v1.0", expect=2).text
    assert "--upstream" in fork(tmp_path, "contains", "pr:12", "v1.0", expect=2).text


def test_contains_stops_at_a_pin_that_upstream_moved(project, tmp_path):
    pin = {"url": str(project.path), "tag": "v1.0", "commit": project.git("rev-parse", "v1.0")}
    overlay = write_overlay(tmp_path / "overlay", project.path, "v1.0", upstream=pin)
    commit = fix(project)
    project.git("tag", "-f", "v1.0")
    said = fork(overlay, "contains", commit, "v1.0", expect=1).text
    assert pin["commit"] in said
    assert commit in said


def test_contains_takes_a_commit_that_no_branch_holds_as_the_release(project, tmp_path):
    commit = fix(project)
    switch(project, "candidate", "v1.0")
    pick = fix(project)
    switch(project, "main")
    project.git("branch", "-D", "candidate")
    answer = fork(tmp_path, "contains", commit, pick, "--upstream", project.url, "--json").json
    assert answer["via"] == pick


def test_map_writes_one_line_and_keeps_the_rest(project, overlay):
    (overlay / "upstream.map").write_bytes(b"# origins\r\n0001-a.patch\tnone  # ours\r\n")
    said = fork(overlay, "map", "0001", "pr:12", "watch=pr:12").out
    assert "Refuse empty bodies" in said
    written = b"# origins\r\n0001-a.patch\tpr:12 watch=pr:12  # ours\r\n"
    assert (overlay / "upstream.map").read_bytes() == written


def test_map_warns_of_a_ref_that_upstream_lacks(overlay):
    assert "was not found" in fork(overlay, "map", "0001", "abcdef012").text
    assert (overlay / "upstream.map").read_text() == "0001-a.patch abcdef012\n"


@pytest.mark.parametrize("words", [["0002", "pr:12"], ["0001", "main"], ["0001", "none", "pr:12"]])
def test_map_refuses_bad_input_and_changes_nothing(overlay, words):
    before = contents(overlay)
    fork(overlay, "map", *words, expect=2)
    assert contents(overlay) == before
