"""A series taken onto a new release."""

import pytest

from fork.git.files import EXECUTABLE, File
from fork.git.upstream import open_upstream
from fork.patching.apply.in_memory import apply_series
from fork.patching.apply.round_trip import round_trip
from fork.patching.parse.patch import reread
from fork.patching.rebase.renames import read_move
from fork.patching.rebase.series import rebase_series, steps_on, without
from fork.patching.write import diff_trees
from tests.patching.trees import lines, patch, patch_between, series_through, tree

PIN = "a b c d e f g h i j k l m n o p q r s t"
BODY = "1 2 3 bug 4 5 6"
TWINS = f"first {BODY} second {BODY} end"


def edit(text=PIN, **swaps):
    return " ".join(swaps.get(word, word) for word in text.split())


def rebase(patches, pin, target, carry=True, **options):
    return rebase_series(steps_on(patches, pin), target, carry=lambda *_: carry, **options)


def result(outcomes, target):
    """The refreshed series must pass the round trip; returns what it makes."""
    patches = [reread(each.patch, each.data) for each in outcomes]
    assert round_trip(patches, target) == []
    return apply_series(patches, target)


@pytest.mark.parametrize(
    ("patched", "target", "content", "how", "merged"),
    [
        (edit(e="E"), edit(t="T"), "applies", "unchanged", edit(e="E", t="T")),
        (edit(e="E"), f"0 {PIN}", "applies", "moved", "0 " + edit(e="E")),
        (edit(e="E"), edit(g="G"), "changed", "merged", edit(e="E", g="G")),
        (edit(e="E", q="Q"), edit(e="E"), "changed", "rest", edit(e="E", q="Q")),
        (edit(e="E", f="F"), edit(e="E"), "changed", "rest", edit(e="E", f="F")),
        (edit(e="e X Y"), edit(e="e X"), "changed", "rest", edit(e="e X Y")),
        (edit(s="S"), f"{PIN} u", "applies", "merged", edit(s="S") + " u"),
    ],
)
def test_a_carried_patch(patched, target, content, how, merged):
    [outcome] = rebase(series_through(tree(f=PIN), tree(f=patched)), tree(f=PIN), tree(f=target))
    assert (outcome.fit.content, outcome.fit.missing, outcome.how) == (content, True, how)
    assert outcome.data.startswith(b"Why we carry it\n\n")
    assert (outcome.data == outcome.patch.data) == (how == "unchanged")
    assert result([outcome], tree(f=target)) == tree(f=merged)


@pytest.mark.parametrize(
    ("patched", "target", "content", "how"),
    [
        (edit(e="E"), "0 " + edit(e="E"), "present", "empty"),
        (f"{PIN} u", f"{PIN} u", "present", "empty"),
        (edit(e="E"), edit(e="E", g="G"), "changed", "empty"),
        (edit(e="E"), edit(e="rewritten"), "changed", "conflict"),
        (edit(e="E"), edit(e=""), "changed", "conflict"),
        (edit(e="e X c d e"), edit(e="e rewritten c d e"), "changed", "conflict"),
    ],
)
def test_nothing_is_missing_of_a_patch_that_upstream_took_or_rewrote(patched, target, content, how):
    [outcome] = rebase(series_through(tree(f=PIN), tree(f=patched)), tree(f=PIN), tree(f=target))
    assert (outcome.fit.content, outcome.fit.missing, outcome.how) == (content, False, how)


@pytest.mark.parametrize("added", [1, 8, 20])
def test_of_two_functions_with_one_body_the_same_one_is_patched(added):
    patched = f"first {BODY} second {edit(BODY, bug='fix')} end"
    above = "".join(f"new{number} " for number in range(added))
    [change] = series_through(tree(f=TWINS), tree(f=patched))
    [outcome] = rebase([change], tree(f=TWINS), tree(f=above + TWINS))
    assert outcome.data == change.data.replace(b"-10,7 +10,7", b"-%d,7 +%d,7" % ((10 + added,) * 2))
    assert result([outcome], tree(f=above + TWINS)) == tree(f=above + patched)


