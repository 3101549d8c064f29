import pytest

from fork.operations.adopt.find_upstream import claims_of
from tests.support.repo import contents, write_files
from tests.support.story import source

ID = "0123456789abcdef0123456789abcdef01234567"


def diff_of(story, commit, *options):
    return story.upstream.git("diff", *options, f"{commit}^", commit) + "\n"


def adopt(story, files, folder="../theirs", argument=None, expect=0, more=()):
    story.folder.mkdir(exist_ok=True)
    write_files(story.folder / folder, files)
    options = ("--upstream", story.upstream.path, "--tag", "v1", *more)
    return story.rows("adopt", argument or folder, *options, expect=expect)


def change(story, name, line=5):
    files = {f"{name}.py": source(name, **{f"l{line}": f"{name}_guard = check({name}_limit)"})}
    return story.upstream.commit(f"Guard {name}", files)


@pytest.mark.parametrize(
    ("header", "cited"),
    [
        (f"Upstream-Status: Backport [https://gitlab.com/a/b/-/commit/{ID}]", ID),
        (f"Subject: x\n---\nUpstream: https://git.example.com/b/commit/?id={ID}", ID),
        (f"Origin: upstream, commit:{ID.upper()}", ID),
        (f"[Retrieved from:\nhttps://github.com/a/b/commit/{ID}]", ID),
        (f"(cherry picked from commit {ID})", ID),
        ("# Upstream PR: https://github.com/a/b/pull/12", "12"),
        ("Upstream PR: #12", "12"),
        (f"From {ID} Mon Sep 17 00:00:00 2001\nBug: https://github.com/a/b/pull/3", None),
        ("Upstream: https://github.com/a/b/issues/12, since 20240101", None),
    ],
)
def test_what_a_header_cites(header, cited):
    assert [ref.value for ref in claims_of(header).cited] == ([cited] if cited else [])


def test_a_folder_with_no_series_is_traced_by_header_and_by_content(story):
    a, b = change(story, "a"), change(story, "b")
    story.upstream.git("tag", "v2")
    own = story.carry("own", {"c.py": source("c", l5="ours = 1")})
    around = story.carry("around", {"c.py": source("c", l5="ours = 1", l25="workaround = 1")})
    nameless = story.carry("nameless", {"d.py": "new\n"})
    story.upstream.git("branch", "-D", "pending")
    files = {
        "0001-a.patch": f"Upstream: {a}\n\n{diff_of(story, a)}",
        "0002-b.patch": f"From {ID} Mon\nSubject: Other\n\n{diff_of(story, b, '--no-prefix')}",
        "0003-own.patch": f"Upstream-Status: Inappropriate [ours]\n\n{diff_of(story, own)}",
        "0004-around.patch": f"Upstream: {b}\n\n{diff_of(story, around)}",
        "0005-nameless.patch": diff_of(story, nameless),
    }
    rows = adopt(story, files | {"server.mk": "VERSION = 1\n"})
    assert [row["refs"] for row in rows.values()] == [[a], [b], ["none"], [f"watch={b}"], []]
    assert "0002-b.patch -p0\n" in story.read("series")
    assert f"0001-a.patch {a}  # named in its header" in story.read("upstream.map")
    assert contents(story.folder / "patches") == {k: v.encode() for k, v in files.items()}
    actions = [row["action"] for row in story.rows("status", "v2").values()]
    assert actions == ["propose", "propose", "keep", "keep", "keep"]
    assert "0005-nameless.patch has no line" in story.fork("check", expect=1).out


def test_a_patch_that_needs_fuzz_or_is_unreadable_does_not_stop_the_rest(story):
    a, b = change(story, "a"), change(story, "b")
    stale = diff_of(story, a).replace(" a_value_2 = compute(2)", " stale")
    rows = adopt(story, {"1.patch": stale, "2.patch": "words\n", "3.patch": diff_of(story, b)})
    assert [row["fit"] for row in rows.values()] == ["rejected", "unreadable", "exact"]
    assert (rows["1.patch"]["refs"], rows["3.patch"]["refs"]) == ([a], [b])


@pytest.mark.parametrize(
    ("listing", "place"),
    [
        ({"series": "# why\r\nz-first\r\na.patch -p1"}, ""),
        ({"debian/patches/series": "z-first\na.patch\n"}, "debian/patches/"),
        ({".patches": "z-first\na.patch\n"}, ""),
        ({"series": "z-first\na.patch\n"}, "patches/"),
    ],
)
def test_a_list_gives_the_order(story, listing, place):
    a, b = change(story, "a"), change(story, "b")
    files = {"z-first": diff_of(story, b), "a.patch": diff_of(story, a), "old.patch": "unlisted"}
    rows = adopt(story, listing | {place + name: text for name, text in files.items()})
    assert list(rows) == ["z-first", "a.patch"]
    story.fork("check")


