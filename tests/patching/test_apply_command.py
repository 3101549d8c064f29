"""`fork apply` and `fork revert` on plain folders."""

import errno
import os
import resource
import signal
import stat
import subprocess
import sys
from itertools import count

import pytest

from fork.git.files import EXECUTABLE, SYMLINK, File
from fork.patching.apply.gnu_patch import lay_out, read_back
from fork.patching.apply.on_disk import STAGING
from tests.patching.trees import series_through, tree
from tests.support.cli import FORK, fork
from tests.support.repo import write_files

STOCK = tree(**{"pkg/a": "1 2 3", "pkg/b": "x", "old/gone": "g", "swap": "s"})
FIRST = tree(**{"pkg/a": "1 two 3", "pkg/b": "x", "swap/in": "t", "new/deep/f": "n"})
SECOND = FIRST | tree(**{"pkg/a": "1 TWO 3"})
THIRD = SECOND | {"pkg/b": File(b"y\n", EXECUTABLE), "link": File(b"nowhere", SYMLINK)}
WRITES = ("os.rename", "os.mkdir", "os.remove", "os.symlink", "os.chmod")


@pytest.fixture
def overlay(tmp_path):
    patches = series_through(STOCK, FIRST, SECOND, THIRD)
    files = {f"patches/{each.name}": each.data for each in patches}
    write_files(tmp_path / "overlay", files | {"series": "p1\np2 # no .patch\np3\n"})
    return tmp_path / "overlay"


@pytest.fixture
def site(upstream):
    """Inside some git repository, where `git apply` would skip every file and exit 0."""
    lay_out(upstream.path / "site päckages", STOCK)
    return upstream.path / "site päckages"


def test_apply_and_revert_each_work_once(overlay, site):
    fork(overlay, "apply", site)
    assert read_back(site) == THIRD
    assert "the series is already applied" in fork(overlay, "apply", site, expect=1).err
    assert read_back(site) == THIRD
    fork(overlay, "revert", site)
    assert "already reverted" in fork(overlay, "revert", site, expect=1).err
    assert read_back(site) == STOCK
    assert sorted(path.name for path in site.iterdir()) == ["old", "pkg", "swap"]
    assert sorted(path.name for path in overlay.iterdir()) == ["patches", "series"]


def test_one_refusal_changes_nothing_and_every_reason_is_given(overlay, site):
    fork(overlay, "apply", site, "--without", "p3")
    write_files(site, {"pkg/b": "mine\n"})
    before = read_back(site)
    message = fork(overlay, "apply", site, "--json", expect=1).json["error"]["message"]
    assert "p1: already applied\npatches/p2: already applied\npatches/p3:" in message
    assert "hunk 1 of pkg/b does not match" in message
    assert read_back(site) == before


def test_without_leaves_out_what_needs_the_patch_too(overlay, site):
    report = fork(overlay, "apply", site, "--without", "p1", "--json").json
    results = {each["name"]: each["result"] for each in report["patches"]}
    assert results == {"p1": "left out", "p2": "left out", "p3": "applied"}
    fork(overlay, "revert", site, "--without", "p1")
    assert read_back(site) == STOCK


def test_without_passes_over_a_patch_that_is_already_there(overlay, site):
    fork(overlay, "apply", site)
    fork(overlay, "revert", site, "--without", "p1")
    assert read_back(site) == FIRST
    fork(overlay, "apply", site, "--without", "p1")
    assert read_back(site) == THIRD


def test_a_retiring_patch_is_not_applied(overlay, site):
    write_files(overlay, {"series": "p1\n# retiring: p2\n"})
    fork(overlay, "apply", site)
    assert read_back(site) == FIRST


def test_permissions_stay_and_a_hard_linked_copy_is_not_changed(overlay, site, tmp_path):
    (site / "pkg/a").chmod(0o440)
    (site / "pkg/b").chmod(0o640)
    (tmp_path / "cached").hardlink_to(site / "pkg/a")
    fork(overlay, "apply", site)
    assert [stat.S_IMODE((site / path).stat().st_mode) for path in ("pkg/a", "pkg/b")] == [
        0o440,
        0o750,
    ]
    assert (tmp_path / "cached").read_bytes() == STOCK["pkg/a"].data


@pytest.mark.parametrize("name", ["pkg", "new"])
def test_nothing_is_written_through_a_linked_folder(overlay, site, tmp_path, name):
    (site / name).mkdir(exist_ok=True)
    outside = (site / name).rename(tmp_path / "outside")
    (site / name).symlink_to(outside)
    before = read_back(outside)
    assert f"under {name}, which is a symlink" in fork(overlay, "apply", site, expect=1).err
    assert read_back(outside) == before


