"""Only upstream's part of a patch retires."""

import shlex

import pytest

from tests.support.repo import contents, write_files
from tests.support.story import source

FIX = {"l5": "limit = check(size)"}
GUARD = "require_root(user)"
NAME = "0001.patch"


def own(row):
    return [(part["path"], part["kind"], part["text"]) for part in row["own_changes"]]


def at(story, tag):
    row = story.rows("status", tag)[NAME]
    return row["action"], own(row)


def resolve(story, command, files):
    write_files(story.folder / ".fork/conflict", files)
    return story.fork(command, "--continue", "--json").json


def amended_backport(story, ours, later):
    """The patch holds the fix and `ours`. Upstream then makes `later` beside it."""
    fix = story.upstream.commit("Fix", {"a.py": source("a", **FIX)})
    story.upstream.commit("Later", {"a.py": source("a", **FIX | later)}, tag="v2")
    story.carry(NAME, {"a.py": source("a", **FIX | ours)}, refs=fix)
    story.write()


ADDS = {"l20": f"{GUARD}\na_value_20 = compute(20)"}
LINES = {
    "added beside an edit": (ADDS, {"l19": "edited = 1"}, [("add", GUARD)]),
    "added, with a lookalike in the tag": (
        ADDS,
        {"l19": "edited = 1", "l28": GUARD},
        [("add", GUARD)],
    ),
    "added, with a lookalike in the tag and both neighbours edited": (
        ADDS,
        {"l19": "edited = 1", "l20": "edited = 2", "l28": GUARD},
        [("add", GUARD)],
    ),
    "added, with a lookalike at the tag's end": (
        {"l30": f"a_value_30 = compute(30)\n{GUARD}"},
        {"l30": f"edited = 1\ndef other():\n{GUARD}"},
        [("add", GUARD)],
    ),
    "added to the fix's own lines": (
        {"l5": f"{FIX['l5']}\n{GUARD}"},
        {"l6": "edited = 1"},
        [("add", GUARD)],
    ),
    "deleted, and edited upstream": (
        {"l20": None},
        {"l20": "a_value_20 = compute(20, 1)"},
        [("remove", "a_value_20 = compute(20)")],
    ),
    "deleted next to the fix, and edited upstream": (
        {"l6": None},
        {"l6": "a_value_6 = compute(6, 1)"},
        [("remove", "a_value_6 = compute(6)")],
    ),
    "the last line deleted": (
        {"l30": None},
        {"l30": "a_value_30 = compute(30, 1)"},
        [("remove", "a_value_30 = compute(30)")],
    ),
    "the fix made in a second place": (
        {"l20": f"{FIX['l5']}\na_value_20 = compute(20)"},
        {"l19": "edited = 1"},
        [("add", FIX["l5"])],
    ),
    "a line moved": (
        {"l20": None, "l22": "a_value_22 = compute(22)\na_value_20 = compute(20)"},
        {"l21": "edited = 1"},
        [("remove", "a_value_20 = compute(20)"), ("add", "a_value_20 = compute(20)")],
    ),
}


@pytest.mark.parametrize("case", LINES)
def test_a_line_of_our_own_makes_a_review(story, case):
    ours, later, expected = LINES[case]
    amended_backport(story, ours, later)
    assert at(story, "v2") == ("review", [("a.py", *part) for part in expected])


@pytest.mark.parametrize("ours", [ADDS, {"l20": None}, {"l20": "better = 1"}])
def test_a_line_of_our_own_that_the_tag_has_too_is_no_loss(story, ours):
    amended_backport(story, ours, ours | {"l5": "limit = check(size, strict=True)"})
    assert at(story, "v2") == ("propose", [])


@pytest.mark.parametrize("edit", [{"l19": "edited = 1"}, {"l20": f"{GUARD}\nedited = 1"}])
def test_one_surviving_neighbour_places_a_line_in_the_tag(story, edit):
    amended_backport(story, ADDS, ADDS | edit)
    assert at(story, "v2") == ("propose", [])


