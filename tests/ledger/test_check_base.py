"""`fork check --base`."""

import pytest

from tests.support.cli import fork
from tests.support.repo import Repo, write_files
from tests.support.story import source


@pytest.fixture
def repo(story, tmp_path):
    """The overlay is in a subfolder, and 0003 was dropped before `base`."""
    repo = Repo(tmp_path / "repo")
    repo.commit("Before the overlay", {"README": "x"}, tag="empty")
    story.folder = repo.path / "deploy/overlay"
    for number, name in enumerate("abc", 1):
        story.carry(f"000{number}-{name}.patch", {f"{name}.py": source(name, l5="fixed")})
    story.write()
    story.fork("drop", "0003", "--reason", "unused")
    repo.commit("Add the overlay", tag="base")
    return repo


def delete_by_hand(story, name):
    files = {f"patches/{name}": None}
    for path in ("series", "upstream.map"):
        lines = story.read(path).splitlines(keepends=True)
        files[path] = "".join(line for line in lines if not line.startswith(name))
    write_files(story.folder, files)


def rename(story, old, new, edit=lambda text: text):
    files = {path: story.read(path).replace(old, new) for path in ("series", "upstream.map")}
    files |= {f"patches/{new}": edit(story.read(f"patches/{old}")), f"patches/{old}": None}
    write_files(story.folder, files)


def problems(story, base="base", expect=1):
    found = story.fork("check", "--base", base, "--json", expect=expect).json["problems"]
    return [f"{p['file']}: {p['message']}" for p in found if p["check"] == "base"]


LEFT = ["series: 0001-a.patch left the series since base, and no new event says why"]


def test_a_patch_deleted_by_hand_fails_only_against_the_base(story, repo):
    delete_by_hand(story, "0001-a.patch")
    story.fork("check")
    assert problems(story) == LEFT


def test_a_drop_covers_its_own_patch_and_no_other(story, repo):
    story.fork("drop", "0002", "--reason", "unused")
    assert problems(story, expect=0) == []
    delete_by_hand(story, "0001-a.patch")
    assert problems(story) == LEFT


@pytest.mark.parametrize("back_before_base", [True, False])
def test_an_old_or_undone_event_does_not_count(story, repo, back_before_base):
    story.fork("drop", "0001", "--reason", "unused")
    if back_before_base:
        repo.git("checkout", "HEAD", "--", "deploy/overlay")
        repo.commit("Put it back by hand")
        repo.git("tag", "-f", "base")
    else:
        story.fork("restore", "0001")
    delete_by_hand(story, "0001-a.patch")
    assert problems(story) == LEFT


def test_a_renamed_patch_has_not_left(story, repo):
    rename(story, "0001-a.patch", "0007-a.patch", lambda text: text.replace("Change for", "Mend"))
    assert problems(story, expect=0) == []
    story.fork("drop", "0007", "--reason", "unused")
    assert problems(story, expect=0) == []


def test_another_change_under_a_new_name_is_no_rename(story, repo):
    rename(story, "0001-a.patch", "0007-a.patch", lambda text: text.replace("+fixed", "+other"))
    assert problems(story) == LEFT


@pytest.mark.parametrize("pattern", ["*.json", "patches/*"])
def test_no_record_may_change_or_vanish(story, repo, pattern):
    record = min((story.folder / "ledger").glob(pattern))
    name, data = record.relative_to(story.folder), record.read_bytes()
    record.write_bytes(data.replace(b"\n", b"\r\n"))
    assert problems(story, expect=0) == []
    record.write_bytes(data.replace(b"patch", b"batch"))
    assert problems(story) == [f"{name}: was changed since base"]
    record.unlink()
    assert problems(story) == [f"{name}: was removed since base"]


def test_what_the_base_gained_meanwhile_was_not_removed_here(story, repo):
    story.fork("restore", "0003")
    repo.commit("Restore on main")
    repo.git("checkout", "-q", "-b", "topic", "base")
    assert problems(story, "main", expect=0) == []


def test_the_overlay_may_be_absent_at_the_base(story, repo):
    assert problems(story, "empty", expect=0) == []


def test_moving_the_overlay_hides_nothing(story, repo):
    story.folder = story.folder.rename(repo.path / "moved")
    assert problems(story, expect=0) == []
    delete_by_hand(story, "0001-a.patch")
    assert problems(story) == LEFT


def test_a_depth_1_checkout_cannot_tell(repo, tmp_path):
    repo.git("clone", "-q", "--depth=1", repo.url, str(tmp_path / "ci"))
    ran = fork(tmp_path / "ci/deploy/overlay", "check", "--base", "HEAD~1", expect=3)
    assert "git fetch --unshallow" in ran.out


@pytest.mark.parametrize("revision", ["nowhere", "--output=x", "", "0" * 40])
def test_an_unknown_base_is_bad_usage(story, repo, revision):
    assert "has no commit" in story.fork("check", f"--base={revision}", expect=2).err
