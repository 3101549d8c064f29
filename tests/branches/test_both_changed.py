"""The overlay and the branch change at once, and neither undoes the other."""

import pytest

from tests.branches.team import changes, on_branch
from tests.support.repo import contents
from tests.support.story import source

REWORD = "commit -q --amend -m 'In other words'"  # which loses the Fork-Patch line


@pytest.mark.parametrize("is_written", [False, True])
def test_a_commit_under_a_new_message_is_known_again(adopted, is_written):
    team = adopted
    if is_written:
        team.branch()
    on_branch(team.clone, REWORD)
    team.edit_patch(2, "+ours", "+ours\n+more")
    team.edit_patch(2, "+17,7", "+17,8")
    assert "has changed" in str(team.export(expect=1)["error"])
    team.fork("drop", "0002-change-b.patch", "--reason", "not wanted")
    assert "no longer carried" in str(team.export(expect=1)["error"])


def test_a_new_commit_may_have_the_subject_of_a_dropped_patch(adopted):
    team = adopted
    team.fork("drop", "0002-change-b.patch", "--reason", "not wanted")
    team.branch()
    on_branch(team.clone, ("Change b", {"b.py": source("b", l3="another")}))
    assert changes(team.export()) == ["unchanged", "added"]

    team.edit_patch(3, "+another", "+by hand")
    assert team.export()["files"] == []
    team.branch()
    assert "by hand" in team.clone.git("show", "acme:b.py")


@pytest.mark.parametrize("is_fixup", [False, True])
def test_a_squash_brings_no_dropped_patch_back(adopted, is_fixup):
    team = adopted
    team.branch()
    both = team.clone.git("log", "--reverse", "--format=%B", "v1..acme")
    message = "--no-edit" if is_fixup else f"-m '{both}'"
    on_branch(team.clone, "reset -q --soft HEAD^", f"commit -q --amend {message}")
    team.fork("drop", "0002-change-b.patch", "--reason", "not wanted")
    before = contents(team.overlay)
    assert "no longer carried" in str(team.export(expect=1)["error"])
    assert contents(team.overlay) == before


def test_a_corrected_author_is_kept(adopted):
    team = adopted
    team.branch()
    on_branch(team.clone, "commit -q --amend --no-edit --author='Zoë <zoe@example.com>'")
    assert changes(team.export()) == ["unchanged", "changed"]
    team.branch()
    assert team.clone.git("log", "--format=%an", "v1..acme") == "Zoë\nTest"


def test_commits_written_from_a_newer_overlay_are_kept(adopted):
    team = adopted
    team.branch()
    on_branch(team.clone, ("Change c", {"c.py": source("c", l3="theirs")}))
    before = contents(team.overlay)
    team.export()
    newer = team.branch()["commit"]
    for name in contents(team.overlay):  # as in a clone of the overlay that was not pulled
        (team.overlay / name).unlink()
    for name, data in before.items():
        (team.overlay / name).write_bytes(data)
    told = team.fork("branch", "acme", "--repo", team.clone.path).text
    assert "never had" in told and "0003-change-c.patch" in told
    assert team.clone.git("rev-parse", f"refs/fork/kept/{newer[:12]}") == newer
