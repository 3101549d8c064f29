from tests.support.repo import contents, write_files
from tests.support.story import source

PINS = [{"file": "Dockerfile", "pattern": "ARG BASE_TAG={tag}"}]


def test_a_bump_keeps_what_is_absent_and_proposes_what_landed(story):
    story.fix("0001-landed.patch", {"a.py": source("a", l5="fixed = True")})
    story.upstream.commit("Release", tag="v2")
    story.fix("0002-late.patch", {"b.py": source("b", l5="late = True")})
    story.upstream.commit("Release", tag="v3")
    story.carry("0003-own.patch", {"c.py": source("c", l5="ours = True")}, refs="none")
    story.write({"Dockerfile": "ARG BASE_TAG=v1\n"}, pins=PINS)
    before = contents(story.folder)

    rows = story.rows("status", "v2").values()
    assert [(r["history"], r["content"], r["action"], r["first_tag"]) for r in rows][1:] == [
        ("absent", "applies", "keep", "v3"),
        ("local", "applies", "keep", None),
    ]
    assert contents(story.folder) == before
    assert not (story.folder / ".fork").exists()

    assert "fork gate" in story.fork("bump", "v2").out
    assert (
        story.read("series") == "# retiring: 0001-landed.patch\n0002-late.patch\n0003-own.patch\n"
    )
    assert story.read("Dockerfile") == "ARG BASE_TAG=v2\n"
    assert f"commit: {story.upstream.git('rev-parse', 'v2')}" in story.read("fork.yaml")
    unchanged = [path for path in before if path.startswith(("patches/", "upstream.map"))]
    assert all(contents(story.folder)[path] == before[path] for path in unchanged)
    assert [event["kind"] for event in story.events()] == ["bumped"]

    once = contents(story.folder)
    story.fork("bump", "v2")
    assert contents(story.folder) == once


def test_a_patch_that_only_moved_changes_only_its_ranges(story):
    story.carry("0001.patch", {"a.py": source("a", l15="ours = 1")})
    story.upstream.commit("Add a line above", {"a.py": "import os\n" + source("a")}, tag="v2")
    story.write()
    old = story.read("patches/0001.patch")
    story.fork("bump", "v2")
    assert (
        story.read("patches/0001.patch") == old.replace("@@ -12,7 +12,7", "@@ -13,7 +13,7") != old
    )
    assert old.encode() in contents(story.folder / "ledger/patches").values()
    story.fork("check")


def test_changed_context_is_merged_and_a_renamed_file_is_followed(story):
    story.carry("0001.patch", {"a.py": source("a", l15="ours = 1")})
    moved = {"a.py": None, "pkg/a.py": source("a", l12="theirs = 1")}
    story.upstream.commit("Move", moved, tag="v2")
    story.write()
    assert story.rows("bump", "v2")["0001.patch"]["action"] == "keep"
    assert story.patched("v2", "pkg/a.py") == source("a", l12="theirs = 1", l15="ours = 1")


def test_a_fix_whose_line_was_later_rewritten_is_still_proposed(story):
    story.fix("0001.patch", {"a.py": source("a", l5="limit = check(size)")})
    story.upstream.commit(
        "Tidy", {"a.py": source("a", l5="limit = check(size, strict=True)")}, "v2"
    )
    story.write()
    row = story.rows("status", "v2")["0001.patch"]
    assert (row["history"], row["content"], row["action"]) == ("ancestor", "changed", "propose")


def test_a_line_that_a_later_rewrite_made_needless_is_no_review(story):
    lines = {"l3": "a_value_3 = compute(3)\nimport contextlib"}
    body = "\n".join(f"with contextlib.suppress(Error{n}): step_{n}()" for n in range(6))
    story.fix("0001.patch", {"a.py": source("a", **lines, l20=body)})
    rewrite = source("a", l6="nearby = 1", l20=body.replace("contextlib.suppress", "quiet"))
    story.upstream.commit("Use our own helper", {"a.py": rewrite}, tag="v2")
    story.write()
    assert story.rows("status", "v2")["0001.patch"]["action"] == "propose"


def test_a_stray_line_that_upstream_never_took_is_a_review(story):
    body = "\n".join(f"with contextlib.suppress(Error{n}): step_{n}()" for n in range(6))
    theirs = story.upstream.commit("Fix", {"a.py": source("a", l20=body)})
    story.upstream.commit("Nearby", {"a.py": source("a", l6="nearby = 1", l20=body)}, tag="v2")
    ours = source("a", l3="a_value_3 = compute(3)\nimport contextlib", l20=body)
    story.carry("0001.patch", {"a.py": ours}, refs=theirs)
    story.write()
    assert story.rows("bump", "v2")["0001.patch"]["action"] == "review"
    assert "import contextlib" in story.patched("v2", "a.py")


def upstream_takes_half(story):
    half = story.upstream.commit("Half", {"a.py": source("a", l5="one = 1")}, tag="v2")
    story.carry("0001.patch", {"a.py": source("a", l5="one = 1", l25="two = 2")}, refs=half)
    story.write()


def test_when_upstream_took_less_the_rest_is_carried(story):
    upstream_takes_half(story)
    assert story.rows("bump", "v2")["0001.patch"]["action"] == "review"
    assert "+one" not in story.read("patches/0001.patch")
    assert story.patched("v2", "a.py") == source("a", l5="one = 1", l25="two = 2")


def test_a_review_can_be_settled_by_proposing_and_stays_so(story):
    upstream_takes_half(story)
    story.fork("bump", "v2", "--propose", "0001", "--keep", "0001", expect=2)
    story.fork("bump", "v2", "--propose", "0001")
    assert story.read("series") == "# retiring: 0001.patch\n"
    assert story.rows("status")["0001.patch"]["action"] == "propose"


