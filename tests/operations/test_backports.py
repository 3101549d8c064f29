"""Changes that git cannot pick or carry, and that need nobody here."""

import pytest

from fork.series.backports.file_roles import role_of
from tests.support.repo import write_files
from tests.support.story import source


@pytest.mark.parametrize(
    ("path", "data", "role"),
    [
        ("tests/unit/expire.tcl", b"", "test"),
        ("pkg/server/pool_test.go", b"func TestPool(t *testing.T) {", "test"),
        ("src/pool.spec.ts", b"describe('pool', () => {", "test"),
        ("aiohttp/test_utils.py", b"class TestServer:\n    def start(self):", "code"),
        ("django/test/client.py", b"class Client:", "code"),
        ("botocore/docs/method.py", b"", "code"),
        ("docs/conf.py", b"#!/usr/bin/env python", "docs"),
        ("CHANGES/123.bugfix", b"", "release notes"),
        ("news/views.py", b"", "code"),
        (".github/workflows/ci.yml", b"", "CI"),
        ("requirements/test.txt", b"", "CI"),
        ("requirements/common.txt", b"", "code"),
        ("CMakeLists.txt", b"", "code"),
        ("doc/man_docs.go", b"package doc", "code"),
        ("spec/openapi.yaml", b"", "code"),
        ("spec/pool_spec.rb", b"describe 'pool' do", "test"),
        ("src/jinja2/tests.py", b"def test_odd(value):\n    return value % 2", "code"),
        ("app/tests.py", b"def test_odd():\n    assert odd(1)", "test"),
        ("include/boost/test/tools.hpp", b"#pragma once", "code"),
        ("agent/prompts/system.md", b"", "code"),
        ("bin/changelog", b"#!/bin/sh", "code"),
        ("bin/history", b"#!/bin/sh", "code"),
    ],
)
def test_what_a_file_is(path, data, role):
    assert role_of(path, data) == role


@pytest.fixture
def drifted(story):
    """Since the pin, upstream has changed its changelog, a test and a workflow."""

    def others(word):
        names = "CHANGELOG.md", "tests/test_a.py", ".github/workflows/ci.yml"
        return dict.fromkeys(names, f"{word}\n")

    story.upstream.git("tag", "-f", "v1", story.upstream.commit("Grow", others("first")))
    story.upstream.commit("Drift", others("second"))
    story.others = others("third")
    return story


def test_what_conflicts_and_is_no_code_is_set_aside(drifted):
    files = {"a.py": source("a", l5="fixed = 1"), "b.py": "b\n", "docs/new.md": "new\n"}
    fix = drifted.upstream.commit("Fix", drifted.others | files, tag="v2")
    drifted.write()
    stop = drifted.fork("add", fix, "--path", "a.py", "--path", "tests/", expect=4).err
    assert "tests/test_a.py: both changed" in stop
    assert "needs the earlier" not in stop
    drifted.fork("add", "--abort")

    added = drifted.fork("add", fix, "--exclude", "b.*", "--json").json
    assert added["set_aside"] == sorted(drifted.others)
    assert (added["left_out"], added["needs"]) == (sorted([*drifted.others, "b.py"]), [])
    patch = drifted.read(f"patches/{added['patch']}")
    assert [line[11:] for line in patch.splitlines() if line.startswith("diff --git")] == [
        "a/a.py b/a.py",
        "a/docs/new.md b/docs/new.md",
    ]
    assert drifted.rows("status", "v2")[added["patch"]]["action"] == "propose"


def test_a_fix_of_a_test_is_not_reduced_to_its_release_note(drifted):
    fix = drifted.upstream.commit("Fix", {"tests/test_a.py": "third\n", "NEWS": "fixed\n"})
    drifted.write()
    assert drifted.fork("add", fix, "--json", expect=4).json["conflict"]["files"] == [
        "tests/test_a.py"
    ]


def test_a_backport_waits_for_a_name_of_another_file_until_the_fork_has_it(story):
    helper = story.upstream.commit("Help", {"b.py": source("b") + "def clamp(n):\n    pass\n"})
    story.upstream.commit("Beside", {"a.py": source("a", l14="beside = 1")})
    fix = story.upstream.commit(
        "Fix", {"a.py": source("a", l14="beside = 1", l15="n = b.clamp(n)")}
    )
    story.write()
    stop = story.fork("add", fix, expect=4).err
    assert "would use clamp" in stop
    assert f"needs the earlier commit {helper[:9]}" in stop
    assert "Beside" not in stop
    story.fork("add", "--abort")
    story.fork("add", helper)
    assert "+n = b.clamp(n)" in story.fork("add", fix).text
    assert story.patched("v1", "a.py") == source("a", l15="n = b.clamp(n)")
    assert "merged a.py:14" in story.fork("ledger", "0002").out


