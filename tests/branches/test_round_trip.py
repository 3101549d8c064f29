"""`fork branch` and `fork export --branch`: nobody's commit is lost."""

import subprocess

import pytest

from tests.branches.team import changes, on_branch
from tests.support.cli import fork, write_overlay
from tests.support.repo import Repo, contents
from tests.support.story import source


def test_adopt_bump_branch_and_a_colleague(adopted):
    team, clone = adopted, adopted.clone
    old = clone.git("rev-parse", "acme")
    team.upstream.commit("Release", {"a.py": "# top\n" + source("a")}, tag="v2")
    team.fork("bump", "v2")
    told = team.fork("branch", "acme", "--repo", clone.path).text
    assert f"--force-with-lease=acme:{old}" in told
    assert clone.git("rev-parse", f"refs/fork/kept/{old[:12]}") == old
    clone.git("push", "-q", f"--force-with-lease=acme:{old}", "origin", "acme")
    team.server.git("fsck", "--full", "--strict")
    assert team.server.git("log", "--format=%s", "acme") == "Change b\nChange a\nRelease\nStart"

    colleague = team.new_clone("colleague")
    picked = "Change c\n\nFork-Patch: 0009-of-another-overlay.patch 0123456789ab"
    theirs = on_branch(colleague, (picked, {"c.py": source("c", l3="theirs")}))
    colleague.git("push", "-q", "origin", "acme")
    clone.git("fetch", "-q", "origin")
    ci = team.new_clone("ci")
    for repo in (clone, ci, team.server):
        refs = repo.git("for-each-ref")
        assert team.branch(repo=repo, expect=1)["commits"] == [theirs]
        assert repo.git("for-each-ref") == refs

    # The overlay moves on before anyone exports.
    team.upstream.commit("Release", {"a.py": "# top\n# 3\n" + source("a")}, tag="v3")
    team.fork("bump", "v3")
    assert changes(team.export("origin/acme")) == ["unchanged", "unchanged", "added"]
    assert team.export("origin/acme")["files"] == []
    assert team.branch(repo=ci)["commit"] == team.branch()["commit"]
    assert clone.git("diff", "--name-only", theirs, "acme") == "a.py"
    assert not team.branch()["changed"]
    team.fork("check")


def test_an_amended_commit_is_not_ours_whoever_commits_it(adopted):
    team, clone = adopted, adopted.clone
    team.branch()
    forged = clone.git("cat-file", "commit", "acme").replace("Change b", "Change b well") + "\n"
    oid = clone.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=forged.encode())
    clone.git("branch", "-f", "acme", oid)
    assert team.branch(expect=1)["commits"] == [oid]
    before = contents(team.overlay)
    assert changes(team.export()) == ["unchanged", "changed"]

    (name,) = (name for name in before if name.startswith("patches/0002"))
    (team.overlay / name).write_bytes(before[name])  # as `git checkout .` discards an export
    team.branch(expect=1)
    team.export()
    clone.git("switch", "-q", "acme")
    (clone.path / "b.py").write_text(source("b", l20="amended again"))
    on_branch(clone, "commit -qa --amend --no-edit")
    assert changes(team.export()) == ["unchanged", "changed"]
    team.branch()
    assert "amended again" in clone.git("show", "acme:b.py")


def test_export_undoes_nothing_that_the_overlay_did(adopted):
    team, clone = adopted, adopted.clone
    made = team.branch()["commit"]
    on_branch(clone, "reset -q --hard HEAD^")
    assert "--reason" in team.export(expect=1)["error"]["hint"]

    patch = next(team.overlay.glob("patches/0002-*"))
    patch.write_text(patch.read_text().replace("+ours", "+edited by hand"))
    before = contents(team.overlay)
    on_branch(clone, f"reset -q --hard {made}")
    assert team.export()["files"] == []
    on_branch(clone, "commit -q --amend --no-edit --allow-empty")
    assert "both changed" in team.export(expect=1)["error"]["message"]
    on_branch(clone, f"reset -q --hard {made}", ("Clash", {"b.py": source("b", l20="clash")}))
    assert "conflicts in b.py" in str(team.export(expect=1)["error"])
    assert contents(team.overlay) == before


