"""What `fork adopt` makes of a folder's files, before it asks upstream."""

import gzip

import pytest

from fork.operations.adopt.read_folder import read_folder
from tests.support.repo import write_files

DIFF = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n"
BOTH = 'SRC_URI = "git://x file://b.patch \\\n  file://a.patch"\n'


@pytest.mark.parametrize(
    ("recipe", "append", "series", "doubt"),
    [
        (BOTH, "", "b a", None),
        (BOTH.replace("\n", "\r\n"), 'SRC_URI:remove = "file://b.patch"', "a", None),
        ('SRC_URI_remove = "file://a.patch"\n' + BOTH, "", "b", None),
        ('SRC_URI:append = " file://a.patch"\nSRC_URI = "file://b.patch"', "", "b a", None),
        ('SRC_URI = "file://a.patch"', 'SRC_URI =+ "file://b.patch"', "b a", None),
        (BOTH, 'SRC_URI = "file://a.patch"', "a", None),
        ('SRC_URI = "${P1} file://${BPN}-${PV}.patch"\nP1 ?= "file://b.patch"', "", "b t-1", None),
        ('X = "file://a.patch"\nSRC_URI = "${X}"', 'X:append = " file://b.patch"', "a b", None),
        ('require ${BPN}.inc\nSRC_URI += "file://a.patch"', "", "b a", None),
        ('LIC_FILES_CHKSUM = "file://b.patch"\nSRC_URI = "file://a.patch"', "", "a", None),
        ('SRC_URI = "file://a.patch file://b.patch;apply=no"', "", "a", None),
        (BOTH, 'SRC_URI:remove:arm = "file://a.patch"', "b a", "for arm only"),
        (BOTH, 'SRC_URI_append_libc-musl = " file://t-1.patch"', "b a t-1", "libc-musl only"),
        ("""SRC_URI = "${@f('x', 'file://a.patch', '', d)}" """, "", "a", "was not run"),
        (BOTH + 'SRC_URI += "file://${MACHINE}.patch"', "", "b a", "has a variable"),
        (BOTH + 'SRC_URI += "${BOARD_PATCHES}"', "", "b a", "has a variable"),
        (BOTH + 'SRC_URI:remove = "${GONE}"', "", "b a", "removal"),
        (BOTH + 'SRC_URI += "https://example.com/c.patch"', "", "b a", "not downloaded"),
        (BOTH + 'SRC_URI += "file://c.patch"', "", "b a", "not found"),
        ('X = "file://a.patch"\nX:arm = "file://b.patch"\nSRC_URI = "${X}"', "", "a", "arm only"),
        ('SRC_URI = "file://a.patch;maxver=0.9"', "", "a", "maxver"),
        (BOTH + 'S = "${WORKDIR}/git/src"', "", "b a", "apply in src"),
        (BOTH + "require elsewhere.inc", "", "b a", "elsewhere.inc was not found"),
        (BOTH + 'python () {\n  d.appendVar("SRC_URI", x)\n}', "", "b a", "t_1.bb:4"),
    ],
)
def test_a_recipe_is_read_or_says_what_could_not_be(tmp_path, recipe, append, series, doubt):
    patches = {f"files/{name}.patch": DIFF for name in ("a", "b", "t-1")}
    recipes = {"t_1.bb": recipe, "t_%.bbappend": append, "t.inc": 'SRC_URI = "file://b.patch"'}
    write_files(tmp_path, patches | recipes | {"t_2.bb": 'SRC_URI = "file://t-1.patch"'})
    for start in (tmp_path, tmp_path / "files"):
        found = read_folder(start, "v1")
        assert list(found.series.entries) == [f"{name}.patch" for name in series.split()]
        assert [doubt in each for each in found.doubts] == ([True] if doubt else [])
        assert {*found.skipped, *found.series.entries} >= {"a.patch", "b.patch", "t-1.patch"}


def test_a_recipes_patches_may_lie_in_several_folders(tmp_path):
    write_files(tmp_path, {"t_1.bb": BOTH, "files/a.patch": DIFF, "t-1/b.patch": DIFF})
    assert list(read_folder(tmp_path, "t_1").series.entries) == ["t-1/b.patch", "files/a.patch"]


def test_every_file_is_adopted_or_named(tmp_path):
    left = {"arm/3.patch": DIFF, "4.patch.conditional": DIFF, "t.mk": "T_PATCH = https://x\n"}
    write_files(tmp_path, {"1.patch": DIFF, "2.diff.gz": gzip.compress(DIFF.encode())} | left)
    found = read_folder(tmp_path, "v1")
    assert list(found.series.entries) == ["1.patch", "2.diff.gz"]
    assert found.skipped == {
        "4.patch.conditional": "it holds a diff, but is not named .patch or .diff",
        "arm/3.patch": "in another folder",
        "t.mk": "not a patch",
    }
    assert found.doubts == ["t.mk names patches to download, which were not"]


def test_of_two_recipes_the_fuller_is_taken_and_the_other_named(tmp_path):
    recipes = {"t-native_1.bb": 'SRC_URI = "file://a.patch"', "t_1.bb": BOTH}
    write_files(tmp_path, recipes | {"files/a.patch": DIFF, "files/b.patch": DIFF})
    found = read_folder(tmp_path, "v1")
    assert (found.order, found.doubts) == ("t_1.bb", ["another series is built from t-native_1.bb"])


@pytest.mark.parametrize("prefix", ["", "patches/"])
def test_a_series_beside_the_named_folder_is_obeyed(tmp_path, prefix):
    patches = {f"patches/{name}.patch": DIFF for name in ("a", "b", "old")}
    write_files(tmp_path, patches | {"series": f"{prefix}b.patch\n{prefix}a.patch -p0\n"})
    found = read_folder(tmp_path / "patches", "v1")
    assert [(found.folder / e.name, e.strip) for e in found.series.carried] == [
        (tmp_path / "patches/b.patch", 1),
        (tmp_path / "patches/a.patch", 0),
    ]
    assert found.skipped == {f"{prefix}old.patch": "not in ../series"}


def test_an_order_by_name_is_doubted_where_the_folder_suggests_another(tmp_path):
    others = {
        "APKBUILD": "2-a.patch 10-b.patch",
        "._2-a.patch": "x",
        "0000-cover-letter.patch": "x",
    }
    write_files(tmp_path, {"2-a.patch": DIFF, "10-b.patch": DIFF} | others)
    found = read_folder(tmp_path, "v1")
    assert (list(found.series.entries), set(found.skipped)) == (
        ["10-b.patch", "2-a.patch"],
        {*others},
    )
    assert [doubt.split()[0] for doubt in found.doubts] == ["by", "APKBUILD"]
