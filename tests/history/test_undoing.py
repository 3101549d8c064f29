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
    carrying,
    change,
    fix,
    made_by,
    merge,
    revert,
    state,
    switch,
)

ANCESTOR = ("ancestor", None)
ONE_HUNK_FIXES = {
    "one line": LIMIT,
    "insertion": GUARD,
    "deletion": ("    reply.close()\n", ""),
    "deletion of a repeated line": ("    queue.flush()\n", ""),
    "insertion of a repeated line": (
        "    return message\n",
        "    queue.flush()\n    return message\n",
    ),
    "indentation": ("    reply.close()\n", "reply.close()\n"),
    "order": ("    queue.pause()\n    queue.flush()\n", "    queue.flush()\n    queue.pause()\n"),
    "comment": ("def read", "# Blocks until the body is in.\ndef read"),
    "last newline": (BUGGY, BUGGY.removesuffix("\n")),
}


@pytest.mark.parametrize(
    "message",
    [
        "Revert it\n\nThis reverts commit {fix}.",
        'Revert "Refuse empty bodies and lift t… (#20)',
        "Back out #12",
        "Tidy the handlers",
    ],
)
def test_a_revert_is_found_whatever_its_message_says(project, message):
    commit = fix(project)
    undo = change(project, message.format(fix=commit), back(GUARD), back(LIMIT), UNRELATED)
    finding = ask(project, commit)
    assert (finding.history, finding.via, finding.is_ancestor) == ("reverted", undo, True)
    assert state(project, commit, f"{undo}^") == ANCESTOR


@pytest.mark.parametrize("edit", ONE_HUNK_FIXES.values(), ids=ONE_HUNK_FIXES)
def test_small_fixes_of_each_shape_are_followed(project, edit):
    commit = change(project, "Fix", edit)
    change(project, "Other work", UNRELATED)
    assert state(project, commit) == ANCESTOR
    undo = project.commit("Rework", {SOURCE: BUGGY.replace("json\n", "json\n\nVERSION = 3\n", 1)})
    assert state(project, commit) == ("reverted", undo)
    switch(project, "stable")
    change(project, "Fix", UNRELATED)
    assert state(project, commit) == ("absent", None)
    pick = made_by(project, "cherry-pick", commit)
    assert state(project, commit) == ("cherry-picked", pick)


def make_executable(repo):
    (repo.path / SOURCE).chmod(0o755)


WHOLE_FILE_FIXES = {
    "mode": make_executable,
    "binary": lambda repo: (repo.path / "logo.bin").write_bytes(b"\0new"),
    "rename": lambda repo: repo.git("mv", SOURCE, "server/core.py"),
    "removal": lambda repo: repo.git("rm", "-q", SOURCE),
    "empty file": lambda repo: (repo.path / "server/__init__.py").touch(),
    "new file": lambda repo: (repo.path / "server/limits.py").write_text("LIMIT = 4096\n"),
}


@pytest.mark.parametrize("make", WHOLE_FILE_FIXES.values(), ids=WHOLE_FILE_FIXES)
def test_changes_to_a_whole_file_are_followed(project, make):
    base = project.commit("Logo", {"logo.bin": b"\0old"})
    make(project)
    commit = project.commit("Fix")
    project.git("revert", "-n", commit)
    undo = project.commit("Tidy")
    assert state(project, commit) == ("reverted", undo)
    switch(project, "release", base)
    project.commit("Fix", {"logo.bin": b"\0old", "README.md": "Other\n"})
    assert state(project, commit) == ("absent", None)
    pick = made_by(project, "cherry-pick", commit)
    assert state(project, commit) == ("cherry-picked", pick)


@pytest.mark.parametrize(
    "edits",
    [
        [(GUARD_LINES, "    require_body(body)\n"), ("limit = 4096", "limit = settings.limit")],
        [("limit = 4096", "limit = 8192")],
        [(GUARD_LINES, GUARD_LINES.replace('"', "'"))],
    ],
)
def test_a_refactor_is_not_a_revert(project, edits):
    commit = fix(project)
    change(project, "Follow up #12", *edits)
    assert state(project, commit) == ANCESTOR


def test_a_revert_in_words_only_undoes_nothing(project):
    commit = fix(project)
    change(project, f'Revert "{TITLE}"\n\nThis reverts commit {commit}.', UNRELATED)
    assert state(project, commit) == ANCESTOR


def test_code_is_followed_into_another_file(project):
    helper = (
        "def clean(text):\n    text = text.strip()\n    check(text)\n    return text.lower()\n\n\n"
    )
    commit = change(project, "Clean", ("def write", helper + "def write"))
    change(project, "Split", (helper, ""), files={"server/text.py": "import re\n" + helper})
    assert state(project, commit) == ANCESTOR
    undo = project.commit("Drop it", {"server/text.py": "import re\n"})
    assert state(project, commit) == ("reverted", undo)


def test_a_revert_is_followed_through_a_rename(project):
    commit = fix(project)
    project.git("mv", SOURCE, "server/core.py")
    change(project, "Move", UNRELATED, path="server/core.py")
    assert state(project, commit) == ANCESTOR
    undo = change(project, "Tidy", back(GUARD), back(LIMIT), path="server/core.py")
    assert state(project, commit) == ("reverted", undo)


@pytest.mark.parametrize("message", ["Tidy", f'Revert "{TITLE}"'])
def test_a_fix_that_was_rewritten_can_still_be_undone(project, message):
    commit = change(project, TITLE, GUARD)
    change(project, "Refactor", (GUARD_LINES, "    require_body(body)\n"))
    undo = change(project, message, ("    require_body(body)\n", ""))
    assert state(project, commit) == ("reverted", undo)


