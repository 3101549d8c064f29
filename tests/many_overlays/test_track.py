"""`upstream.track` keeps an overlay on one release line."""

import pytest

from fork.history.tag_names import is_on_track
from tests.support.cli import fork, write_overlay
from tests.support.story import source

LINE = "7.2.5 v7.2.5 v7.2 7.2-rc1 7.2.6rc1 v7.2.10-alpine redis-7_2_5"
OTHERS = "7.20.1 17.2.1 7.4.0 v7.4-rc1 6.7.2 v7 nightly"


@pytest.mark.parametrize("track", ["7.2.*", "v7.2.*", "7.2", "7.2.x"])
def test_a_track_has_its_line_however_either_is_spelt(track):
    assert [tag for tag in f"{LINE} {OTHERS}".split() if is_on_track(tag, track)] == LINE.split()


def test_a_track_with_a_name_has_only_the_tags_with_that_name():
    tags = ["api/v1.2.0", "api/v1.2-rc1", "cli/v1.2.0", "v1.2.0"]
    assert [tag for tag in tags if is_on_track(tag, "api/v1.2.*")] == tags[:2]


def test_a_maintenance_line_is_offered_only_its_own_releases(upstream, tmp_path):
    """As in redis: the newer line has the fix first, and a second fix is never backported."""
    upstream.commit("Start", {"a.py": source("a"), "b.py": source("b")}, tag="v7.2.5")
    fix = upstream.commit("Fix a", {"a.py": source("a", l5="guard(a)")})
    other = upstream.commit("Fix b", {"b.py": source("b", l5="guard(b)")}, tag="v7.4.1")
    upstream.git("checkout", "-qb", "7.2", "v7.2.5")
    upstream.git("cherry-pick", "-x", fix)
    upstream.git("tag", "v7.2.6")
    upstream.commit("More", tag="v7.2.7-rc1")
    patches = {f"{n}.patch": (upstream.patch(c), c) for n, c in (("a", fix), ("b", other))}
    folder = write_overlay(tmp_path / "overlay", upstream.path, "v7.2.5", patches)

    def first_tags(*tag):
        return [row["first_tag"] for row in fork(folder, "status", *tag, "--json").json["patches"]]

    assert first_tags() == ["v7.2.6", "v7.4.1"]
    config = folder / "fork.yaml"
    config.write_text(config.read_text() + "  track: 7.2.*\n")
    assert first_tags() == ["v7.2.6", None]
    assert first_tags("v7.4.1") == ["v7.4.1", "v7.4.1"]
    assert "nor in any other of 7.2.*" in fork(folder, "status").out

    listed = fork(folder, "releases", "--json")
    assert listed.json["latest"] == "v7.2.6"
    assert "left out by `upstream.track`: v7.4.1" in listed.err
    early = fork(folder, "releases", "--pre", "--pattern", "v*", "--json")
    assert early.json["latest"] == "v7.2.7-rc1"

    off = "v7.4.1 is off this overlay's track, 7.2.*"
    assert off in fork(folder, "bump", "v7.4.1").out
    problems = fork(folder, "check", "--json", expect=1).json["problems"]
    assert [each["message"] for each in problems if each["check"] == "pins"] == [off]
    assert off in fork(folder, "releases", expect=2).err
