"""Each writing command is stopped at its writes, one after another."""

import itertools
import shutil
import subprocess
import sys

import pytest

from tests.safety.faults import FINISHED_FIRST, disk_full, kill, run_with_fault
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
# The others write only through the transaction, whose answer to a full disk `bump` shows.
OWN_WRITES = ["init", "bump", "continue", "export", "gate"]
STRIDES = {"init": 3, "adopt": 3, "continue": 2}  # these write many files, all alike


def copies(story):
    for number in itertools.count(1):
        copy = story.folder.with_name(f"copy-{number}")
        shutil.copytree(story.folder, copy, symlinks=True)
        yield copy
        shutil.rmtree(copy)


@pytest.mark.parametrize(
    ("scene", "fault", "code"),
    [(scene, kill, -9) for scene in SCENES] + [(scene, disk_full, 3) for scene in OWN_WRITES],
)
def test_the_overlay_is_as_it_was_or_as_it_should_become(story, scene, fault, code):
    arguments = prepare(story, scene)
    fresh = copies(story)
    whole = next(fresh)
    fork(whole, *arguments)
    before, after = state(story.folder), state(whole)
    assert before != after

    seen = []
    for nth, folder in zip(itertools.count(1, STRIDES.get(scene, 1)), fresh, strict=False):
        ended = run_with_fault(folder, arguments, fault, nth)
        if ended == FINISHED_FIRST:
            break
        assert ended in (code, 0), f"write {nth}"
        fork(folder, "ledger", expect=None)  # any command finishes what was committed
        seen.append(state(folder) == after)
        if not seen[-1]:
            assert ended != 0
            assert state(folder) == before, f"write {nth}"
            last_undone = shutil.copytree(folder, folder.with_name(f"undone-{nth}"), symlinks=True)
    assert seen == sorted(seen)
    assert set(seen) == {False, True}
    fork(last_undone, *arguments)
    assert state(last_undone) == after


def test_a_bump_killed_while_opening_a_conflict_can_go_on(story):
    for nth, folder in enumerate(copies(story), 1):
        if run_with_fault(folder, ["bump", "v3"], kill, nth) == FINISHED_FIRST:
            break
        assert state(folder) == state(story.folder)
        if fork(folder, "bump", "--continue", expect=None).code == 2:
            fork(folder, "bump", "v3", expect=4)
        assert "<<<<<<<" in (folder / ".fork/conflict/b.py").read_text()
    assert nth > 5


def test_a_killed_init_in_a_subfolder_still_gets_its_workflows(story, tmp_path):
    arguments = ["-C", "fork", "init", story.upstream.path, "v1"]
    story.folder = Repo(tmp_path / "top").path
    (story.folder / "fork").mkdir()
    fresh = copies(story)
    fork(whole := next(fresh), *arguments)
    after = state(whole)
    for nth in itertools.count(1, 4):
        if run_with_fault(folder := next(fresh), arguments, kill, nth) == FINISHED_FIRST:
            break
        fork(folder, *arguments, expect=None)
        assert state(folder) == after, f"write {nth}"
    assert nth > 20


@pytest.mark.parametrize("is_repeat", [False, True], ids=["new folder", "earlier checkout"])
def test_a_killed_checkout_can_be_run_again(story, is_repeat):
    if is_repeat:
        story.fork("checkout", "work")
    story.fork("drop", "0001", "--reason", "x")
    for nth, folder in enumerate(copies(story), 1):
        if run_with_fault(folder, ["checkout", "work"], kill, nth) == FINISHED_FIRST:
            break
        fork(folder, "checkout", "work")
        assert {path.name for path in folder.glob("work/*")} == {".git", "a.py", "b.py", "c.py"}
        assert "nothing changed" in fork(folder, "export", "work").out, f"write {nth}"
    assert nth > 2


def test_an_edit_made_after_a_kill_is_not_overwritten(story):
    for nth, folder in enumerate(copies(story), 1):
        run_with_fault(folder, ["bump", "v2"], kill, nth)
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