def test_a_named_revert_counts_where_nothing_of_the_old_code_is_left(project):
    commit = change(project, TITLE, GUARD)
    project.commit("Rewrite", {SOURCE: "def read(r):\n    return parse(nonempty(r.body))\n"})
    undo = change(project, f'Revert "{TITLE}"', ("nonempty(r.body)", "r.body"))
    assert state(project, commit) == ("reverted", undo)


@pytest.mark.parametrize("message", ["Tidy", f'Revert "{TITLE}"'])
def test_half_a_revert_is_partial_unless_the_patch_carries_only_the_rest(project, message):
    commit = fix(project)
    undo = change(project, message, back(LIMIT), UNRELATED)
    assert state(project, commit) == ("partial", undo)
    assert state(project, commit, carried=carrying(GUARD_LINES)) == ANCESTOR
    undone_half = carrying("    limit = 4096\n", "    limit = 10\n")
    assert state(project, commit, carried=undone_half) == ("reverted", undo)


def test_a_chain_of_reverts_and_relands_ends_where_its_last_link_does(project):
    commit = fix(project, tag="v1.1")
    first = revert(project, commit)
    reland = change(project, "Handle odd requests", GUARD, LIMIT)
    second = revert(project, reland)
    again = revert(project, second)
    assert [state(project, commit, at) for at in (first, reland, second, again)] == [
        ("reverted", first),
        ("relanded", reland),
        ("reverted", second),
        ("relanded", again),
    ]


def test_half_a_reland_is_not_landed(project):
    commit = fix(project)
    revert(project, commit)
    change(project, f'Reapply "{TITLE}"', GUARD)
    assert not ask(project, commit).history.landed
    rest = change(project, "Lift the limit", LIMIT)
    assert state(project, commit) == ("relanded", rest)


def test_a_reverted_pick_is_reverted_on_its_branch_only(project):
    commit = fix(project)
    switch(project, "stable")
    undo = revert(project, made_by(project, "cherry-pick", "-x", commit))
    assert state(project, commit) == ("reverted", undo)
    assert state(project, commit, "main") == ANCESTOR


def test_a_merge_that_keeps_ours_drops_the_fix(project):
    change(project, "Other work", UNRELATED)
    switch(project, "stable")
    commit = fix(project)
    switch(project, "main")
    merged = merge(project, "stable", "-s", "ours")
    assert state(project, commit) == ("reverted", merged)


def test_a_merge_that_keeps_ours_drops_the_fix_from_a_renamed_file_too(project):
    project.commit("Move", {SOURCE: None, "server/core.py": BUGGY})
    switch(project, "stable")
    commit = fix(project)
    switch(project, "main")
    merged = merge(project, "stable", "-s", "ours")
    assert state(project, commit) == ("reverted", merged)


def test_a_fix_may_be_undone_inside_a_merge_commit(project):
    commit = fix(project)
    switch(project, "stable")
    project.commit("Docs", {"README.md": "More\n"})
    switch(project, "main")
    project.git("merge", "--no-commit", "--no-ff", "stable")
    merged = project.commit("Merge stable", {SOURCE: BUGGY})
    assert state(project, commit) == ("reverted", merged)


def test_a_merged_revert_is_named_rather_than_its_merge(project):
    commit = fix(project)
    switch(project, "topic", "main")
    undo = revert(project, commit)
    switch(project, "main")
    merge(project, "topic")
    assert state(project, commit) == ("reverted", undo)


def test_a_revert_on_a_branch_that_was_merged_away_undoes_nothing(project):
    commit = fix(project)
    switch(project, "release", "main")
    revert(project, commit)
    switch(project, "main")
    merge(project, "release", "-s", "ours")
    assert state(project, commit) == ANCESTOR


def test_a_pick_on_a_branch_that_was_merged_away_is_not_landed(project):
    commit = fix(project)
    switch(project, "backport", "stable")
    made_by(project, "cherry-pick", "-x", commit)
    switch(project, "stable")
    merge(project, "backport", "-s", "ours")
    assert not ask(project, commit).history.landed


def test_commenting_a_fix_out_undoes_it(project):
    commit = change(project, TITLE, GUARD)
    undo = change(
        project,
        "Debug",
        (GUARD_LINES, GUARD_LINES.replace("    ", "    # ", 1).replace("\n    ", "\n    # ")),
    )
    assert state(project, commit) == ("reverted", undo)


def test_a_small_hunk_of_a_large_fix_counts_when_a_commit_does_only_that(project):
    steps = "".join(f"    step_{n}(queue)\n" for n in range(30))
    commit = change(project, TITLE, GUARD, ("    queue.resume()\n", steps + "    queue.resume()\n"))
    undo = change(project, "Accept any body", back(GUARD))
    assert state(project, commit) == ("partial", undo)


def test_a_patch_to_a_file_of_an_older_name_is_not_judged_by_its_tests(project):
    commit = fix(project, files={"tests/test_app.py": "assert works()\n"})
    undo = change(project, "Tidy", back(GUARD), back(LIMIT))
    carried = carrying(GUARD_LINES, path="old.py") | carrying(
        "assert works()\n", path="tests/test_app.py"
    )
    assert state(project, commit, carried=carried) == ("reverted", undo)


def test_a_reland_does_not_outlast_the_merge_that_drops_it(project):
    commit = fix(project)
    project.git("switch", "-qc", "topic")
    undo = change(project, "Tidy the handlers", back(GUARD), back(LIMIT))
    change(project, "Guard them again", GUARD, LIMIT)
    switch(project, "main")
    project.git("merge", "-q", "--no-ff", "--no-commit", "topic")
    project.commit("Merge", {SOURCE: BUGGY})
    assert state(project, commit) == ("reverted", undo)
    again = change(project, "Once more", GUARD, LIMIT)
    assert state(project, commit) == ("relanded", again)
