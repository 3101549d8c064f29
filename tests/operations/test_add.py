from tests.support.repo import contents, write_files
from tests.support.story import source


def only_patch(story):
    [path] = story.folder.glob("patches/*")
    return path.name, path.read_text()


def test_a_backport_says_what_it_is_and_keeps_only_what_is_included(story):
    files = {"a.py": source("a", l5="fixed = 1"), "tests/test_a.py": "x\n"}
    fix = story.upstream.commit(
        "Fix the thing\n\nLike so:\n--- a/x\n+++ b/x\n@@ -1 +1 @@", files, "v2"
    )
    story.write(include=["a.py"])
    assert (
        "guards:" in story.fork("add", fix[:8].upper(), "--reason", "it crashes\nin production").out
    )
    name, text = only_patch(story)
    assert name == "0001-fix-the-thing.patch"
    for said in (f"Upstream: {fix}", "it crashes in production", "first in v2", "> --- a/x"):
        assert said in text
    assert "diff --git a/tests" not in text
    assert (story.read("series"), story.read("upstream.map")) == (f"{name}\n", f"{name} {fix}\n")
    assert [(e["kind"], e["patch"]) for e in story.events()] == [("added", name)]
    story.fork("check")

    before = contents(story.folder)
    assert "already in" in story.fork("add", fix, expect=1).err
    assert "changes no file under docs" in story.fork("add", fix, "--path", "docs", expect=1).err
    assert "already in v1" in story.fork("add", story.start, expect=1).err
    story.fork("add", "1234567", expect=3)
    story.fork("add", "none", expect=2)
    assert contents(story.folder) == before


def test_git_am_takes_the_patch(story):
    fix = story.upstream.commit("Fix\n\nAbove\n---\nBelow", {"a.py": source("a", l5="fixed = 1")})
    story.write()
    story.fork("add", fix)
    story.upstream.git("checkout", "-q", "v1")
    story.upstream.git("am", stdin=only_patch(story)[1].encode())
    assert story.upstream.git("diff", fix) == ""
    assert "Below" in story.upstream.git("log", "-1")


def test_an_open_pull_request_is_followed_to_its_merge(story):
    story.upstream.git("checkout", "-q", "--detach")
    story.upstream.commit("Check the limit", {"a.py": source("a", l5="guard = check(limit)")})
    files = {"a.py": source("a", l5="guard = check(limit)", l20="other = check(size)")}
    story.upstream.git("update-ref", "refs/pull/7/head", story.upstream.commit("And size", files))
    story.upstream.git("checkout", "-q", "main")
    story.write()
    assert "is open" in story.fork("add", "pr:7").out
    assert story.patched("v1", "a.py") == files["a.py"]
    story.upstream.commit("Check limits (#7)", files, tag="v2")
    assert story.rows("status", "v2")[only_patch(story)[0]]["action"] == "propose"


def test_a_conflict_names_the_earlier_commit_that_it_needs(story):
    story.upstream.commit("Unrelated", {"a.py": source("a", l28="far = 1")})
    needed = story.upstream.commit(
        "Groundwork", {"a.py": source("a", l5="step = 1", l28="far = 1")}
    )
    fix = story.upstream.commit("Fix", {"a.py": source("a", l5="step = 2", l28="far = 1")})
    story.write()
    stop = story.fork("add", fix, "--reason", "why", expect=4).err
    assert f"{needed[:9]} Groundwork" in stop
    assert "Unrelated" not in stop
    write_files(story.folder, {".fork/conflict/a.py": source("a", l5="step = 2")})
    story.fork("add", "--continue")
    assert "Why-we-carry-it: why" in only_patch(story)[1]
    assert story.patched("v1", "a.py") == source("a", l5="step = 2")


def test_a_clean_backport_that_uses_a_later_name_warns(story):
    helper = {"l1": "from limits import clamp_size"}
    needed = story.upstream.commit("Import it", {"a.py": source("a", **helper)})
    fix = story.upstream.commit("Fix", {"a.py": source("a", **helper, l20="n = clamp_size(n)")})
    story.write()
    assert story.fork("add", fix, "--json").json["needs"] == [needed]


def test_a_backport_goes_on_top_of_the_series_under_the_old_file_name(story):
    story.carry("0007-ours.patch", {"a.py": "import os\n" + source("a")})
    story.upstream.commit("Move", {"a.py": None, "new.py": source("a")})
    fix = story.upstream.commit("Fix", {"new.py": source("a", l20="fixed = 1")})
    story.write()
    assert story.fork("add", fix, "--json").json["patch"] == "0008-fix.patch"
    assert story.patched("v1", "a.py") == "import os\n" + source("a", l20="fixed = 1")
    story.fork("check")


def test_only_an_offline_run_is_told_to_go_online(story):
    story.write()
    for missing in ("pr:9", "abcdef0123"):
        assert "--offline" not in story.fork("add", missing, expect=3).err

    clone = story.upstream.path
    config = story.read("fork.yaml").replace(str(clone), clone.as_uri())
    write_files(story.folder, {"fork.yaml": config})
    assert "--offline" not in story.fork("add", "pr:9", expect=3).err
    assert "without --offline" in story.fork("add", "pr:9", "--offline", expect=3).err