def test_a_missing_folder_or_patch_is_bad_usage(overlay, site):
    assert "not a folder" in fork(overlay, "apply", site / "no", expect=2).err
    assert "no patch" in fork(overlay, "apply", site, "--without", "q", expect=2).err


def test_a_full_disk_changes_nothing(overlay, site):
    def no_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4, 4))

    done = subprocess.run(
        [*FORK, "apply", site], cwd=overlay, preexec_fn=no_room, capture_output=True
    )
    assert (done.returncode, read_back(site)) == (3, STOCK)


def apply_until(stop, how, overlay, site):
    """Apply in a child that dies, or meets a full disk, at its Nth change to the disk."""
    writes = count(1)

    def interfere(event, _):
        if event in WRITES and next(writes) == stop:
            if how == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.ENOSPC, "No space left on device")

    if (child := os.fork()) == 0:
        status = 70
        try:
            sys.addaudithook(interfere)
            status = fork(overlay, "apply", site, expect=None).code
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def test_killed_at_any_write_the_next_command_puts_it_right(overlay, site):
    for stop in count(1):
        if apply_until(stop, "kill", overlay, site) == 0:
            break
        fork(overlay, "apply", site, expect=None)
        assert read_back(site) == THIRD, stop
        fork(overlay, "revert", site)
    assert stop > 15


def test_an_error_at_any_write_leaves_all_or_nothing(overlay, site):
    for stop in range(1, 30):
        status = apply_until(stop, "fail", overlay, site)
        files = {path: file for path, file in read_back(site).items() if STAGING not in path}
        assert (status, files) in ((0, THIRD), (3, STOCK)), stop
        fork(overlay, "revert", site, expect=None)
    assert status == 0


def test_an_edit_made_after_a_kill_is_not_lost(overlay, site):
    for stop in count(1):
        apply_until(stop, "kill", overlay, site)
        if read_back(site).get("pkg/a") == THIRD["pkg/a"]:
            break
        fork(overlay, "revert", site, expect=1)
    write_files(site, {"pkg/a": "mine\n"})
    assert "pkg/a was edited" in fork(overlay, "apply", site, expect=1).err
    assert (site / "pkg/a").read_text() == "mine\n"


def test_a_series_that_only_adds_files_applies_where_a_subtree_is_suspected(tmp_path):
    [patch] = series_through(tree(top="1"), tree(**{"top": "1", "app/new": "n"}))
    overlay, folder = tmp_path / "overlay", tmp_path / "app"
    write_files(overlay, {"patches/p1": patch.data, "series": "p1"})
    lay_out(folder, tree(top="1"))
    done = fork(overlay, "apply", folder)
    assert "`--root app/`" in done.out + done.err
    assert (folder / "app/new").exists()


def test_root_names_the_part_of_the_tree_that_the_folder_holds(tmp_path):
    stock = tree(**{"src/pkg/a": "1 2 3", "tests/t": "t"})
    first = tree(**{"src/pkg/a": "1 two 3", "src/pkg/new": "n", "tests/t": "T"})
    patches = series_through(stock, first, first | tree(NEWS="x"), first | tree(NEWS="x y"))
    overlay, site = tmp_path / "overlay", tmp_path / "site"
    write_files(overlay, {f"patches/{p.name}": p.data for p in patches} | {"series": "p1\np2\np3"})
    lay_out(site, installed := tree(**{"pkg/a": "1 2 3"}))
    assert "`--root src/`" in fork(overlay, "apply", site, expect=1).err
    assert "`--root src/`" in fork(overlay, "apply", site, "--root", "lib", expect=1).err
    fork(overlay, "apply", site, "--root", "../src", expect=2)
    options = "--root", "./src", "--without", "p3"
    rows = fork(overlay, "apply", site, *options, "--json").json["patches"]
    assert {row["name"]: row["outside"] for row in rows} == {
        "p1": ["tests/t"],
        "p2": ["NEWS"],
        "p3": [],
    }
    assert read_back(site) == tree(**{"pkg/a": "1 two 3", "pkg/new": "n"})
    assert len({path.stat().st_mtime_ns for path in site.glob("pkg/*")}) == 1
    fork(overlay, "revert", site, *options)
    assert read_back(site) == installed


@pytest.mark.parametrize(
    ("new", "code"),
    [
        ("src/pkg/new", 1),
        ("site/pkg/new", 1),
        ("tests/pkg/new", 0),
        ("pkg/new", 0),
        ("extra/README", 0),
    ],
)
def test_a_patch_that_only_adds_a_file_is_not_applied_at_the_wrong_level(tmp_path, new, code):
    [patch] = series_through({}, tree(**{new: "n"}))
    write_files(
        tmp_path, {"patches/p": patch.data, "series": "p", "site/pkg/a": "", "site/README": ""}
    )
    fork(tmp_path, "apply", "site", expect=code)
    assert (tmp_path / "site" / new).exists() == (code == 0)
