"""A patch that was saved with CRLF throughout takes its line ends from each file."""

import pytest

from fork.git.files import File
from fork.patching.apply.in_memory import apply_patch, apply_series, updated
from fork.patching.apply.round_trip import round_trip
from fork.patching.parse.patch import reread
from fork.patching.rebase.series import rebase_series, steps_on
from fork.patching.write import diff_trees
from tests.patching.trees import patch


def files(**texts):
    """Each word is a line; one with a capital ends in CRLF."""
    return {
        path: File("".join(w + ("\n" if w.islower() else "\r\n") for w in text.split()).encode())
        for path, text in texts.items()
    }


def by_an_editor(diff):
    return diff.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


def by_a_filter(diff):
    return diff.replace(b"\n", b"\r\n")


@pytest.mark.parametrize("saved", [by_an_editor, by_a_filter])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        (files(f="A B C"), files(f="A X Y C")),
        (files(f="A B"), files(f="X A B Y")),
        (files(bat="A B C", sh="a b c"), files(bat="A X C", sh="a x c")),
        (files(mixed="a B c d E"), files(mixed="a X y d E Z")),
        (files(gone="A B"), files(new="x y")),
        ({"f": File(b"A\r\nB")}, {"f": File(b"A\r\nB\r\nC")}),
    ],
)
def test_it_applies_and_reverts_to_the_byte(saved, before, after):
    change = patch(saved(diff_trees(before, after)))
    assert apply_series([change], before) == after
    assert updated(after, apply_patch(change, after, reverse=True).changes) == before
    assert {problem.kind for problem in round_trip([change], before)} <= {"not-portable"}


@pytest.mark.parametrize(
    ("target", "how", "result"),
    [
        ("NEW A B C D E F G", "moved", "NEW A B C X E F G"),
        ("A B C D E THEIRS G", "merged", "A B C X E THEIRS G"),
    ],
)
def test_a_bump_keeps_the_line_ends_of_both(target, how, result):
    pin = files(f="A B C D E F G")
    change = patch(by_an_editor(diff_trees(pin, files(f="A B C X E F G"))))
    [outcome] = rebase_series(steps_on([change], pin), files(f=target), carry=lambda *_: True)
    assert (outcome.how, outcome.data) == (how, by_an_editor(outcome.data))
    assert b"\r\r" not in outcome.data
    assert apply_series([reread(change, outcome.data)], files(f=target)) == files(f=result)