@pytest.mark.parametrize("shape", ["one commit", "two commits", "lines that the file repeats"])
@pytest.mark.parametrize("is_swapped", [True, False])
def test_the_order_of_the_fixs_lines_is_ours_if_we_changed_it(story, shape, is_swapped):
    lines = ["charge(card)", "check(card)"]
    rest = {"l25": "check(card)\ncharge(card)"} if "repeats" in shape else {}
    story.upstream.commit("Drift", {"a.py": source("a", l4="nearby = 1", **rest)})
    steps = [lines[:1], lines] if shape == "two commits" else [lines]
    fixes = [
        story.upstream.commit(
            "Fix", {"a.py": source("a", l4="nearby = 1", l5="\n".join(step), **rest)}
        )
        for step in steps
    ]
    story.upstream.git("tag", "v2")
    ours = "\n".join(lines[::-1] if is_swapped else lines)
    story.carry(NAME, {"a.py": source("a", l5=ours)}, refs=" ".join(fixes))
    story.write()
    action, parts = at(story, "v2")
    assert (action, bool(parts)) == (("review", True) if is_swapped else ("propose", False))


def change_files(repo):
    (repo.path / "b.py").chmod(0o755)
    repo.git("mv", "d.py", "e.py")
    return {"c.py": None, "logo.png": b"\0ours", "new.py": "ours = 1\n", "empty": ""}


@pytest.mark.parametrize("whose", ["ours", "the fix's", "the tag's"])
def test_changes_to_whole_files(story, whose):
    repo, fixed = story.upstream, {"a.py": source("a", **FIX)}
    repo.commit("More", {"d.py": source("d"), "logo.png": b"\0old"})
    repo.git("tag", "-f", "v1")
    repo.git("checkout", "-q", "-b", "fork")
    patch = repo.patch(repo.commit("Ours", fixed | change_files(repo)))
    repo.git("checkout", "-q", "main")
    fix = repo.commit("Fix", fixed | (change_files(repo) if whose == "the fix's" else {}))
    later = {"ours": {"logo.png": b"\0theirs", "new.py": "theirs = 1\n"}}.get(whose)
    repo.commit("Later", change_files(repo) if whose == "the tag's" else later, tag="v2")
    story.patches[NAME] = patch, fix
    story.write()
    action, parts = at(story, "v2")
    ours = [("b.py", "mode"), ("c.py", "delete"), ("e.py", "rename"), ("empty", "create")]
    ours += [("logo.png", "binary"), ("new.py", "add")]
    expected = ("review", ours) if whose == "ours" else ("propose", [])
    assert (action, [part[:2] for part in parts]) == expected


def test_the_review_shows_the_lines_and_the_conflict_offers_to_propose(story):
    amended_backport(story, ADDS, {"l19": "edited = 1"})
    assert f"+{GUARD}" in story.fork("status", "v2").text
    assert f"+{GUARD}" in story.fork("bump", "v2", "--format=markdown", expect=4).out
    story.fork("bump", "--abort")
    stop = story.fork("bump", "v2", "--json", expect=4).json
    assert "its fix has landed in v2" in stop["error"]["message"]
    assert (stop["history"], own(stop)) == ("ancestor", [("a.py", "add", GUARD)])
    story.fork("bump", "--abort")
    offered = shlex.split(stop["error"]["hint"].split("`")[-2])
    assert f"+{GUARD}" in story.fork(*offered[1:]).text
    assert story.read("series") == f"# retiring: {NAME}\n"


def test_what_is_ours_is_carried_on_and_stays_a_review_until_it_is_mapped_as_ours(story):
    fix = story.upstream.commit("Fix", {"a.py": source("a", **FIX)}, tag="v2")
    story.upstream.commit("Later", {"b.py": source("b", l19="edited = 1")}, tag="v3")
    ours = source("b", l20=f"{GUARD}\nb_value_20 = compute(20)")
    story.carry(NAME, {"a.py": source("a", **FIX), "b.py": ours}, refs=fix)
    story.write()
    story.fork("bump", "v2")
    story.fork("check")
    assert at(story, "v3") == ("review", [("b.py", "add", GUARD)])
    story.fork("map", NAME, "none")
    assert at(story, "v2") == ("keep", [])


def test_a_second_use_of_the_fix_is_still_ours_once_it_is_all_that_is_left(story):
    ours = {"l20": f"{FIX['l5']}\na_value_20 = compute(20)"}
    amended_backport(story, ours, {"l17": "nearby = 1"})
    edited = source("a", **FIX, l17="nearby = 1", l19="edited = 1")
    story.upstream.commit("Edit", {"a.py": edited}, tag="v3")
    story.fork("bump", "v2")
    assert at(story, "v3") == ("review", [("a.py", "add", FIX["l5"])])


