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
    carrying,
    change,
    fix,
    made_by,
    merge,
    state,
    switch,
)

ABSENT = ("absent", None)


@pytest.mark.parametrize(
    ("message", "said"),
    [
        ("Other words\n\n(cherry picked from commit {fix})", "names"),
        ("[1.x] Refuse empty bodies and lift the reply limit", "same title"),
        ("[PR #12 backport][1.x] Empty bodies (#15)", "names #12"),
        ("Security fixes for 1.0.1", "has 100% of the change"),
    ],
)
def test_a_pick_is_found_whatever_its_message_says(project, message, said):
    commit = fix(project)
    switch(project, "stable")
    pick = change(project, message.format(fix=commit), GUARD, LIMIT, UNRELATED)
    finding = ask(project, commit)
    assert (finding.history, finding.via, finding.is_ancestor) == ("cherry-picked", pick, False)
    assert said in "\n".join(finding.evidence)


def test_an_adapted_pick_counts(project):
    commit = fix(project)
    switch(project, "stable")
    change(project, "Rename", ("    body = request.receive()", "    body = request.recv()"))
    reworded = (GUARD[0], GUARD[1].replace('("empty body")', '("empty body", 400)'))
    pick = change(project, TITLE, reworded, LIMIT)
    assert state(project, commit) == ("cherry-picked", pick)


def test_a_pick_may_leave_out_tests_and_notes(project):
    extras = {"tests/test_app.py": "assert read(empty) is None\n", "CHANGES/12.rst": "Fixed\n"}
    commit = fix(project, files=extras)
    switch(project, "stable")
    pick = fix(project)
    assert state(project, commit) == ("cherry-picked", pick)


def test_a_pick_of_only_the_tests_is_partial(project):
    tests = {"tests/test_app.py": "assert read(empty) is None\n"}
    commit = fix(project, files=tests)
    switch(project, "stable")
    pick = project.commit(f"{TITLE}\n\n(cherry picked from commit {commit})", tests)
    assert state(project, commit) == ("partial", pick)


def test_a_pick_into_a_file_of_another_name_counts(project):
    project.commit("Move", {SOURCE: None, "server/core.py": BUGGY})
    commit = fix(project, path="server/core.py")
    switch(project, "stable")
    pick = fix(project)
    assert state(project, commit) == ("cherry-picked", pick)


def test_half_a_pick_is_partial_unless_the_patch_carries_only_that_half(project):
    commit = fix(project)
    switch(project, "stable")
    pick = change(project, f"{TITLE}\n\n(cherry picked from commit {commit})", GUARD)
    assert state(project, commit) == ("partial", pick)
    assert state(project, commit, carried=carrying(GUARD_LINES)) == ("cherry-picked", pick)
    other_half = carrying("    limit = 4096\n", "    limit = 10\n")
    assert state(project, commit, carried=other_half) == ABSENT


def test_a_fix_picked_in_two_commits_lands_with_the_second(project):
    commit = fix(project)
    switch(project, "stable")
    change(project, "Guard", GUARD)
    second = change(project, "Limit", LIMIT)
    assert state(project, commit) == ("cherry-picked", second)


@pytest.mark.parametrize(
    "edits",
    [
        [],
        [UNRELATED],
        [("limit = 10\n", "limit = 20\n")],
        [("limit = 10\n", "limit = 40960\n")],
        [("    reply.close()\n", "    reply.close()\n    limit = 4096\n")],
        [("    limit = 10\n", "    # limit = 4096\n    limit = 10\n")],
    ],
)
def test_a_trailer_and_a_title_prove_nothing_without_the_content(project, edits):
    commit = change(project, TITLE, LIMIT)
    switch(project, "stable")
    change(project, f"{TITLE}\n\n(cherry picked from commit {commit})", *edits)
    assert not ask(project, commit).history.landed


@pytest.mark.parametrize("message", ["Other work", TITLE])
@pytest.mark.parametrize(
    "lines", ["    queue.lock()\n", "    a = lock()\n    a.take()\n    a.wait()\n"]
)
def test_the_same_lines_in_a_twin_function_are_not_the_fix(project, message, lines):
    def locking(name):
        start = f"def {name}(queue):\n    queue.pause()\n"
        return start, start + lines

    commit = change(project, TITLE, locking("drain"))
    switch(project, "stable")
    change(project, message, locking("drain_errors"))
    assert not ask(project, commit).history.landed
    pick = change(project, message, locking("drain"))
    assert state(project, commit) == ("cherry-picked", pick)


def test_a_merge_commit_is_found_by_the_squash_of_its_commits(project):
    switch(project, "topic", "main")
    change(project, "Guard", GUARD)
    change(project, "Limit", LIMIT)
    switch(project, "main")
    merged = merge(project, "topic", message="Merge pull request #12 from acme/topic")
    switch(project, "stable")
    assert state(project, merged) == ABSENT
    pick = made_by(project, "cherry-pick", "-m1", merged)
    assert state(project, merged) == ("cherry-picked", pick)


def test_a_pick_is_found_after_its_release_is_merged_back(project):
    commit = fix(project)
    switch(project, "stable")
    pick = fix(project, tag="v1.0.1")
    switch(project, "main")
    merge(project, "stable")
    assert state(project, commit, "v1.0.1") == ("cherry-picked", pick)


def test_every_commit_of_a_patch_must_land(project):
    first, second = change(project, "Guard", GUARD, tag="v1.1"), change(project, "Limit", LIMIT)
    project.git("tag", "v1.2")
    finding = ask(project, f"{first} {second}", "v1.1")
    assert (finding.history, finding.commit, finding.first_tag) == ("partial", second, "v1.2")
    assert finding.is_ancestor is False
    assert state(project, f"{first} {second}") == ("ancestor", None)
    assert state(project, f"{first} {second}", "v1.0") == ABSENT
    assert state(project, f"{first} {'0' * 40}") == ("unknown", None)


def test_commits_that_correct_each_other_are_found_squashed(project):
    first = change(project, "Guard", GUARD, ("limit = 10\n", "limit = 99\n"))
    second = change(project, "Correct the limit", ("limit = 99\n", "limit = 4096\n"))
    switch(project, "stable")
    squash = change(project, "Backports", GUARD, LIMIT)
    assert state(project, f"{first} {second}") == ("cherry-picked", squash)


def test_a_deletion_is_not_picked_by_code_that_never_had_the_line(project):
    short = "def stop(reply):\n    reply.flush()\n    return reply\n"
    long = short.replace("    return", "    reply.free()\n    return")
    project.commit("Stop", {"server/stop.py": long})
    commit = project.commit("Free only once", {"server/stop.py": short})
    switch(project, "stable")
    project.commit("Stop", {"server/stop.py": short})
    assert state(project, commit) == ABSENT
