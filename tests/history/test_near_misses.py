"""Histories that look landed at a glance, and their neighbours that really are."""

import pytest

from tests.history.story import (
    BUGGY,
    GUARD,
    GUARD_LINES,
    LIMIT,
    SOURCE,
    TITLE,
    UNRELATED,
    ask,
    back,
    change,
    fix,
    revert,
    state,
    switch,
)

BULK = ("    queue.resume()\n", "".join(f"    step_{n}()\n" for n in range(30)) + "    resume()\n")
DELETION = (
    "    reply.send(message[:limit])\n    reply.close()\n",
    "    reply.send(message[:limit])\n",
)
FORCE = ("queue.flush()", "queue.flush(True)")
NO_GUARD = (GUARD_LINES, "")
OTHER_PARSER = ("json.loads", "orjson.loads")
TWIN = ("def drain(queue):\n", "def drain(queue):\n" + GUARD_LINES)
THREE_LINES = (LIMIT, ("[:limit])", "[:limit], True)"), ("close()", "close(1)"))

# The fix's edits, then each later commit's.
UNDONE = {
    "a small replacement of a large fix": [(LIMIT, BULK), (back(LIMIT), UNRELATED)],
    "a small insertion of a large fix": [(GUARD, BULK), (NO_GUARD, UNRELATED)],
    "a small deletion of a large fix": [(DELETION, BULK), (back(DELETION), UNRELATED)],
    "one line of three": [THREE_LINES, (back(LIMIT), UNRELATED)],
    "one of two equal hunks": [(FORCE, FORCE), (back(FORCE), UNRELATED)],
    "after its neighbours changed": [(GUARD,), (OTHER_PARSER,), (NO_GUARD, UNRELATED)],
    "while its neighbour changes": [(GUARD,), (NO_GUARD, OTHER_PARSER)],
    "after it was copied": [(GUARD,), (TWIN,), (NO_GUARD, UNRELATED)],
    "while its twin gets the same edit": [
        (("drain(queue):\n    queue.pause()", "drain(queue):\n    queue.pause(1)"),),
        (
            ("pause(1)", "pause()"),
            ("errors(queue):\n    queue.pause()", "errors(queue):\n    queue.pause(1)"),
        ),
    ],
    "with a remark": [(LIMIT,), (("= 4096", "= 10  # keep it small"),)],
}
KEPT = {
    "folded into its neighbour": [(GUARD,), (NO_GUARD, ("loads(body)", "loads(nonempty(body))"))],
    "one hunk made needless by work on another": [
        (BULK, OTHER_PARSER),
        (back(OTHER_PARSER), ("step_3()", "step_3(parser)")),
    ],
    "moved with a new remark": [
        (GUARD, BULK),
        (NO_GUARD, (TWIN[0], TWIN[1].replace(":\n        r", ":  # rare\n        r"))),
    ],
    "one of two equal hunks made an exception": [
        (FORCE, FORCE, GUARD),
        (
            ("    queue.flush(True)\n", "    # Forcing would block here.\n    queue.flush()\n"),
            UNRELATED,
        ),
    ],
}


def play(project, story):
    return [change(project, f"Work {step}", *edits) for step, edits in enumerate(story)]


@pytest.mark.parametrize("story", UNDONE.values(), ids=UNDONE)
def test_a_hunk_undone_in_passing_is_not_landed(project, story):
    commit, *_, undo = play(project, story)
    finding = ask(project, commit)
    assert (finding.history.landed, finding.via) == (False, undo)


@pytest.mark.parametrize("story", KEPT.values(), ids=KEPT)
def test_a_hunk_that_is_reworked_stays_landed(project, story):
    assert state(project, play(project, story)[0]) == ("ancestor", None)


@pytest.mark.parametrize("edit", [GUARD, LIMIT])
def test_code_that_moves_without_its_fix_undoes_it(project, edit):
    commit = change(project, TITLE, edit)
    cut = BUGGY.index("def drain")
    undo = project.commit("Split", {SOURCE: BUGGY[cut:], "server/wire.py": BUGGY[:cut] + "x = 1\n"})
    assert state(project, commit) == ("reverted", undo)


def test_a_revert_by_number_counts_after_the_names_changed(project):
    commit = change(project, TITLE, ("[:limit]", "[:limit + 1]"))
    change(project, "Rename", ("limit = 10", "cap = 10"), ("limit + 1", "cap + 1"))
    undo = change(project, "Revert #12 (#14)", ("cap + 1", "cap"))
    assert state(project, commit) == ("reverted", undo)


@pytest.mark.parametrize(
    ("hunk", "drift"), [(GUARD, ("receive()", "recv()")), (LIMIT, ("= 10", "= 12"))]
)
def test_a_pick_that_skips_the_hunk_that_conflicts_is_partial(project, hunk, drift):
    commit = change(project, TITLE, hunk, BULK)
    switch(project, "stable")
    change(project, "Drift", drift)
    pick = change(project, TITLE, BULK)
    assert state(project, commit) == ("partial", pick)


@pytest.mark.parametrize("slip", [("4096", "10"), (">=", ">")])
def test_a_pick_with_another_bound_is_not_the_fix(project, slip):
    line = "= size + offset if spare >= size else min(size, 4096)"
    commit = change(project, TITLE, ("= 10", line))
    switch(project, "stable")
    change(project, TITLE, ("= 10", line.replace(*slip)))
    assert not ask(project, commit).history.landed


def test_the_same_edit_to_a_sibling_file_is_not_a_pick(project):
    project.commit("Plugin", {"plugin/app.py": BUGGY})
    commit = change(project, "Lift the plugin's limit", LIMIT, path="plugin/app.py")
    switch(project, "stable")
    change(project, "Lift the server's limit", LIMIT)
    assert state(project, commit) == ("absent", None)


def test_a_reland_that_says_so_and_brings_half_is_partial(project):
    commit = fix(project)
    undo = revert(project, commit)
    change(project, f'Reapply "{TITLE}"', GUARD)
    assert state(project, commit) == ("partial", undo)


def test_a_commit_that_takes_half_a_pull_request_does_not_merge_it(project):
    project.git("update-ref", "refs/pull/12/head", fix(project))
    project.git("reset", "-q", "--hard", "v1.0")
    half = change(project, "Refuse empty bodies (#12)", GUARD)
    assert state(project, "pr:12") == ("partial", half)