def test_an_adaptation_made_in_add_retires_even_after_a_bump_and_a_rename(story):
    repo, moved = story.upstream, {"a.py": None, "pkg/a.py": source("a", l8="nearby = 1")}
    repo.git("checkout", "-q", "-b", "release")
    repo.commit("Move", moved, tag="v1.1")
    repo.git("checkout", "-q", "main")
    repo.commit("New words", {"a.py": source("a", l5="amount = measure(thing)")})
    fix = repo.commit("Fix", {"a.py": source("a", l5="amount = max(0, measure(thing))")})
    repo.commit("Move", {"a.py": None, "pkg/a.py": (repo.path / "a.py").read_text()}, tag="v2")
    story.write()
    story.fork("add", fix, "--name", NAME, expect=4)
    adapted = "a_value_5 = max(0, compute(5))"
    added = resolve(story, "add", {"a.py": source("a", l5=adapted)})
    assert {"path": "a.py", "kind": "add", "text": adapted} in added["adaptation"]
    assert at(story, "v2") == ("propose", [])
    story.fork("bump", "v1.1")
    story.fork("refresh")
    assert at(story, "v2") == ("propose", [])

    edited = story.read(f"patches/{NAME}").replace("max(0,", "max(1,")
    write_files(story.folder, {f"patches/{NAME}": edited})
    assert at(story, "v2") == ("review", [("pkg/a.py", "add", "a_value_5 = max(1, compute(5))")])


def test_a_part_of_a_fix_whose_file_was_renamed_before_and_after_is_proposed(story):
    repo = story.upstream
    repo.commit("Rename", {"a.py": None, "core.py": source("a", l3="nearby = 1")})
    fix = repo.commit(
        "Fix", {"core.py": source("a", l3="nearby = 1", **FIX), "tests/test_a.py": "assert 1\n"}
    )
    last = source("a", l3="nearby = 1", l5="limit = check(size, strict=True)")
    repo.commit("Rename again", {"core.py": None, "heart.py": last}, tag="v2")
    story.write()
    assert (
        story.fork("add", fix, "--path=core.py", "--name", NAME, "--json").json["adaptation"] == []
    )
    assert at(story, "v2") == ("propose", [])


def test_an_adopted_backport_may_remove_an_older_wording_of_the_line(story):
    story.upstream.commit("Reword", {"a.py": source("a", l5="a_value_5 = compute(5, 0)")})
    fix = story.upstream.commit("Fix", {"a.py": source("a", **FIX)})
    story.upstream.commit("Later", {"a.py": source("a", **FIX, l6="edited = 1")}, tag="v2")
    story.carry(NAME, {"a.py": source("a", **FIX)}, refs=fix)
    story.write()
    assert at(story, "v2") == ("propose", [])


def test_a_patch_of_several_commits_is_all_upstreams(story):
    one = story.upstream.commit("One", {"a.py": source("a", l5="draft = 1")})
    both = {"a.py": source("a", **FIX), "b.py": source("b", l5="also = 1")}
    two = story.upstream.commit("Two", both)
    story.upstream.commit("Later", {"b.py": source("b", l5="also = 1 + 0")}, tag="v2")
    story.carry(NAME, both, refs=f"{one} {two}")
    story.write()
    assert at(story, "v2") == ("propose", [])


def test_a_diff_that_pairs_the_lines_differently_is_the_same_change(story):
    old, new = (f"a_value_{n} = compute({n})" for n in (5, 6))
    fix = story.upstream.commit("Swap", {"a.py": source("a", l5=new, l6=old)})
    story.upstream.commit("Later", {"a.py": source("a", l5=new, l6=f"{old} + 1")}, tag="v2")
    above, below = ([f" a_value_{n} = compute({n})" for n in ns] for ns in ((2, 3, 4), (7, 8, 9)))
    for change in ([f"-{old}", f" {new}", f"+{old}"], [f"+{new}", f" {old}", f"-{new}"]):
        lines = ["--- a/a.py", "+++ b/a.py", "@@ -2,8 +2,8 @@", *above, *change, *below, ""]
        story.patches[NAME] = "\n".join(lines), fix
        story.write()
        assert at(story, "v2")[1] == []