def test_a_close_merge_is_shown_and_recorded_and_costs_no_line_of_the_forks(story):
    fix = story.carry("0001.patch", {"a.py": source("a", l15="fixed = 1", l25="ours = 1")})
    story.upstream.commit("Beside", {"a.py": source("a", l14="beside = 1")}, tag="v2")
    files = {"a.py": source("a", l14="beside = 1", l15="fixed = 1", l26="also = 1")}
    fix = story.upstream.commit("Fix", files, tag="v3")
    story.patches["0001.patch"] = story.patches["0001.patch"][0], fix
    story.write()
    body = story.fork("bump", "v2", "--format", "markdown").out
    assert all(line in body for line in ("merged a.py:14", "!beside = 1", "+fixed = 1"))
    assert story.patched("v2", "a.py") == source(
        "a", l14="beside = 1", l15="fixed = 1", l25="ours = 1"
    )
    assert "merged a.py:14" in story.fork("ledger", "0001").out
    [row] = story.rows("status", "v3").values()
    assert row["action"] == "review"
    assert {"path": "a.py", "kind": "add", "text": "ours = 1"} in row["own_changes"]


@pytest.mark.parametrize("command", ["restore", "refresh"])
def test_other_commands_merge_as_closely(story, command):
    story.carry("0001.patch", {"a.py": source("a", l15="ours = 1")}, "none")
    story.upstream.commit("Far", {"b.py": "b\n"}, tag="v2")
    story.upstream.commit("Beside", {"a.py": source("a", l14="beside = 1")}, tag="v3")
    story.write()
    if command == "restore":
        story.fork("drop", "0001", "--reason", "for now")
        story.fork("bump", "v3")
    else:
        story.fork("bump", "v2")
        old, new = (story.upstream.git("rev-parse", tag) for tag in ("v2", "v3"))
        config = story.read("fork.yaml").replace("v2", "v3").replace(old, new)
        write_files(story.folder, {"fork.yaml": config})
    assert "merged a.py:14" in story.fork(command, *["0001"] * (command == "restore")).text
    assert story.patched("v3", "a.py") == source("a", l14="beside = 1", l15="ours = 1")
    assert "merged a.py:14" in story.fork("ledger", "0001").out


def test_each_mail_keeps_its_diff_and_takes_upstreams_new_line_ends(story):
    def dos(**changed):
        return {"a.py": source("a", **changed).replace("\n", "\r\n")}

    story.upstream.git("tag", "-f", "v1", story.upstream.commit("DOS", dos()))
    mails = [story.upstream.commit(f"Step {n}", dos(l15=f"step = {n}")) for n in (1, 2)]
    story.patches["0001.patch"] = b"".join(map(story.upstream.patch, mails)), "none"
    story.upstream.git("reset", "-q", "--hard", "v1")
    story.upstream.commit("Tidy", {"a.py": source("a", l14="beside = 1")}, tag="v2")
    story.write()
    story.fork("bump", "v2")
    _, first, second = story.read("patches/0001.patch").split("Subject: ")
    assert "+step = 1\n" in first
    assert "-step = 1\n+step = 2\n" in second
    assert story.patched("v2", "a.py") == source("a", l14="beside = 1", l15="step = 2")


def test_a_pull_request_whose_start_is_unknown_draws_a_warning(story):
    story.upstream.commit("One", {"a.py": source("a", l5="one = 1")})
    head = story.upstream.commit("Two", {"b.py": source("b", l5="two = 2")})
    story.upstream.git("update-ref", "refs/pull/7/head", head)
    story.write()
    assert "only its last commit was taken" in story.fork("add", "pr:7").text


def test_a_submodule_that_the_fix_moves_draws_a_warning(story):
    write_files(story.upstream.path, {"a.py": source("a", l5="fixed = 1")})
    story.upstream.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib", "a.py")
    story.upstream.git("commit", "-qm", "Fix")
    story.write()
    assert "moves the submodule lib" in story.fork("add", story.upstream.git("rev-parse", "@")).text
