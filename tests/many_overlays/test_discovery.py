"""Which folders count as overlays."""

import pytest

from fork.overlay.discovery import find_overlays
from tests.support.cli import fork
from tests.support.repo import Repo, write_files

OVERLAYS = [".", "a b/é", "envs/test/redis", "lines/7.2", "lines/7.2/arm", "tests"]
OTHERS = ["build/copy", "lines/7.2/.fork/x", "venv/lib/x", "node_modules/x", "tests/data/old"]


def lay_out(folder):
    write_files(folder, {f"{path}/fork.yaml": "][" for path in OVERLAYS + OTHERS})
    write_files(folder, {".gitignore": "build/\n", "venv/pyvenv.cfg": "", "x/my-fork.yaml": ""})
    (folder / "lines/loop").symlink_to(folder)
    (folder / "lts").symlink_to("lines/7.2")


@pytest.mark.parametrize("kept", ["outside git", "untracked", "committed"])
def test_the_same_overlays_are_found_however_the_folder_is_kept(tmp_path, kept):
    lay_out(tmp_path)
    if kept != "outside git":
        repo = Repo(tmp_path)
    if kept == "committed":
        repo.commit("All")
    assert find_overlays(tmp_path) == OVERLAYS
    assert find_overlays(tmp_path, with_fixtures=True) == [*OVERLAYS, "tests/data/old"]
    assert find_overlays(tmp_path / "lines") == ["7.2", "7.2/arm"]
    assert find_overlays(tmp_path / "tests") == [".", "data/old"]
    assert find_overlays(tmp_path / "build") == ["copy"]


def test_a_folder_of_clones_and_a_clone_inside_one(tmp_path):
    one = Repo(tmp_path / "one")
    files = {f"{path}/fork.yaml": "" for path in ("gone", "forced", "ignored", "inner")}
    write_files(one.path, files | {".git/info/exclude": "forced\nignored\n"})
    one.git("add", "-f", "forced", "gone")
    (one.path / "gone/fork.yaml").unlink()
    Repo(one.path / "inner")
    (Repo(tmp_path / "two").path / "fork.yaml").symlink_to("lost")
    assert find_overlays(tmp_path) == ["one/forced", "two"]


@pytest.mark.parametrize("is_in_git", [False, True])
def test_an_overlay_that_lost_its_fork_yaml_is_damaged_and_not_the_one_above(tmp_path, is_in_git):
    config = "upstream: {url: /none, tag: v1}\npaths: {map: ours/upstream.map}\n"
    files = {"fork.yaml": config, "ours/upstream.map": "", "bank/ledger/2026.json": ""}
    files |= {"new/fork.yml": "", "new/upstream.map": "", "new/series": "", "quilt/series": ""}
    files |= {"ours/series": "", "nginx/upstream.map": ""}
    write_files(tmp_path, files | {"old/ledger/20260101T000000.000000Z-added-0.json": ""})
    if is_in_git:
        Repo(tmp_path).commit("All")
    assert find_overlays(tmp_path) == [".", "new", "old"]
    for command in (["overlays"], ["status", "--all"], ["check", "--all"], ["audit", "--all"]):
        ran = fork(tmp_path, *command, expect=None)
        for said in ("new has an overlay's", "old has an overlay's", "it has fork.yml"):
            assert said in ran.out
    assert "but no fork.yaml" in fork(tmp_path / "old/ledger", "bump", "v2", expect=2).err