def mapped_to_a_stranger(story):
    """Both commits write to the changelog, and share nothing else."""
    files = {"b.py": source("b", l5="other = 1"), "CHANGES.md": "other\n"}
    stranger = story.upstream.commit("Something else (#12)", files)
    story.upstream.commit("Edit", {"a.py": source("a", l6="edited = 1")}, tag="v2")
    story.carry(NAME, {"a.py": source("a", **FIX), "CHANGES.md": "ours\n"}, refs="pr:12")
    story.write()
    return stranger


def test_a_commit_that_shares_nothing_with_the_patch_is_not_its_fix(story):
    stranger = mapped_to_a_stranger(story)
    row = story.rows("status", "v2")[NAME]
    assert (row["history"], row["action"]) == ("unknown", "conflict")
    assert f"{stranger[:9]} shares no file" in row["evidence"]
    before = contents(story.folder)
    story.fork("bump", "v2", "--propose", NAME, expect=1)
    assert contents(story.folder) == before
    assert "upstream.map:1: pr:12 shares no file" in story.fork("check", expect=1).text
    assert "pr:12 shares no file" in story.fork("map", NAME, "pr:12").text
    assert story.fork("map", NAME, "none", "watch=pr:12", "--json").json["warnings"] == []
    story.fork("check")


def test_a_stranger_beside_the_true_fix_is_named_and_releases_nothing(story):
    stranger = story.upstream.commit("Other", {"b.py": source("b", l5="other = 1")}, tag="v2")
    fix = story.fix(NAME, {"a.py": source("a", **FIX)})
    story.upstream.git("tag", "v3")
    story.write()
    [warning] = story.fork("map", NAME, fix, stranger, "--json").json["warnings"]
    assert warning.startswith(stranger)
    assert len(story.fork("check", "--json").json["warnings"]) == 1
    assert [at(story, tag)[0] for tag in ("v2", "v3")] == ["keep", "propose"]


@pytest.mark.parametrize("moves", ["the file", "the code"])
def test_a_fix_in_another_file_is_no_stranger_if_the_code_moved_there(story, moves):
    left = None if moves == "the file" else "import core\n"
    story.upstream.commit("Move", {"a.py": left, "core.py": source("a")})
    fix = story.upstream.commit("Fix", {"core.py": source("a", **FIX)}, tag="v2")
    story.carry(NAME, {"a.py": source("a", **FIX)}, refs=fix)
    story.write()
    assert story.fork("check", "--json").json["warnings"] == []
    assert at(story, "v2") == ("propose", [])


def test_a_line_written_into_a_proposed_patch_can_be_carried_on(story):
    amended_backport(story, ADDS, {})
    amended, fix = story.patches[NAME]
    story.patches[NAME] = story.upstream.patch(fix), fix
    story.write()
    story.fork("bump", "v2")
    write_files(story.folder, {f"patches/{NAME}": amended})
    assert story.rows("bump", "v2")[NAME]["action"] == "review"
    assert story.patched("v2", "a.py") == source("a", **FIX | ADDS)


def test_a_mirror_fetches_what_the_comparison_needs_and_keeps_it_for_offline(story):
    files = {"a.py": source("a", **FIX), "tests/test_a.py": "assert limit\n"}
    fix = story.upstream.commit("Fix", files)
    story.upstream.commit("Later", {"tests/test_a.py": "assert limit > 0\n"}, tag="v2")
    story.carry(NAME, files | {"a.py": source("a", **FIX | ADDS)}, refs=fix)
    story.write()
    config = story.read("fork.yaml").replace(str(story.upstream.path), story.upstream.url)
    write_files(story.folder, {"fork.yaml": config})
    for flags in ([], ["--offline"]):
        assert own(story.rows("status", "v2", *flags)[NAME]) == [("a.py", "add", GUARD)]


@pytest.mark.parametrize(("depth", "action"), [(8, "propose"), (4, "review")])
def test_a_fix_in_a_block_that_upstream_indented_is_upstreams(story, depth, action):
    def block(indent, line):
        rows = {f"l{n}": f"{indent}a_value_{n} = compute({n})" for n in range(2, 10)}
        return {"a.py": source("a", **rows | {"l5": line})}

    story.upstream.commit("Indent", block(" " * 8, " " * 8 + "a_value_5 = compute(5)"))
    fix = story.upstream.commit("Fix", block(" " * 8, " " * depth + FIX["l5"]), tag="v2")
    story.carry(NAME, {"a.py": source("a", **FIX)}, refs=fix)
    story.write()
    assert at(story, "v2")[0] == action