@pytest.mark.parametrize(
    ("fix", "content", "how"), [("fix", "ambiguous", "empty"), ("other", "changed", "conflict")]
)
def test_the_twin_is_not_patched_when_upstream_changed_the_right_one(fix, content, how):
    patches = series_through(tree(f=TWINS), tree(f=TWINS.replace("bug", "fix", 1)))
    [outcome] = rebase(patches, tree(f=TWINS), tree(f=TWINS.replace("bug", fix, 1)))
    assert (outcome.fit.content, outcome.how) == (content, how)


def test_a_twin_that_always_looked_patched_does_not_make_a_patch_present():
    pin = TWINS.replace("bug", "fix", 1)
    patches = series_through(tree(f=pin), tree(f=edit(pin, bug="fix")))
    [outcome] = rebase(patches, tree(f=pin), tree(f=edit(pin, bug="other")))
    assert outcome.fit.content == "changed"


def test_stacked_patches_that_landed_together_are_present():
    stages = [tree(f=edit(e=word)) for word in ("e", "E1", "E2", "E3")]
    outcomes = rebase(series_through(*stages), stages[0], stages[-1], carry=False)
    assert [(each.fit.content, each.how) for each in outcomes] == [("present", "left")] * 3


def test_a_patch_and_its_undoing_are_present_only_if_history_says_so():
    pin, target = tree(f=PIN), tree(f=f"0 {PIN}")
    patches = series_through(pin, tree(f=edit(e="E")), pin)
    assert [each.how for each in rebase(patches, pin, target)] == ["moved", "moved"]
    outcomes = rebase(patches, pin, target, carry=False, landed=["p1", "p2"])
    assert [each.fit.content for each in outcomes] == ["present", "present"]


def test_every_conflict_is_found_at_once_and_a_resolution_carries_on():
    stages = [PIN, edit(e="E"), edit(e="EE"), edit(e="EE", q="Q"), edit(e="EE", q="Q", k="K")]
    patches = series_through(*(tree(f=text) for text in stages))
    target = tree(f=edit(e="theirs", q="also"))
    outcomes = rebase(patches, tree(f=PIN), target)
    assert [(each.how == "conflict", each.waits_for) for each in outcomes] == [
        (True, None),
        (False, "p1"),
        (True, None),
        (False, None),
    ]
    assert (
        b"d\n<<<<<<< upstream\ntheirs\n=======\nE\n>>>>>>> p1\nf\n"
        in outcomes[0].conflicts["f"].data
    )

    resolved = {"p1": tree(f=edit(e="E", q="also")), "p3": tree(f=edit(e="EE", q="also Q"))}
    outcomes = rebase(patches, tree(f=PIN), target, resolved=resolved)
    assert result(outcomes, target) == tree(f=edit(e="EE", q="also Q", k="K"))


@pytest.mark.parametrize(
    ("patched", "target", "note"),
    [
        (tree(f="x y"), {}, "upstream deleted"),
        ({}, tree(f="x y"), "which the patch deletes"),
        ({"f": File(b"\0mine")}, {"f": File(b"\0theirs")}, "binary"),
    ],
)
def test_a_conflict_without_lines_has_a_note(patched, target, note):
    [outcome] = rebase(series_through(tree(f="x"), patched), tree(f="x"), target)
    assert list(outcome.conflicts) == ["f"]
    assert note in outcome.conflict_notes[0]


def test_a_patch_that_needs_fuzz_becomes_a_conflict_at_its_likeliest_place():
    patches = series_through(tree(f=PIN), tree(f=edit(e="E", q="Q")))
    pin = tree(f="0 0 " + edit(b="B"))
    [outcome] = rebase(patches, pin, pin)
    expected = b"d\n<<<<<<< upstream\ne\n=======\nE\n>>>>>>> p1\n" + lines(edit(q="Q")[10:])
    assert outcome.conflicts["f"].data.endswith(expected)


