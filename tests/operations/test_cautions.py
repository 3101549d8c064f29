"""What comes between a patch and the release: attributes, submodules, clones and .gitignore."""

import pytest

from fork.git.attributes import conversion_of
from fork.git.files import LFS_POINTER
from tests.support.cli import fork, write_overlay
from tests.support.repo import Repo, write_files
from tests.support.story import source


@pytest.mark.parametrize(
    ("attributes", "blob", "cause"),
    [
        ({"eol": "crlf"}, b"a\n", "CRLF"),
        ({"eol": "crlf", "text": "unset"}, b"a\n", None),
        ({"eol": "lf", "text": "auto"}, b"a\n", None),
        ({"filter": "lfs"}, b"a\n", "pointer"),
        ({"working-tree-encoding": "UTF-16LE"}, b"a\n", "UTF-16LE"),
        ({"export-subst": "set"}, b"$Format:%H$\n", "export-subst"),
        ({"export-subst": "set", "ident": "set"}, b"a\n", None),
        ({"ident": "set"}, b"$Id$\n", "ident"),
    ],
)
def test_which_attributes_change_a_file(attributes, blob, cause):
    said = conversion_of(attributes, blob)
    assert said is None if cause is None else cause in said


def test_check_warns_of_what_may_not_ship_as_it_was_checked(story):
    rules = {".gitattributes": "/docs export-ignore\n", "bin/.gitattributes": "*.bat eol=crlf\n"}
    story.upstream.commit("More", rules | {"bin/r.bat": source("r"), "docs/d": source("d")}, "v2")
    edits = {"bin/r.bat": source("r", l5="ours"), "docs/d": source("d", l5="ours")}
    edits["model"] = LFS_POINTER + b"v1\n"
    patch = story.upstream.patch(story.upstream.commit("Ours", edits)) + b"Only in b: new.py\n"
    Repo(story.folder.parent)
    write_files(story.folder.parent, {".gitignore": "*.patch\n"})
    write_overlay(story.folder, story.upstream.path, "v2", {"p.patch": (patch, "none")})
    said = [warning["message"] for warning in story.fork("check", "--json").json["warnings"]]
    causes = "diff left changes out", "git ignores", "r.bat has CRLF", "docs/d is left out", "LFS"
    assert [cause in message for cause, message in zip(causes, said, strict=True)] == [True] * 5


def test_a_submodule_is_named_as_the_cause(story):
    story.upstream.git("update-index", "--add", "--cacheinfo", f"160000,{story.start},vendor")
    story.upstream.git("commit", "-qm", "Vendor")
    story.upstream.git("tag", "v2")
    patch = "--- a/vendor/f\n+++ b/vendor/f\n@@ -1 +1 @@\n-a\n+b\n"
    write_overlay(story.folder, story.upstream.path, "v2", {"p": (patch, "none")})
    assert "lies in the submodule vendor" in story.fork("check", expect=1).text


@pytest.mark.parametrize(("old", "new"), [("\r\n", "\n"), ("\n", "\r\n")])
def test_a_patch_follows_a_file_whose_line_ends_upstream_converts(story, old, new):
    story.upstream.commit("Old", {"a.py": source("a").replace("\n", old)}, tag="v2")
    ours = story.upstream.commit("Ours", {"a.py": source("a", l5="ours").replace("\n", old)})
    story.upstream.commit("New", {"a.py": source("a", l25="theirs").replace("\n", new)}, tag="v3")
    patches = {"p": (story.upstream.patch(ours), "none")}
    write_overlay(story.folder, story.upstream.path, "v2", patches)
    story.fork("bump", "v3")
    assert f"+ours{new}" in story.read("patches/p")
    assert story.patched("v3", "a.py") == source("a", l5="ours", l25="theirs")


def test_a_treeless_clone_gets_its_trees_from_its_origin(story, tmp_path):
    story.carry("p", {"a.py": source("a", l5="ours")}, "none")
    story.upstream.commit("Nearby", {"a.py": source("a", l2="theirs")}, tag="v2")
    story.upstream.commit("Later", {"a.py": source("a", l2="later")})
    story.upstream.git(
        "clone", "-q", "--filter=tree:0", story.upstream.url, str(tmp_path / "clone")
    )
    write_overlay(story.folder, tmp_path / "clone", "v1", story.patches)
    assert "partial clone" in story.fork("bump", "v2", "--offline", expect=3).err
    assert story.rows("bump", "v2")["p"]["result"] == "merged"


@pytest.mark.parametrize("url", ["https://example.invalid/s-1.tar.gz?raw=1", "../s-1.zip"])
def test_a_tarball_is_no_upstream(tmp_path, url):
    assert "only git upstreams" in fork(tmp_path, "init", url, "v1", expect=2).err
