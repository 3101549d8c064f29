"""Each writing command is stopped at its writes, one after another."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.safety.faults import after_each_fault, after_each_kill, disk_full, kill
from tests.safety.scenes import prepare, state
from tests.support.cli import FORK, fork
from tests.support.repo import Repo, write_files

SCENES = [
    "init",
    "adopt",
    "add",
    "map",
    "ledger",
    "bump",
    "continue",
    "refresh",
    "drop",
    "restore",
    "export",
    "gate",
    "retire",
]


def copy_of(folder, name):
    return shutil.copytree(folder, folder.with_name(name), symlinks=True)


@pytest.mark.parametrize("scene", SCENES)
def test_the_overlay_is_as_it_was_or_as_it_should_become(story, scene):
    arguments = prepare(story, scene)
    fork(whole := copy_of(story.folder, "whole"), *arguments)
    before, after = state(story.folder), state(whole)
    assert before != after

    killed, full = copy_of(story.folder, "killed"), copy_of(story.folder, "full")
    for folder, endings, codes in (
        (killed, after_each_kill(killed, arguments), {-9}),
        (full, after_each_fault(full, arguments, disk_full), {0, 3}),
    ):
        seen = []
        for nth, ended in enumerate(endings, 1):
            where = f"{folder.name} at write {nth}"
            assert ended in codes, where
            fork(folder, "ledger", expect=None)  # any command finishes what was committed
            seen.append(state(folder) == after)
            if not seen[-1]:
                assert ended != 0 and state(folder) == before, where
                last_undone = copy_of(folder, where)
        assert seen == sorted(seen)
        assert set(seen) == {False, True}
        fork(last_undone, *arguments)
        assert state(last_undone) == after


def test_one_run_shows_what_each_real_kill_leaves(story):
    def listing(folder):
        names = (str(path.relative_to(folder)) for path in folder.rglob("*"))
        return sorted(re.sub(r"ledger/.*", "an event", name) for name in names), state(folder)

    real, copied = copy_of(story.folder, "real"), copy_of(story.folder, "copied")
    left = [(code, listing(real)) for code in after_each_fault(real, ["bump", "v2"], kill)]
    assert left == [(code, listing(copied)) for code in after_each_kill(copied, ["bump", "v2"])]
    assert len(left) > 10


def test_a_bump_killed_while_opening_a_conflict_can_go_on(story):
    before = state(story.folder)
    for nth, _ in enumerate(after_each_kill(story.folder, ["bump", "v3"], expect=4), 1):
        assert state(story.folder) == before, f"write {nth}"
        if story.fork("bump", "--continue", expect=None).code == 2:
            story.fork("bump", "v3", expect=4)
        assert "<<<<<<<" in story.read(".fork/conflict/b.py")
    assert nth >= 5


def test_a_killed_init_in_a_subfolder_still_gets_its_workflows(story, tmp_path):
    arguments = ["-C", "fork", "init", story.upstream.path, "v1"]
    top = Repo(tmp_path / "top").path
    (top / "fork").mkdir()
    fork(whole := copy_of(top, "whole"), *arguments)
    after = state(whole)
    for nth, _ in enumerate(after_each_kill(top, arguments), 1):
        fork(top, *arguments, expect=None)
        assert state(top) == after, f"write {nth}"
    assert nth > 20


@pytest.mark.parametrize("is_repeat", [False, True], ids=["new folder", "earlier checkout"])
def test_a_killed_checkout_can_be_run_again(story, is_repeat):
    if is_repeat:
        story.fork("checkout", "work")
    story.fork("drop", "0001", "--reason", "x")
    for nth, _ in enumerate(after_each_kill(story.folder, ["checkout", "work"]), 1):
        story.fork("checkout", "work")
        names = {path.name for path in story.folder.glob("work/*")}
        assert names == {".git", "a.py", "b.py", "c.py"}
        assert "nothing changed" in story.fork("export", "work").out, f"write {nth}"
    assert nth >= 2


def test_an_edit_made_after_a_kill_is_not_overwritten(story):
    for _ in after_each_kill(folder := story.folder, ["bump", "v2"]):
        if (folder / ".fork/staging/journal").exists():
            break
    write_files(folder, {"Dockerfile": "mine\n"})
    assert "Dockerfile: was edited" in fork(folder, "status", expect=1).err
    assert (folder / "Dockerfile").read_text() == "mine\n"
    (folder / "Dockerfile").unlink()
    assert fork(folder, "status", "--json").json["tag"] == "v2"


# Fills a small file system of its own, then frees it a page at a time until the bump fits.
ON_A_FULL_DISK = """
mount -t tmpfs -o size=256k none disk && cp -r overlay disk/ && cd disk/overlay || exit 77
cat /dev/zero >../filler 2>/dev/null
until "$@" bump v2 2>>../../errors; do
    [ $? = 3 ] && diff -r -x .fork -x ledger . ../../overlay && ! ls ledger/*.json || exit 1
    truncate -s -12288 ../filler
done
cp -r . ../../result
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's mount namespaces")
def test_a_disk_that_is_really_full(story, tmp_path):
    (tmp_path / "disk").mkdir()
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"]).returncode:
        pytest.skip("this user may not make a mount namespace")
    command = ["unshare", "-rm", "sh", "-c", ON_A_FULL_DISK, "sh", *FORK]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=120)
    assert "No space left on device" in (tmp_path / "errors").read_text()
    story.fork("bump", "v2")
    assert state(tmp_path / "result") == state(story.folder)