def test_present_but_not_landed_stops_and_suggests_the_commit(story):
    change = {"a.py": source("a", l5="guard = check(limit)")}
    story.carry("0001.patch", change, refs="none")
    theirs = story.upstream.commit("Their own words", change, tag="v2")
    story.write()
    before = contents(story.folder)
    assert f"fork map 0001.patch {theirs}" in story.fork("bump", "v2", expect=1).text
    assert "cannot be proposed" in story.fork("bump", "v2", "--propose", "0001", expect=1).text
    assert contents(story.folder) == before
    story.fork("map", "0001", theirs)
    assert story.rows("bump", "v2")["0001.patch"]["action"] == "propose"


def test_a_watched_change_proposes_nothing(story):
    related = story.upstream.commit("Cause", {"b.py": source("b", l5="cause = 1")}, tag="v2")
    story.carry("0001.patch", {"a.py": source("a", l5="workaround = 1")}, f"none watch={related}")
    story.write()
    row = story.rows("bump", "v2")["0001.patch"]
    assert (row["history"], row["action"]) == ("local", "keep")
    assert related[:7] in " ".join(row["notices"])


def test_a_proposal_is_carried_again_on_a_tag_that_lacks_its_fix(story):
    story.fix("0001.patch", {"a.py": source("a", l15="fixed = True")})
    story.upstream.git("tag", "v2")
    story.upstream.git("checkout", "-q", "-b", "release", "v1")
    story.upstream.commit("Hotfix", {"a.py": source("a", l12="hot = True")}, tag="v1.1")
    story.write()
    story.fork("bump", "v2")
    story.fork("bump", "v1.1")
    assert story.read("series") == "0001.patch\n"
    assert story.patched("v1.1", "a.py") == source("a", l12="hot = True", l15="fixed = True")


def test_a_moved_tag_stops_the_bump_and_names_both_commits(story):
    story.write()
    story.fork("bump", "v1")
    moved = story.upstream.commit("Quietly", tag="v2")
    story.upstream.git("tag", "-f", "v1")
    for command in (["bump", "v2"], ["check"]):
        text = story.fork(*command, expect=1).text
        assert story.start in text
        assert moved in text


def test_bad_targets_and_pins_change_nothing(story):
    story.upstream.commit("Release", tag="v2.0.0")
    story.write({"Dockerfile": "FROM x\nARG BASE_TAG=v0.9\n"}, pins=PINS)
    before = contents(story.folder)
    assert "did you mean v2.0.0" in story.fork("bump", "2.0.0", expect=2).err
    assert "is a branch" in story.fork("bump", "main", expect=2).err
    assert "Dockerfile:2" in story.fork("bump", "v2.0.0", expect=2).err
    assert contents(story.folder) == before
    write_files(story.folder, {"Dockerfile": "ARG BASE_TAG=v2.0.0\n"})
    story.fork("bump", "v2.0.0")


def test_an_unreachable_upstream_is_exit_3_until_offline(story):
    story.carry("0001.patch", {"a.py": source("a", l5="ours = 1")})
    story.write()
    config = story.read("fork.yaml").replace(str(story.upstream.path), story.upstream.url)
    write_files(story.folder, {"fork.yaml": config})
    story.fork("status")
    story.upstream.path.rename(story.upstream.path.with_name("gone"))
    assert "--offline" in story.fork("status", "--json", expect=3).json["error"]["hint"]
    assert story.rows("status", "--offline")["0001.patch"]["action"] == "keep"


def test_refresh_corrects_offsets(story):
    story.carry("0001.patch", {"a.py": source("a", l15="ours = 1")})
    story.write()
    exact = story.read("patches/0001.patch")
    write_files(story.folder, {"patches/0001.patch": exact.replace("-12,7 +12,7", "-9,7 +9,7")})
    assert "fork refresh" in story.fork("check", expect=1).out
    story.fork("refresh")
    assert story.read("patches/0001.patch") == exact


def test_a_pin_may_stand_in_a_file_that_the_bump_edits_anyway(story):
    fix = story.fix("0001.patch", {"a.py": source("a", l5="fixed = True")})
    story.upstream.git("tag", "v2")
    places = ["fork.yaml", "./series", "upstream.map"]
    files = {"series": "# on v1\r\n0001.patch\r\n", "upstream.map": f"0001.patch {fix} # on v1"}
    story.write(files, pins=[{"file": file, "pattern": "on {tag}"} for file in places])
    write_files(story.folder, {"fork.yaml": "# on v1\n" + story.read("fork.yaml")})
    story.fork("bump", "v2")
    assert story.read("fork.yaml").startswith("# on v2\n")
    assert story.read("series") == "# on v2\r\n# retiring: 0001.patch\r\n"
    assert story.read("upstream.map") == f"0001.patch {fix} # on v2"


def test_a_digest_beside_the_tag_draws_a_warning_from_bump_and_check(story):
    story.upstream.commit("Release", tag="v2")
    dockerfile = f"ARG BASE_TAG=v1\nFROM base:${{BASE_TAG}}@sha256:{'ab' * 32}\n"
    story.write({"Dockerfile": dockerfile}, pins=PINS)
    assert "stands beside v2" in story.fork("bump", "v2").text
    for command in (["bump", "v2"], ["check"]):
        [warning] = story.fork(*command, "--json").json["warnings"]
        assert (warning["file"], warning["line"]) == ("Dockerfile", 2)
