import pytest

from fork.errors import Undetermined
from fork.git.upstream import open_clone, open_upstream
from fork.history.refs.resolve import project_of, resolve
from fork.overlay.upstream_map import parse_ref
from tests.history.story import (
    GUARD,
    LIMIT,
    TITLE,
    UNRELATED,
    ask,
    change,
    fix,
    made_by,
    merge,
    state,
    switch,
)


@pytest.fixture
def pull(project):
    """Pull request 12, open, with two commits; main has moved on."""
    switch(project, "topic", "main")
    commits = [change(project, "Guard", GUARD), change(project, "Limit", LIMIT)]
    project.git("update-ref", "refs/pull/12/head", "HEAD")
    switch(project, "main")
    change(project, "Other work", UNRELATED)
    return commits


def found(repo, word="pr:12", repository=None):
    resolved = resolve(repository or open_clone(repo.path), parse_ref(word))
    return [commit.oid for commit in resolved.commits], resolved.base, resolved.is_open


def test_an_open_pull_request_is_its_own_commits(project, pull):
    assert found(project) == (pull, project.git("rev-parse", "v1.0"), True)
    assert state(project, "pr:12") == ("absent", None)


def test_an_open_pull_request_that_merged_main_is_based_there(project, pull):
    switch(project, "topic")
    head = merge(project, "main")
    project.git("update-ref", "refs/pull/12/head", head)
    assert found(project) == ([*pull, head], project.git("rev-parse", "main"), True)


def test_an_open_pull_request_is_followed_to_its_squash_through_a_mirror(project, pull, tmp_path):
    def mirror():
        return open_upstream(project.url, relative_to=tmp_path)

    project.git("branch", "-D", "topic")
    assert found(project, repository=mirror())[0] == pull
    base, squash = project.git("rev-parse", "HEAD"), fix(project)
    assert found(project, repository=mirror()) == ([squash], base, False)
    finding = ask(project, "pr:12", repository=mirror())
    assert (finding.history, finding.commit) == ("ancestor", squash)


@pytest.mark.parametrize("message", ["Merge pull request #12 from acme/topic\n\nTitle", "Take it"])
def test_a_merged_pull_request_is_its_merge_commit(project, pull, message):
    base, merged = project.git("rev-parse", "HEAD"), merge(project, "topic", message=message)
    assert found(project) == ([merged], base, False)


def test_a_rebased_pull_request_is_found_without_its_number(project, pull):
    base = project.git("rev-parse", "HEAD")
    copies = [made_by(project, "cherry-pick", commit) for commit in pull]
    assert found(project) == (copies, base, False)
    assert state(project, "pr:12") == ("ancestor", None)
    assert state(project, "pr:12", copies[0])[0] == "partial"


def test_commits_with_its_titles_and_other_content_are_not_the_pull_request(project, pull):
    change(project, "Guard", ("    return message", "    return message or {}"))
    change(project, "Limit", ("limit = 10", "limit = 11"))
    assert found(project)[2] is True


def test_a_commit_that_works_around_an_open_pull_request_is_not_its_merge(project, pull):
    change(
        project,
        "Work around empty bodies (#12)",
        ("    return message", "    return message or {}"),
    )
    assert state(project, "pr:12") == ("absent", None)


def test_a_number_belongs_to_the_commit_that_ends_with_it(project):
    change(project, "Prepare for #12 and (#123)", UNRELATED)
    squash = fix(project)
    switch(project, "stable")
    fix(project)
    switch(project, "main")
    project.commit(f'Revert "{TITLE}" (#13)')
    assert found(project)[0] == [squash]
    assert state(project, "pr:1") == ("unknown", None)


def test_gitlab_merge_requests_resolve_open_and_merged(project, pull):
    project.git("update-ref", "-d", "refs/pull/12/head")
    project.git("update-ref", "refs/merge-requests/12/head", pull[-1])
    url = "https://gitlab.com/acme/tools/server/-/merge_requests/12"
    assert found(project, url)[0] == pull
    project.git("update-ref", "-d", "refs/merge-requests/12/head")
    message = "Merge branch 'topic' into 'main'\n\nRefuse\n\nSee merge request acme/server!12"
    merged = merge(project, "topic", message=message)
    assert found(project, url)[0] == [merged]
    assert resolve(open_clone(project.path), parse_ref(url)).title == "Refuse"


def test_another_projects_pull_request_is_not_upstreams(project):
    squash = fix(project)
    ours, theirs = (f"https://github.com/{name}/pull/12" for name in ("Acme/server", "acme/client"))
    assert "taking this upstream to be" in "".join(ask(project, theirs).evidence)
    project.git("remote", "add", "origin", "git@github.com:acme/server.git")
    assert found(project, ours)[0] == [squash]
    assert state(project, theirs) == ("unknown", None)
    with pytest.raises(Undetermined, match="another project"):
        found(project, theirs)


def test_commit_urls_and_short_ids_resolve(project):
    commit = fix(project)
    for word in (commit[:7].upper(), f"https://github.com/acme/server/commit/{commit}.patch"):
        assert found(project, word)[0] == [commit]


@pytest.mark.parametrize(
    ("url", "project_name"),
    [
        ("https://token@github.com/Acme/Server.git/", "github.com/acme/server"),
        ("ssh://git@gitlab.example.com:2222/a/b/c.git", "gitlab.example.com/a/b/c"),
        ("git@github.com:acme/server", "github.com/acme/server"),
        ("file:///srv/example.com/server", None),
        ("/srv/example.com/server", None),
        ("http://127.0.0.1:8000/server.git", None),
    ],
)
def test_project_of(url, project_name):
    assert project_of(url) == project_name


def test_a_pull_request_stacked_on_it_does_not_merge_it(project, pull):
    switch(project, "stacked", "topic")
    project.commit("More", {"README.md": "More\n"})
    switch(project, "integration", "main")
    merge(project, "topic")
    assert found(project) == (pull, project.git("rev-parse", "v1.0"), True)


def test_a_fast_forward_is_merged_and_says_what_git_cannot_tell(project, pull):
    project.git("reset", "-q", "--hard", "topic")
    finding = ask(project, "pr:12")
    assert (finding.history, finding.commit) == ("ancestor", pull[-1])
    assert "fast-forward" in finding.evidence[1]