def test_no_work_tree_is_touched(adopted, tmp_path, monkeypatch):
    team, clone = adopted, adopted.clone
    linked = tmp_path / "linked"
    clone.git("worktree", "add", "-q", str(linked), "acme")
    assert f"checked out in {linked}" in team.branch(expect=1)["error"]["message"]
    clone.git("-C", str(linked), "-c", "sequence.editor=echo break >", "rebase", "-qi", "HEAD")
    assert "being rebased" in team.branch(expect=1)["error"]["message"]

    (clone.path / "a.py").write_text("dirty\n")
    before = contents(clone.path), (clone.path / ".git/index").read_bytes()
    with monkeypatch.context() as patch:
        patch.setenv("GIT_DIR", str(team.server.path))  # as in a hook
        logged = team.fork("branch", "other", "--repo", clone.path, "--verbose").err
    assert f"+ git -C {clone.path} " in logged
    assert clone.git("branch", "--list", "other")
    assert (contents(clone.path), (clone.path / ".git/index").read_bytes()) == before
    team.branch("other/below", expect=2)
    (clone.path / ".git/shallow").write_text(clone.git("rev-parse", "HEAD") + "\n")
    assert "--unshallow" in team.branch("third", expect=3)["error"]["hint"]


@pytest.mark.libraries
def test_sha256_and_reftable(tmp_path):
    knows = subprocess.run(["git", "init", "-h"], capture_output=True)
    reftable = ["--ref-format=reftable"] * (b"ref-format" in knows.stdout + knows.stderr)
    upstream = Repo(tmp_path / "upstream", "--object-format=sha256")
    upstream.commit("Start", {"a": "old\n"}, tag="v1")
    patch = b"--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+new\n"
    overlay = write_overlay(tmp_path / "overlay", upstream.url, "v1", {"a.patch": (patch, "none")})
    assert "sha1" in fork(overlay, "branch", "x", "--repo", Repo(tmp_path / "1").path, expect=1).err
    clone = Repo(tmp_path / "clone", "--object-format=sha256", *reftable)
    fork(overlay, "branch", "acme", "--repo", clone.path)
    on_branch(clone, ("Add b", {"b": "text\n"}))
    fork(overlay, "export", clone.path, "--branch", "acme")
    fork(overlay, "branch", "acme", "--repo", clone.path)
    assert clone.git("log", "--format=%cn", "acme") == "forkgate\nforkgate\nTest"


def test_a_partial_clone_and_what_a_colleague_merges(adopted, tmp_path):
    team, upstream = adopted, adopted.upstream
    team.branch()
    fix = upstream.commit("Fix a", {"a.py": source("a", l2="fixed")})
    team.clone.git("switch", "-q", "acme")
    team.merge("upstream-main")
    team.clone.git("push", "-qf", "origin", "acme")
    partial = tmp_path / "partial"
    team.clone.git("clone", "-qn", "--filter=blob:none", team.server.url, str(partial))
    before = contents(partial / ".git")
    team.fork("export", partial, "--branch", "acme")
    assert contents(partial / ".git") == before
    assert f"0003-fix-a.patch {fix}" in " ".join(
        (team.overlay / "upstream.map").read_text().split()
    )
    head = team.fork("branch", "acme", "--repo", partial, "--json").json["commit"]
    team.clone.git("-C", str(partial), "push", "-qf", "origin", "acme")
    assert team.server.git("rev-parse", f"{head}^{{tree}}") == team.tree("acme")

    upstream.commit("Release", {"news": "2\n"}, tag="v2")
    team.merge("v2")
    assert "`fork bump v2`" in team.export(expect=1)["error"]["hint"]


def test_the_forks_own_server_may_stand_in_for_upstream(team):
    clone = team.clone
    on_branch(clone, ("Change a", {"a.py": source("a", l20="ours")}))
    clone.git("push", "-q", "origin", "acme", "v1")
    team.server.git("symbolic-ref", "HEAD", "refs/heads/acme")
    where = ("--branch", "acme", "--upstream", team.server.url, "--tag", "v1")  # origin is a path
    adopted = team.fork("adopt", clone.path, *where, "--json").json
    assert [row["refs"] for row in adopted["patches"]] == [[]]
    theirs = on_branch(clone, ("Change c", {"c.py": source("c", l3="theirs")}), "tag acme-2")
    clone.git("push", "-q", "origin", "acme", "acme-2")
    assert team.branch(expect=1)["commits"] == [theirs]
    assert changes(team.export()) == ["unchanged", "added"]
    assert theirs not in (team.overlay / "upstream.map").read_text()
