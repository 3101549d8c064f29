"""What a finding says beyond its state: the first tag, the delay, notices."""

from fork.git.upstream import open_clone
from fork.history.find import find_fixes
from fork.history.model import Question
from fork.overlay.upstream_map import parse_ref
from tests.history.story import GUARD, LIMIT, UNRELATED, ask, change, fix, revert, switch


def test_a_fix_that_missed_the_branch_says_by_how_long_and_where_it_is(project):
    project.clock += 86400
    commit = fix(project)
    switch(project, "stable")
    project.commit("Release", tag="v1.0.1")
    switch(project, "main")
    project.commit("Release")
    for tag in ("v1.1", "v1.1rc1"):
        project.git("tag", "-a", "-m", tag, tag)
    finding = ask(project, commit, "v1.0.1")
    assert (finding.history, finding.first_tag) == ("absent", "v1.1rc1")
    assert finding.evidence[0].endswith("first in v1.1rc1")
    assert finding.evidence[-1].startswith("missed by 1 day")


def test_the_first_tag_may_have_a_pick(project):
    commit = fix(project)
    switch(project, "stable")
    fix(project, tag="v1.0.1")
    switch(project, "main")
    project.commit("Release", tag="v1.1")
    assert ask(project, commit, "v1.0").first_tag == "v1.0.1"
    assert ask(project, commit, "v1.1").first_tag == "v1.0.1"
    assert ask(project, commit, "v1.0", brief=True).first_tag is None


def test_the_first_tag_is_not_one_where_the_fix_is_reverted(project):
    commit = fix(project)
    revert(project, commit)
    project.commit("Release", tag="v1.1")
    assert ask(project, commit, "v1.0").first_tag is None
    fix(project, tag="v1.2")
    assert ask(project, commit, "v1.0").first_tag == "v1.2"


def test_follow_ups_are_noticed_and_mentions_and_picks_are_not(project):
    commit = fix(project)
    project.commit("Document the limit\n\nSee #12 for the reasons.", {"README.md": "Limits\n"})
    by_id = change(project, f"Keep the version\n\nFixes: {commit[:12]}", UNRELATED)
    by_number = project.commit("Fix a regression from #12 (#14)", {"README.md": "Less\n"})
    switch(project, "stable")
    change(project, "[1.x] Fix: refuse empty bodies and lift the reply limit (#12)", GUARD, LIMIT)
    notices = ask(project, commit, "v1.0").notices
    assert [notice[:9] for notice in notices] == [by_id[:9], by_number[:9]]
    assert notices[0].endswith("is not in the tag")


def test_a_watched_change_is_reported_and_decides_nothing(project):
    commit = fix(project)
    assert ask(project, f"watch={commit}").history == "unknown"
    finding = ask(project, f"none watch={commit}")
    assert (finding.history, finding.commits) == ("local", ())
    assert finding.notices[0].startswith(f"watch={commit} is ancestor")


def test_questions_asked_together_get_the_answers_that_they_get_alone(project):
    kept, undone = change(project, "Guard", GUARD), change(project, "Limit", LIMIT)
    revert(project, undone)
    for number in range(20):
        project.commit(f"Note {number}", {f"notes/{number}": f"note {number}\n"})
    recent = project.git("rev-list", "-20", "HEAD").split()
    switch(project, "stable")
    elsewhere = change(project, "Version", UNRELATED)
    words = [elsewhere, *recent, "none", "", undone, kept, "abcdef0"]
    questions = [Question([parse_ref(word) for word in text.split()]) for text in words]
    repository, main = open_clone(project.path), project.git("rev-parse", "main")
    together = find_fixes(repository, questions, main)
    assert [finding.history for finding in together] == [
        *("absent", *["ancestor"] * 20, "local", "unknown", "reverted", "ancestor", "unknown")
    ]
    for at in (0, 5, 23, 24):
        assert find_fixes(repository, [questions[at]], main) == [together[at]]


def test_of_tags_on_one_commit_the_first_is_the_lowest_version_with_a_prefix(project):
    commit = fix(project)
    for tag in ("1.9", "v1.10", "v1.9", "v1.9rc1"):
        project.git("tag", tag)
    assert ask(project, commit).first_tag == "v1.9rc1"