@pytest.mark.parametrize("strip", [0, 1, 2])
@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_refresh_keeps_the_patchs_form_and_the_files_that_did_not_merge(strip, reverse, line_end):
    pin, patched = tree(f=PIN, g=PIN), tree(f=edit(e="E E"), g=edit(e="E"))
    diff = diff_trees(*((patched, pin) if reverse else (pin, patched)), strip=strip)
    data = (b"Why\n" + diff + b"-- \n2.39\n").replace(b"\n", line_end)
    target = tree(f=f"0 {PIN}", g=edit(g="G"))
    [outcome] = rebase([patch(data, strip=strip, reverse=reverse)], pin, target)
    assert result([outcome], target) == tree(f="0 " + edit(e="E E"), g=edit(e="E", g="G"))
    assert outcome.data.split(b"@@")[0] == data.split(b"@@")[0]
    assert outcome.data.endswith(b"-- " + line_end + b"2.39" + line_end)
    assert outcome.data.count(line_end) == outcome.data.count(b"\n")


def test_a_rename_and_a_mode_of_the_patchs_own_survive_a_merge():
    change = patch_between(tree(f=PIN), {"g": File(lines(edit(e="E")), EXECUTABLE)})
    target = tree(f=edit(g="G"))
    outcomes = rebase([change], tree(f=PIN), target)
    assert result(outcomes, target) == {"g": File(lines(edit(e="E", g="G")), EXECUTABLE)}


def test_a_patch_follows_a_renamed_file_with_one_fetch(upstream, tmp_path):
    old = upstream.commit("Start", {"f": lines(PIN), "other": "x\n"})
    new = upstream.commit("Move", {"f": None, "src/g": lines(edit(t="T")), "new": "y\n"})
    repository = open_upstream(upstream.url, relative_to=tmp_path)
    packs = len(list(repository.git_dir.glob("objects/pack/*.pack")))
    patches = series_through(tree(f=PIN), tree(f=edit(e="E")), tree(f=edit(e="EE")))
    move = read_move(repository, patches, old, new)
    assert len(list(repository.git_dir.glob("objects/pack/*.pack"))) == packs + 1
    outcomes = rebase(patches, move.old, move.new, renames=move.renames)
    assert result(outcomes, move.new) == {"src/g": File(lines(edit(e="EE", t="T")))}


def test_leaving_a_patch_out_takes_those_that_need_it():
    stages = [PIN, edit(e="E"), edit(e="E", q="Q"), edit(e="EE", q="Q"), edit(e="EEE", q="Q")]
    patches = series_through(*(tree(f=text) for text in stages))
    assert without(patches, tree(f=PIN), ["p1"]).dependents == ["p3", "p4"]
    assert without(patches, tree(f=PIN), ["p2"]).dependents == []


def test_the_patches_that_are_left_still_hit_their_own_twin():
    above = "".join(f"new{number} " for number in range(8))
    fixed = TWINS.replace("bug", "fix", 1)
    patches = series_through(tree(f=TWINS), tree(f=above + TWINS), tree(f=above + fixed))
    reduced = without(patches, tree(f=TWINS), ["p1"])
    assert round_trip(reduced.patches, tree(f=TWINS)) == []
    assert apply_series(reduced.patches, tree(f=TWINS)) == reduced.tree == tree(f=fixed)


def function(name, *body):
    return f"def {name}():\n" + "".join(f"    {line}\n" for line in ("setup", *body)) + "\n"


def test_a_hunk_stays_with_its_function_when_upstream_copies_that_and_edits_the_original():
    def file(*functions):
        return {"f": File("".join(functions).encode())}

    body, fixed = BODY.split(), edit(BODY, bug="fix").split()
    other = function("other", *PIN.split())
    pin = file(function("run", *body), other)
    patches = series_through(pin, file(function("run", *fixed), other))
    rest = other, function("legacy", *body)
    target = file(function("run", "one", *body[1:]), *rest)
    merged = file(function("run", "one", *fixed[1:]), *rest)
    assert result(rebase(patches, pin, target), target) == merged
    [outcome] = rebase(patches, pin, file(function("run", "rewritten"), *rest))
    assert outcome.how == "conflict"
    moved = file(other, function("renamed", *body))
    assert [outcome.how for outcome in rebase(patches, pin, moved)] == ["moved"]