def test_a_yocto_recipe_gives_the_order(story):
    a, b = change(story, "a"), change(story, "b")
    recipe = 'SRC_URI = "file://z.patch;striplevel=0 \\\n file://a.patch"\n# file://old.patch\n'
    files = {
        "z.patch": diff_of(story, b, "--no-prefix"),
        "a.patch": diff_of(story, a),
        "old.patch": "",
    }
    adopt(story, {"server_1.bb": recipe} | {f"files/{name}": text for name, text in files.items()})
    assert story.read("series") == "z.patch -p0\na.patch\n"


def test_a_series_and_map_inside_the_fork_are_used_in_place(story):
    a = change(story, "a")
    story.upstream.git("tag", "v2")
    files = {
        "series": "a.patch\n",
        "upstream.map": f"a.patch\t{a[:9]}\n",
        "a.patch": diff_of(story, a),
    }
    write_files(story.folder, {"Dockerfile": "FROM theirs\n"})
    adopt(story, files, folder="fork/patches")
    assert contents(story.folder / "fork/patches") == {k: v.encode() for k, v in files.items()}
    assert story.read("Dockerfile") == "FROM theirs\n"
    story.fork("check")
    story.fork("bump", "v2")
    assert story.read("fork/patches/series") == "# retiring: a.patch\n"


def test_files_in_the_way_are_not_replaced(story):
    write_files(story.folder, {"patches/a.patch": "mine"})
    write_files(story.folder / "../theirs", {"a.patch": diff_of(story, change(story, "a"))})
    options = ("--upstream", story.upstream.path, "--tag", "v1")
    assert "in the way" in story.fork("adopt", "../theirs", *options, expect=2).err
    assert contents(story.folder) == {"patches/a.patch": b"mine"}


def test_any_strip_level_is_found(story):
    story.upstream.commit("Nest", {"src/a.py": source("nested")})
    story.upstream.git("tag", "-f", "v1")
    nested = story.upstream.commit("Edit", {"src/a.py": source("nested", l5="edited = 1")})
    deep = ("--src-prefix=home/me/src/old/", "--dst-prefix=home/me/src/new/")
    new = "--- /dev/null\n+++ {}\n@@ -0,0 +1 @@\n+new\n".format
    files = {
        "1.patch": diff_of(story, nested, "--no-prefix"),  # with -p1 it names a file too
        "2.patch": diff_of(story, change(story, "b"), *deep),
        "3.patch": diff_of(story, change(story, "c"), "--no-prefix"),
        "4.patch": new("src/new.py"),
        "5.patch": new("docs/new.txt"),
        "6.patch": new("b/other/new.txt"),
        "7.patch": new("server-1.0/src/newer.py"),
    }
    rows = adopt(story, files, more=("--unmapped", "none"))
    levels = [line.partition(" ")[2] for line in story.read("series").splitlines()]
    assert levels == ["-p0", "-p4", "-p0", "-p0", "-p0", "", ""]
    assert rows["4.patch"]["refs"] == ["none"]
    story.fork("check")


def test_several_mails_and_a_bare_rename_find_their_commits(story):
    first = change(story, "a")
    second = story.upstream.commit("Again", {"a.py": source("a", l5="a_guard = check_again()")})
    third = change(story, "b")
    story.upstream.git("mv", "c.py", "d.py")
    rename = story.upstream.commit("Rename", tag="v2")
    own = story.carry("own", {"b.py": source("b", l25="ours = compute_ours()")})
    files = {
        "1.patch": story.upstream.patch(first) + story.upstream.patch(second),
        "2.patch": story.upstream.patch(third)
        + story.upstream.patch(own).replace(own.encode(), b"0"),
        "3.patch": diff_of(story, rename, "--find-renames"),
    }
    story.upstream.git("branch", "-D", "pending")
    rows = adopt(story, files)
    assert [row["refs"] for row in rows.values()] == [[first, second], [third], [rename]]
    actions = [row["action"] for row in story.rows("status", "v2").values()]
    assert actions == ["propose", "review", "propose"]


def test_a_match_by_content_alone_is_reviewed_once_upstream_has_changed_the_lines(story):
    a, b = change(story, "a"), change(story, "b")
    tiny = story.carry("tiny", {"c.py": source("c", l5=None)})
    story.upstream.git("branch", "-D", "pending")
    sweep = {f"l{number}": None for number in (5, 15, 16, 17, 18)}
    large = story.upstream.commit("Tidy up", {"c.py": source("c", **sweep)})
    edited = {f"{n}.py": source(n, l4="later", l5=f"{n}_guard = check({n}_limit)") for n in "ab"}
    story.upstream.commit("Edit beside them", edited, tag="v2")
    files = {"a.patch": diff_of(story, a), "b.patch": f"Upstream: {b}\n\n{diff_of(story, b)}"}
    assert adopt(story, files | {"c.patch": diff_of(story, tiny)})["c.patch"]["refs"] == [large]
    rows = story.rows("status", "v2")
    assert [row["action"] for row in rows.values()] == ["review", "propose", "propose"]
    assert "found only by content" in story.fork("status", "v2").text
    assert story.rows("bump", "v2", "--propose", "a.patch")["a.patch"]["action"] == "propose"
