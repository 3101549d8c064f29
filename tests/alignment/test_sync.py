"""`fork sync`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.alignment.tree_fork import DECLARED, STALE_BOT
from tests.support.cli import fork
from tests.support.repo import Repo, contents, write_files
from tests.support.story import source


def assert_synced(tree_fork):
    assert tree_fork.repo.git("rev-parse", "HEAD^2") == tree_fork.v2
    assert tree_fork.read("a.py") == source("a", l5="fixed")
    assert tree_fork.status == ""
    tree_fork.fork("check")


def test_it_merges_the_tag_and_commits_the_bump_with_it(tree_fork):
    before = tree_fork.head
    tree_fork.release({"b.py": None, "pkg/c.py": "new\n"})
    result = tree_fork.fork("sync", "--json").json

    assert_synced(tree_fork)
    assert tree_fork.repo.git("rev-parse", "HEAD^1") == before
    assert result["commit"] == tree_fork.head
    assert (result["merged"], result["deleted"]) == (["a.py", "b.py", "pkg/c.py"], [STALE_BOT])
    assert "fork/fork.yaml" in result["committed"]
    assert {p for p in contents(tree_fork.path) if "fork/" not in p} == {"a.py", "pkg/c.py"}
    assert tree_fork.repo.git("for-each-ref", "--format=%(refname)") == "refs/heads/main"
    assert tree_fork.fork("sync", "--json").json["commit"] is None


def test_the_pin_may_have_been_moved_by_hand_and_committed(tree_fork):
    tree_fork.v2 = tree_fork.upstream.commit("Two", {"a.py": source("a", l5="fixed")}, tag="v2")
    config = tree_fork.read("fork/fork.yaml").replace("tag: v1", "tag: v2")
    tree_fork.repo.commit("Move the pin", {"fork/fork.yaml": config})
    tree_fork.fork("sync")
    assert_synced(tree_fork)


def test_patches_that_came_or_went_are_committed_too(tree_fork):
    patch = tree_fork.upstream.patch(tree_fork.upstream.commit("B", {"b.py": source("b", l1="x")}))
    listed = {"fork/series": "b.patch\n", "fork/upstream.map": "b.patch none\n"}
    tree_fork.repo.commit("Carry", listed | {"fork/patches/b.patch": patch})
    tree_fork.fork("drop", "b.patch", "--reason", "unused")
    tree_fork.release()
    assert "fork/patches/b.patch" in tree_fork.fork("sync", "--json").json["committed"]
    assert_synced(tree_fork)
    tree_fork.fork("check", "--base", "HEAD^")


def test_a_rollback_takes_the_files_back(tree_fork):
    tree_fork.release({"c.py": "new\n"})
    tree_fork.fork("sync")
    tree_fork.fork("bump", "v1")
    tree_fork.fork("sync")
    assert tree_fork.read("a.py") == source("a", l5="picked")
    assert not (tree_fork.path / "c.py").exists()
    tree_fork.fork("check")


def test_a_squashed_sync_gets_its_parent_back(tree_fork):
    tree_fork.release()
    tree_fork.fork("sync")
    tree_fork.repo.git("reset", "-q", "--soft", "HEAD^")
    tree_fork.repo.commit("Squashed")
    assert tree_fork.fork("sync", "--json").json["merged"] == []
    assert_synced(tree_fork)


def test_a_new_workflow_is_pointed_out_and_can_be_kept_out(tree_fork):
    new = ".github/workflows/release.yml"
    tree_fork.release({new: "on: push\n"})
    assert f"warning: {new} is a new upstream workflow" in tree_fork.fork("sync").out

    tree_fork.write({"fork/divergences": f"{DECLARED}del {new} permanent it publishes\n"})
    assert tree_fork.fork("sync", "--json").json["deleted"] == [new]
    assert not (tree_fork.path / ".github").exists()
    assert tree_fork.status == ""
    tree_fork.fork("check")


def test_a_deleted_subtree_stays_deleted_around_the_forks_own_file(tree_fork):
    ours, new = ".github/workflows/ours.yml", ".github/workflows/new.yml"
    tree_fork.declare(f"del .github/** permanent bots\nadd {ours} permanent ours\n", {ours: "x"})
    tree_fork.release({new: "on: push\n"})
    assert tree_fork.fork("sync", "--json").json["new_workflows"] == [new]
    assert [p.name for p in (tree_fork.path / ".github/workflows").iterdir()] == ["ours.yml"]
    assert_synced(tree_fork)


def test_modes_links_and_a_file_that_becomes_a_folder(tree_fork):
    write_files(tree_fork.upstream.path, {"b.py": None, "run.sh": "true\n"})
    (tree_fork.upstream.path / "run.sh").chmod(0o755)
    (tree_fork.upstream.path / "link").symlink_to("a.py")
    tree_fork.release({"b.py/inner.py": "x\n", 'é "q"\n.txt': "odd\n"})
    tree_fork.fork("sync")
    assert os.access(tree_fork.path / "run.sh", os.X_OK)
    assert (tree_fork.path / "link").readlink() == Path("a.py")
    assert_synced(tree_fork)

    tree_fork.fork("bump", "v1")
    tree_fork.fork("sync")
    assert (tree_fork.read("b.py"), tree_fork.status) == (source("b"), "")


@pytest.mark.parametrize("kind", ["edited", "staged", "untracked", "ignored", "in the way"])
def test_it_refuses_to_overwrite_uncommitted_work(tree_fork, kind):
    tree_fork.release({"pkg/c.py": "new\n"})
    path = {"edited": "a.py", "staged": "a.py", "in the way": "pkg"}.get(kind, "pkg/c.py")
    tree_fork.write({path: "mine\n", ".git/info/exclude": "pkg\n" if kind == "ignored" else ""})
    if kind == "staged":
        tree_fork.repo.git("add", "a.py")
        tree_fork.write({"a.py": source("a", l5="picked")})
    before = contents(tree_fork.path), tree_fork.head, tree_fork.status

    assert f"not committed\n  {path}\n" in tree_fork.fork("sync", expect=1).err
    assert (contents(tree_fork.path), tree_fork.head, tree_fork.status) == before


def test_other_uncommitted_work_is_neither_committed_nor_touched(tree_fork):
    tree_fork.release()
    tree_fork.write({"b.py": "mine\n", "fork/secret.env": "KEY=1\n", "staged.txt": "x\n"})
    tree_fork.repo.git("add", "staged.txt")
    tree_fork.fork("sync")
    assert tree_fork.status.split("\n") == ["M b.py", "A  staged.txt", "?? fork/secret.env"]
    assert tree_fork.read("b.py") == "mine\n"


def test_a_conflict_changes_nothing_until_it_is_resolved(tree_fork):
    tree_fork.declare("add notes.md permanent ours\n", {"notes.md": "ours\n"})
    tree_fork.release({"notes.md": "theirs\n"})
    before = contents(tree_fork.path), tree_fork.head

    tree_fork.fork("sync", expect=4)
    tree_fork.fork("sync", "--abort")
    conflict = tree_fork.fork("sync", "--json", expect=4).json["conflict"]
    marked = Path(conflict["folder"], "notes.md")
    assert marked.read_text() == "<<<<<<< upstream\ntheirs\n=======\nours\n>>>>>>> fork\n"
    tree_fork.fork("sync", "--continue", expect=4)
    assert (contents(tree_fork.path), tree_fork.head) == before

    marked.write_text("theirs\n")
    assert "`add notes.md` is stale" in tree_fork.fork("sync", "--continue").out
    assert_synced(tree_fork)
    tree_fork.fork("sync", "--continue", expect=2)


def test_an_undeclared_commit_is_merged_and_reported_not_lost(tree_fork):
    tree_fork.repo.commit("Hack", {"a.py": source("a", l5="picked", l25="hack")})
    tree_fork.release()
    assert "a.py differs from v2" in tree_fork.fork("sync").out
    assert tree_fork.read("a.py") == source("a", l5="fixed", l25="hack")


def test_it_fetches_from_a_url_but_not_offline(tree_fork):
    config = tree_fork.read("fork/fork.yaml")
    url = tree_fork.upstream.url
    tree_fork.write({"fork/fork.yaml": config.replace(str(tree_fork.upstream.path), url)})
    tree_fork.release()
    assert "does not have v2" in tree_fork.fork("sync", "--offline", expect=3).err
    tree_fork.fork("sync")
    assert_synced(tree_fork)


def test_the_users_configuration_changes_nothing(tree_fork, tmp_path, monkeypatch):
    hooks = tmp_path / "hooks"
    for name in ("pre-commit", "commit-msg", "reference-transaction", "post-index-change"):
        write_files(hooks, {name: f"#!/bin/sh\ntouch {hooks}/ran; exit 1\n"})
        (hooks / name).chmod(0o755)
    (tmp_path / "gitconfig").write_text(
        f"[core]\nautocrlf = true\nsafecrlf = true\nhooksPath = {hooks}\n"
        "[commit]\ngpgSign = true\n[gpg]\nprogram = false\n[merge]\nff = only\n"
        "[status]\nshowUntrackedFiles = no\n[i18n]\ncommitEncoding = latin1\n"
    )
    for name in ("a.py", "fork/fork.yaml"):  # as such a checkout has them
        tree_fork.write({name: tree_fork.read(name).replace("\n", "\r\n")})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    tree_fork.release({"run.bat": "one\r\ntwo\r\n"})
    tree_fork.fork("sync")

    assert not (hooks / "ran").exists()
    assert b"\r" not in tree_fork.repo.git_bytes("show", "HEAD:fork/fork.yaml")
    assert tree_fork.read("run.bat") == "one\r\ntwo\r\n"
    tree_fork.repo.git("clone", "-q", ".", str(tmp_path / "elsewhere"))
    fork(tmp_path / "elsewhere/fork", "check")


def test_it_does_not_cut_into_a_merge_or_join_strangers(tree_fork):
    tree_fork.release()
    tree_fork.write({".git/MERGE_HEAD": tree_fork.v1})
    assert "merge is under way" in tree_fork.fork("sync", expect=1).err
    Repo(tree_fork.overlay).commit("An overlay alone")
    assert "no history in common" in tree_fork.fork("sync", expect=1).err


# Dies at the Nth change to the user's index, files or branch.
DYING = """
import os, sys
from fork.cli.main import main
left = int(sys.argv.pop(1))
def count(event, arguments):
    global left
    is_git = event == "subprocess.Popen" and {"update-index", "update-ref"} & set(arguments[1])
    is_file = event in ("os.rename", "os.remove") and str(arguments[0]).endswith(".py")
    if (is_git or is_file) and (left := left - 1) == 0:
        os._exit(137)
sys.addaudithook(count)
main()
"""


@pytest.mark.parametrize("step", range(2, 8))
def test_after_a_kill_the_same_command_finishes(tree_fork, step):
    tree_fork.release({"b.py": None, "c.py": "new\n"})
    command = [sys.executable, "-c", DYING, str(step), "sync"]
    assert subprocess.run(command, cwd=tree_fork.overlay, capture_output=True).returncode == 137
    tree_fork.fork("sync")
    assert_synced(tree_fork)


def test_a_bump_names_sync_as_the_next_step(tree_fork):
    assert "next: `fork sync` to merge v2, then" in tree_fork.release().out
