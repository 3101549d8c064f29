"""Run in a process of their own, since pytest's threads would keep the work in the foreground."""

import os
import subprocess
import sys

import pytest

from tests.support.cli import FORK
from tests.support.story import source

pytestmark = pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="needs two cores")


def run(body):
    script = f"import os, time\nfrom fork.background import Background\nme = os.getpid()\n{body}"
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=30
    )


def test_the_result_comes_from_a_child():
    assert (
        run("print(Background(lambda: [os.getpid() != me] * 10**6).result()[-1])").stdout
        == "True\n"
    )


def test_an_error_is_raised_in_the_parent():
    assert "ZeroDivisionError" in run("Background(lambda: 1 / 0).result()").stderr


def test_a_killed_child_s_work_is_done_again():
    work = "lambda: 'here' if os.getpid() == me else os.kill(os.getpid(), 9)"
    assert run(f"print(Background({work}).result())").stdout == "here\n"


def test_leaving_ends_the_child():
    done = run("with Background(lambda: time.sleep(600)): pass\nos.wait()")
    assert "ChildProcessError" in done.stderr


def test_a_wrong_rehearsal_changes_no_decision(story):
    """By its files the second patch looks landed and rewritten; history knows better."""
    one = story.fix("unused", {"a.py": source("a", l5="one = 1")})
    story.upstream.commit("Clash", {"b.py": source("b", l5="theirs = 1")}, tag="v2")
    story.patches.clear()
    story.carry("0001.patch", {"a.py": source("a", l5="one = 1", l25="two = 2")}, refs=one)
    story.carry("0002.patch", {"b.py": source("b", l5="ours = 1")})
    story.write()
    apart = subprocess.check_output([*FORK, "status", "v2", "--json"], cwd=story.folder, text=True)
    assert apart == story.fork("status", "v2", "--json").out
    assert [row["action"] for row in story.rows("status", "v2").values()] == ["review", "conflict"]
