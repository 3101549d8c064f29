from fork.git.upstream import open_clone, open_upstream
from fork.history.refs.by_content import Clues, find_origins
from tests.history.story import GUARD, GUARD_LINES, LIMIT, UNRELATED, carrying, change, fix, switch

BOTH = carrying(GUARD_LINES + "    limit = 4096\n", "    limit = 10\n")


def origin(repo, clues, repository=None, **options):
    pin = repo.git("rev-parse", "v1.0")
    return find_origins(repository or open_clone(repo.path), [clues], pin, **options)[0]


def test_an_origin_says_how_it_was_known(project):
    commit = fix(project)
    title = "Refuse empty bodies and lift the reply limit"
    for clues, how in [
        (Clues(BOTH, hints=["1234567", commit[:10]]), "named in its header"),
        (Clues(BOTH, title), "same title"),
        (Clues(BOTH, "Packager's words"), "found by content"),
    ]:
        found = origin(project, clues)
        assert found.commits == (commit,)
        assert found.how.startswith(how)


def test_a_hint_and_a_title_are_not_taken_without_the_content(project):
    other = change(project, "Guard", UNRELATED)
    assert origin(project, Clues(BOTH, "Guard", [other])) is None


def test_the_main_lines_commit_is_preferred_to_its_pick(project):
    switch(project, "stable")
    pick = fix(project)
    switch(project, "main")
    commit = change(project, "Fix", GUARD, LIMIT)
    assert origin(project, Clues(BOTH)).commits == (commit,)
    assert origin(project, Clues(BOTH), until=pick).commits == (pick,)


def test_a_squashed_patch_has_several_origins(project, tmp_path):
    commits = change(project, "Guard", GUARD), change(project, "Limit", LIMIT)
    mirror = open_upstream(project.url, relative_to=tmp_path)
    assert origin(project, Clues(BOTH), mirror).commits == commits
    assert origin(project, Clues(BOTH), until=commits[0]) is None


def test_one_line_within_a_large_commit_is_no_origin(project):
    lines = "".join(f"    step_{n}()\n" for n in range(9))
    change(project, "Rework", ("    reply.close()\n", lines + "    reply.flush()\n"))
    assert origin(project, Clues(carrying("    reply.flush()\n"))) is None


def test_a_patch_may_be_rooted_in_a_subfolder(project):
    commit = fix(project)
    assert origin(project, Clues({"app.py": next(iter(BOTH.values()))})).commits == (commit,)
