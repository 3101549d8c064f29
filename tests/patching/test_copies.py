"""Upstream copies the block that a patch changes, and the change stays with the original."""

import random

import pytest

from fork.git.files import File
from fork.patching.apply.in_memory import apply_series
from fork.patching.parse.patch import reread
from fork.patching.rebase.close import CloseMerger
from fork.patching.rebase.series import rebase_series, steps_on
from tests.patching.trees import patch_between

# What opens a block of that name, what stands before each of its lines, and what closes it.
FORMS = {
    "function": ("def {}(user):\n", "    ", "\n"),
    "method": ("class {}:\n    def run(self):\n", "        ", "\n"),
    "branch": ("if mode == {}:\n", "    ", ""),
    "c": ("static int {}(void)\n{{\n\tgoto out;\nout:\n", "\t", "}\n\n"),
    "ini": ("[{}]\n", "", "\n"),
    "toml": ("[tool.{}]  # settings\n", "", "\n"),
    "yaml": ("{}:\n  env:\n", "    ", ""),
    "yaml list": ("- name: {}\n", "  ", ""),
    "json": ('  "{}": {{\n', "    ", "  },\n"),
    "xml": ('<server id="{}">\n', "  ", "</server>\n"),
    "crlf": ("[{}]\r\n", "", "\r\n"),
}
BODY = [f"key{number} = {number}" for number in range(12)]


def block(form, name, body=BODY, **changed):
    opening, indent, closing = FORMS.get(form, ("# {}\n", "", "\n"))
    end = "\r\n" if form == "crlf" else "\n"
    lines = (changed.get(f"l{number}", line) for number, line in enumerate(body))
    return opening.format(name) + "".join(indent + line + end for line in lines) + closing


def bumped(pin, patched, target, merger=None):
    """The target with the refreshed patch on it; None at a conflict."""
    pin, patched, target = ({"f": File(text.encode())} for text in (pin, patched, target))
    steps = steps_on([patch_between(pin, patched)], pin)
    [outcome] = rebase_series(steps, target, carry=lambda *_: True, merger=merger)
    if outcome.how == "conflict":
        assert b"\x01" not in outcome.conflicts["f"].data
        return None
    return apply_series([reread(outcome.patch, outcome.data)], target)["f"].data.decode()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("layout", ["{0}{1}", "{1}{0}"], ids=["copy below", "copy above"])
@pytest.mark.parametrize("edit", [{}, {"l8": "theirs"}, {"l0": "one", "l3": "two"}], ids=str)
def test_the_original_is_patched_whichever_matches_better(form, layout, edit):
    copy = block(form, "legacy")
    target = layout.format(block(form, "main", **edit), copy)
    wanted = layout.format(block(form, "main", l5="ours", **edit), copy)
    assert bumped(block(form, "main"), block(form, "main", l5="ours"), target) == wanted


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "body", [["rewritten"], [*BODY[:5], "theirs", *BODY[6:]]], ids=["all", "our line"]
)
def test_it_is_a_conflict_when_only_the_copy_still_has_the_lines(form, body):
    target = block(form, "main", body) + block(form, "legacy")
    result = bumped(block(form, "main"), block(form, "main", l5="ours"), target)
    # Lines that merely left a branch are followed, as git follows them.
    assert (result is None) == ((form, body) != ("branch", ["rewritten"]))


def test_a_function_is_known_by_its_name_under_a_new_signature():
    def target(**changed):
        original = block("function", "serve", l7="theirs", **changed)
        return block("function", "legacy") + original.replace("(user)", "(user, trace)")

    pin, patched = block("function", "serve"), block("function", "serve", l5="ours")
    assert bumped(pin, patched, target()) == target(l5="ours")


def test_it_is_a_conflict_when_neither_has_the_old_name():
    target = block("function", "new", l7="theirs") + block("function", "old")
    assert bumped(block("function", "main"), block("function", "main", l5="ours"), target) is None


def test_without_headings_only_an_untouched_start_tells_the_original():
    pin, patched = block("script", "main"), block("script", "main", l5="ours")
    variant = block("script", "variant", l7="theirs")
    assert bumped(pin, patched, pin + variant) == patched + variant
    assert bumped(pin, patched, variant + pin) is None


def test_two_changes_each_keep_to_their_own_block():
    def file(one, two, copies=""):
        other = [line.replace("key", "name") for line in BODY]
        return copies + block("ini", "one", **one) + block("ini", "two", other, **two) + copies

    copies, ours, theirs = block("ini", "copy"), {"l5": "ours"}, {"l7": "theirs"}
    result = bumped(file({}, {}), file(ours, ours), file(theirs, theirs, copies))
    assert result == file(ours | theirs, ours | theirs, copies)


@pytest.mark.parametrize("seed", range(40))
def test_a_change_never_lands_in_a_copy(seed):
    dice = random.Random(seed)
    form = dice.choice([*FORMS, "script"])
    ours = {f"l{dice.randrange(12)}": "ours"}
    theirs = {f"l{n}": f"theirs{n}" for n in dice.sample(range(12), dice.randrange(4))}
    others = [block(form, name, [f"{name}{n}" for n in range(5)]) for name in ("top", "end")]
    place = dice.randrange(4)

    def file(copy, **changed):
        blocks = [others[0], block(form, "main", **changed), others[1]]
        return "".join([*blocks[:place], copy, *blocks[place:]])

    copy = block(form, "copy")
    result = bumped(file(""), file("", **ours), file(copy, **theirs))
    assert result in (None, file(copy, **theirs | ours))


@pytest.mark.parametrize("form", [*FORMS, "script"])
def test_nor_does_a_change_that_touches_one_of_upstreams(form):
    merger = CloseMerger(None, "", lambda _: None)  # no name is looked up for these lines
    pin, patched = block(form, "main"), block(form, "main", l5="key5 = 50")
    results = []
    for layout in ("{0}{1}", "{1}{0}"):
        for edit in ({}, {"l4": "key4 = 40"}, {"l6": "key6 = 60"}):
            copy, theirs = block(form, "copy", **edit), {"l4": "key4 = 40", "l8": "key8 = 80"}
            target = layout.format(block(form, "main", **theirs), copy)
            wanted = layout.format(block(form, "main", l5="key5 = 50", **theirs), copy)
            results.append(bumped(pin, patched, target, merger))
            assert results[-1] in (None, wanted)
    assert any(results) or form == "script"


def test_a_string_that_goes_on_at_the_margin_does_not_end_its_function():
    pin, patched = block("function", "main"), block("function", "main", l9="key9 = 90")
    longer = {"l1": 'key1 = "one\\\ntwo"'}
    wanted = block("function", "main", l9="key9 = 90", **longer)
    assert bumped(pin, patched, block("function", "main", **longer)) == wanted
