import pytest

from fork.history.tag_names import read_tag
from fork.operations.releases import newer_tags
from tests.support.cli import fork, write_overlay
from tests.support.story import source


def newer(pin, tags, pattern=None, pre=False):
    return " ".join(newer_tags(sorted(tags.split()), read_tag(pin), pattern, pre=pre).chosen)


@pytest.mark.parametrize(
    "ascending",
    [
        "v1.9 v1.10 v1.10.1 v2.0",
        "9 37rc1 37 100 100.1",
        "curl-8_9_1 curl-8_10_0 curl-8_21_0",
        "v0.26.0 v0.26.0.post1 v0.26.1.dev3 v0.26.1a1 v0.26.1b2 v0.26.1rc0 v0.26.1rc10 v0.26.1",
        "v1.0.0 v2.0.0-alpha v2.0.0-beta.2 v2.0.0-beta.11 v2.0.0-rc.1 v2.0.0",
        "OpenSSL_1_1_1 OpenSSL_1_1_1a OpenSSL_1_1_1w OpenSSL_1_1_1za",
        "log4j-2.9 log4j-2.10",
        "sqlite3-3.9.2 sqlite3-3.45.0",
        "V_9_8_P1 V_9_8_P2 V_10_0_P1",
        "v1.30.2+k3s1 v1.30.2+k3s2 v1.30.3-rc1+k3s1 v1.30.3+k3s1",
        "b999 b1000",
        "2025.11 2025.11.1 2026.02-rc1 2026.02",
        "4.1.9.Final 4.2.0.CR1 4.2.0.Final",
    ],
)
def test_tags_are_ordered_by_version(ascending):
    tags = ascending.split()
    for index, pin in enumerate(tags):
        assert newer(pin, ascending, pre=True).split() == tags[index + 1 :]


@pytest.mark.parametrize(
    ("pin", "tags", "pattern", "chosen"),
    [
        ("v1.2", "v1.3rc1 v1.3 v1.4-beta v1.4.dev0", None, "v1.3"),
        ("v1.3rc1", "v1.3rc2 v1.3", None, "v1.3"),
        ("v1.2", "v2 v20260101 2.0 client-v3.0 api/v4.0 nightly v1.3-alpine v1.2.0", None, ""),
        ("v1.2-alpine", "v1.3 v1.3-alpine", None, "v1.3-alpine"),
        ("curl-8_1_0", "tiny-curl-8_4_0 rc-8_5_0-1 curl-8_2_0", None, "curl-8_2_0"),
        ("v1.2", "v1.1 v1.3 v1.4rc1 v1.5-experimental v2.0", "v1.*", "v1.3"),
        ("1.2", "v1.1 v1.3", "v*", "v1.3"),
        ("kit-1.8-ga", "kit-1.9+9 kit-1.9 kit-1.9-ga kit-1.10+1", None, "kit-1.9-ga"),
        ("v5.2.8.RELEASE", "v5.2.9.RELEASE v5.3.0", None, "v5.2.9.RELEASE v5.3.0"),
    ],
)
def test_which_tags_count_as_releases(pin, tags, pattern, chosen):
    assert newer(pin, tags, pattern) == chosen


@pytest.fixture
def released(story):
    story.carry("0003-own.patch", {"c.py": source("c", l5="ours")}, "none")
    story.fix("0001-a.patch", {"a.py": source("a", l5="fixed")})
    story.upstream.git("tag", "v2")
    story.fix("0002-b.patch", {"b.py": source("b", l5="fixed")})
    story.upstream.commit("Rewrite c", {"c.py": source("c", l5="theirs")}, tag="v10")
    story.upstream.commit("Go on", tag="v11rc1")
    story.write()
    return story


def test_each_release_says_what_it_would_let_go(released):
    answer = released.fork("releases", "--json").json
    assert (answer["pin"], answer["latest"]) == ("v1", "v10")
    assert [(r["tag"], r["lets_go"], r["propose"], r["conflict"]) for r in answer["releases"]] == [
        ("v2", 1, ["0001-a.patch"], []),
        ("v10", 2, ["0001-a.patch", "0002-b.patch"], ["0003-own.patch"]),
    ]
    assert "--pre lists: v11rc1" in released.fork("releases").out
    [newest] = released.fork("releases", "--pre", "--limit", "1", "--json").json["releases"]
    assert (newest["tag"], newest["prerelease"]) == ("v11rc1", True)


def test_a_pattern_narrows_the_tags_and_a_mistyped_one_is_refused(released):
    assert released.fork("releases", "--pattern", "v?", "--json").json["latest"] == "v2"
    assert released.fork("releases", "--pattern", "v1", "--json").json["latest"] is None
    assert "matches '^v.+$'" in released.fork("releases", "--pattern", "^v.+$", expect=2).err


def test_a_high_number_from_the_past_or_on_a_tree_is_no_release(upstream, tmp_path):
    upstream.commit("Old numbering", {"a": "1\n"}, tag="v2009.1")
    upstream.commit("Candidate", tag="v1.0rc1")
    upstream.git("tag", "-a", "-m", "The same commit", "v1.0")
    upstream.git("tag", "v3.0", "HEAD^{tree}")
    overlay = write_overlay(tmp_path / "overlay", upstream.url, "v1.0rc1")
    assert [r["tag"] for r in fork(overlay, "releases", "--json").json["releases"]] == ["v1.0"]


@pytest.mark.parametrize(("first", "latest"), [("37", "38"), ("37.0", None)])
def test_a_bare_number_is_a_release_where_it_was_one_before(upstream, tmp_path, first, latest):
    for tag in (first, "37.1", "38"):
        upstream.commit(tag, {"version": tag}, tag=tag)
    overlay = write_overlay(tmp_path / "overlay", upstream.path, "37.1")
    assert fork(overlay, "releases", "--json").json["latest"] == latest


def test_a_pin_without_a_number(upstream, tmp_path):
    upstream.commit("First", {"a": "1\n"}, tag="stable")
    upstream.commit("Second", tag="v1.0")
    between = upstream.commit("Third")
    upstream.commit("Fourth", tag="v1.1")
    by_name = write_overlay(tmp_path / "name", upstream.path, "stable")
    assert "has no version number" in fork(by_name, "releases", expect=2).err
    by_commit = write_overlay(tmp_path / "commit", upstream.path, between)
    assert fork(by_commit, "releases", "--json").json["latest"] == "v1.1"


def test_a_shallow_clone_cannot_say_that_nothing_is_newer(upstream, tmp_path):
    upstream.commit("First", {"a": "1\n"})
    upstream.commit("Second", tag="v1.0")
    upstream.commit("Third", tag="v1.1")
    upstream.git("clone", "-q", "--depth=1", "--branch=v1.0", upstream.url, str(tmp_path / "clone"))
    overlay = write_overlay(tmp_path / "overlay", tmp_path / "clone", "v1.0")
    assert "is shallow" in fork(overlay, "releases", expect=3).err
