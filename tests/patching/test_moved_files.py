"""Bumps across a release that renames files and folders, or takes a name that a patch needs."""

import pytest

from tests.support.repo import contents
from tests.support.story import source

OURS = {"l5": "ours = True"}


def start_with(story, files):
    story.upstream.git("tag", "-d", "v1")
    story.upstream.commit("More", files, tag="v1")
    story.upstream.git("branch", "-f", "pending")
    story._tip = "v1"


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        ("config", "config/deep/x", "is a folder"),
        ("config/deep/x", "config", "lies under config, which is not a folder"),
    ],
)
def test_a_new_file_whose_name_upstream_took_is_a_conflict(story, ours, theirs, cause):
    story.carry("p", {ours: "ours\n", "a.py": source("a", **OURS)}, "none")
    story.upstream.commit("Take the name", {theirs: "theirs\n"}, tag="v2")
    story.write()
    before = contents(story.folder)
    assert cause in story.fork("bump", "v2", expect=4).text
    assert cause in story.fork("bump", "--continue", expect=1).text
    assert contents(story.folder) == before
    (story.folder / ".fork/conflict" / ours).unlink()
    story.fork("bump", "--continue")
    assert story.patched("v2", "a.py") == source("a", **OURS)


@pytest.mark.parametrize("kind", ["symlink", "submodule"])
def test_nothing_is_added_under_upstreams_link_or_submodule(story, kind):
    story.carry("p", {"lib/ours": "ours\n"}, "none")
    if kind == "symlink":
        (story.upstream.path / "lib").symlink_to("elsewhere")
    else:
        (story.upstream.path / "lib").mkdir()
        story.upstream.git("update-index", "--add", "--cacheinfo", f"160000,{story.start},lib")
    story.upstream.commit("Take the name", tag="v2")
    story.write()
    assert f"which is a {kind}" in story.fork("bump", "v2", expect=4).text


def test_a_folder_that_the_patch_replaces_must_be_empty(story):
    start_with(story, {"config/x": "x\n"})
    story.upstream.git("checkout", "-q", "pending")
    story.upstream.git("rm", "-q", "config/x")
    story.patches["p"] = story.upstream.patch(story.upstream.commit("P", {"config": "1\n"})), "none"
    story.upstream.git("checkout", "-q", "main")
    story.upstream.commit("Add to the folder", {"config/y": "y\n"}, tag="v2")
    story.write()
    story.fork("check")
    assert "is a folder" in story.fork("bump", "v2", expect=4).text


def test_check_and_add_see_a_collision(story):
    story.carry("p", {"config/ours": "ours\n"}, "none")
    fix = story.upstream.commit("Add a file", {"config": "theirs\n"})
    story.write()
    assert "is a folder" in story.fork("add", fix, expect=4).text
    story.fork("add", "--abort")
    story.write({"patches/p": "--- /dev/null\n+++ b/a.py/x\n@@ -0,0 +1 @@\n+x\n"})
    assert "lies under a.py" in story.fork("check", expect=1).text


def test_a_rename_is_found_among_more_files_than_git_compares(story):
    story.carry("p", {"a.py": source("a", **OURS)}, "none")
    crowd = {f"a{number}.py": f"{number}\n" for number in range(1100)}
    renamed = {"a.py": None, "z/core.txt": source("a", l25="theirs")}
    story.upstream.commit("Grow", crowd | renamed | {"x/a.py": source("a")[:500]}, tag="v2")
    story.write()
    story.fork("bump", "v2")
    assert story.patched("v2", "z/core.txt") == source("a", l25="theirs", **OURS)


def test_a_deleted_file_is_not_taken_for_its_renamed_lookalike(story):
    lookalike = source("a", l20="other", l21="backend")
    start_with(story, {"other.py": lookalike})
    story.carry("p", {"a.py": source("a", **OURS)}, "none")
    story.upstream.commit("Tidy", {"a.py": None, "other.py": None, "new.py": lookalike}, tag="v2")
    story.write()
    assert "upstream deleted this file" in story.fork("bump", "v2", expect=4).text


def test_new_and_empty_files_follow_a_renamed_folder(story):
    start_with(story, {"pkg/m.py": source("m"), "pkg/__init__.py": ""})
    story.carry("p", {"pkg/sub/ours.py": "one\n", "pkg/__init__.py": "import sub\n"}, "none")
    story.carry("q", {"pkg/sub/ours.py": "two\n"}, "none")
    story.upstream.git("mv", "pkg", "src")
    story.upstream.commit("Move", {"a/__init__.py": ""}, tag="v2")
    story.write()
    story.fork("bump", "v2")
    assert story.patched("v2", "src/sub/ours.py") == "two\n"
    assert story.patched("v2", "src/__init__.py") == "import sub\n"


def test_a_new_file_stays_in_a_folder_that_only_lost_a_file(story):
    start_with(story, {"pkg/m.py": source("m"), "pkg/n.py": source("n")})
    story.carry("p", {"pkg/ours.py": "ours\n"}, "none")
    story.upstream.commit("Move", {"pkg/m.py": None, "src/m.py": source("m")}, tag="v2")
    story.write()
    story.fork("bump", "v2")
    assert story.patched("v2", "pkg/ours.py") == "ours\n"


@pytest.mark.parametrize("real", ["core/a.py", "new.py"])
def test_a_file_that_was_both_moved_and_copied_is_a_conflict(story, real):
    story.carry("p", {"a.py": source("a", **OURS)}, "none")
    moved = {"a.py": None, real: source("a") + "more = 1\n", "legacy/old.py": source("a")}
    story.upstream.commit("Move it, and keep a copy", moved, tag="v2")
    story.write()
    assert "a.py: upstream deleted this file" in story.fork("bump", "v2", expect=4).text


def test_a_patch_marked_as_retiring_by_hand_stays_out_of_a_copy(story):
    body = "".join(f"    step{number} = {number}\n" for number in range(9))
    start_with(story, {"f.py": f"def run():\n{body}"})
    story.carry("p", {"f.py": f"def run():\n{body}".replace("= 4", "= 44")}, "none")
    copied = f"def run():\n{body.replace('= 6', '= 66')}\n\ndef legacy():\n{body}"
    story.upstream.commit("Keep a copy", {"f.py": copied}, tag="v2")
    story.write()
    series = story.folder / "series"
    series.write_text(f"# retiring: {series.read_text()}")
    story.fork("bump", "v2")
    assert story.patched("v2", "f.py") == copied.replace("= 4", "= 44", 1)


def test_a_function_that_moved_away_and_left_a_copy_is_a_conflict(story):
    body = "".join(f"    step{number} = {number}\n" for number in range(9))
    before = f"def run():\n{body}\n\nrun()\n"
    start_with(story, {"f.py": before})
    story.carry("p", {"f.py": before.replace("= 4", "= 44")}, "none")
    left = f"from g import run\n\n\ndef legacy():\n{body}\n\nrun()\n"
    story.upstream.commit("Move it", {"f.py": left, "g.py": f"def run():\n{body}"}, tag="v2")
    story.write()
    story.fork("bump", "v2", expect=4)
