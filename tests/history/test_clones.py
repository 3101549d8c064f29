"""The witness in shallow, blobless, reftable and SHA-256 repositories."""

import subprocess
from itertools import pairwise

import pytest

from fork.git.upstream import open_clone, open_upstream
from fork.history.find import find_fixes
from fork.history.model import Question
from fork.overlay.upstream_map import parse_ref
from tests.history.story import BUGGY, SOURCE, UNRELATED, ask, change, fix, revert, state, switch
from tests.support.repo import Repo, contents


def clone(repo, folder, *options):
    repo.git("clone", "-q", *options, repo.url, str(folder))
    return folder


def test_a_shallow_clone_says_unknown_where_it_cannot_see(project, tmp_path):
    beyond = change(project, "Version", UNRELATED)
    boundary = project.commit("Docs", {"README.md": "More\n"})
    within = fix(project)
    project.commit("Release", tag="v1.1")
    shallow = open_clone(clone(project, tmp_path / "shallow", "--depth=3", "--no-single-branch"))
    assert state(project, within, repository=shallow) == ("ancestor", None)
    for commit, at in ((beyond, "v1.1"), (boundary, "v1.1"), (within, "v1.0")):
        finding = ask(project, commit, at, repository=shallow)
        assert finding.history == "unknown"
        assert finding.is_ancestor is not False
        assert "--unshallow" in finding.evidence[1]


def test_missing_contents_give_unknown_until_they_can_be_fetched(project, tmp_path):
    commit = fix(project)
    undo = revert(project, commit)
    switch(project, "stable")
    pick = fix(project)
    folder = clone(project, tmp_path / "blobless", "--bare", "--filter=blob:none")
    before = contents(folder)
    for at in (undo, pick):
        assert (
            state(project, commit, at, repository=open_clone(folder, offline=True))[0] == "unknown"
        )
    assert state(project, commit, undo, repository=open_clone(folder)) == ("reverted", undo)
    assert state(project, commit, pick, repository=open_clone(folder)) == ("cherry-picked", pick)
    assert contents(folder) == before


def test_a_mirror_fetches_as_often_for_many_fixes_as_for_few(project, tmp_path, monkeypatch):
    project.commit("Modules", {f"server/m{n}.py": BUGGY + f"name = {n}\n" for n in range(8)})
    commits = []
    for number in range(8):
        path = f"server/m{number}.py"
        commits.append(
            change(project, f"Limit (#{number + 1})", ("= 10", f"= 4{number}"), path=path)
        )
        change(project, "Version", UNRELATED, path=path)
    for commit in commits[::2]:
        revert(project, commit)
    mirror = open_upstream(project.url, relative_to=tmp_path)
    monkeypatch.setenv("GIT_TRACE", str(trace := tmp_path / "trace"))
    questions = [Question([parse_ref(f"pr:{number + 1}")]) for number in range(8)]
    findings = find_fixes(mirror, questions, project.git("rev-parse", "HEAD"))
    assert [finding.history for finding in findings] == ["reverted", "ancestor"] * 4
    assert trace.read_text().count("built-in: git fetch") == 2  # the heads, then the contents


@pytest.mark.parametrize("lacking", [0, 6])
def test_missing_commits_and_restless_code_cost_four_fetches(
    project, tmp_path, monkeypatch, lacking
):
    helper = "def clean(text):\n    text = text.strip()\n    check(text)\n    return text\n"
    homes = [f"server/m{number}.py" for number in range(7)]
    project.commit("Modules", {path: f"name = {path!r}\n" for path in homes})
    commit = project.commit("Clean (#1)", {homes[0]: helper})
    for old, new in pairwise(homes):
        project.commit("Move", {old: f"was = {old!r}\n", new: f"name = {new!r}\n{helper}"})
    undo = project.commit("Drop it", {homes[-1]: f"name = {homes[-1]!r}\n"})
    url = project.url
    monkeypatch.setenv("GIT_TRACE", str(trace := tmp_path / "trace"))
    words = ["pr:1", *(str(digit + 1) * 40 for digit in range(lacking))]
    mirror = open_upstream(url, relative_to=tmp_path)
    found, *others = find_fixes(mirror, [Question([parse_ref(word)]) for word in words], undo)
    assert (found.history, found.commit, found.via) == ("reverted", commit, undo)
    assert [finding.history for finding in others] == ["unknown"] * lacking
    assert trace.read_text().count("built-in: git upload-pack") == 4


def test_a_commit_held_up_by_missing_ones_is_unknown_until_fetched_alone(project, tmp_path):
    hidden = fix(project)
    project.git("update-ref", "refs/pull/1/head", hidden)
    project.git("reset", "-q", "--hard", "v1.0")
    mirror = open_upstream(project.url, relative_to=tmp_path)
    questions = [Question([parse_ref(word)]) for word in (hidden, "0" * 39 + "1", "0" * 39 + "2")]
    held_up = find_fixes(mirror, questions, project.git("rev-parse", "v1.0"))[0]
    assert held_up.history == "unknown"
    assert f"fork contains {hidden}" in held_up.evidence[1]
    assert state(project, hidden, repository=mirror) == ("absent", None)
    assert find_fixes(mirror, questions, project.git("rev-parse", "v1.0"))[0].history == "absent"


def storage_formats():
    """git before 2.45 can neither make nor read a reftable, so there is nothing to test."""
    version = subprocess.check_output(["git", "version"], text=True).split()[2]
    has_reftable = [int(part) for part in version.split(".")[:2]] >= [2, 45]
    return ["--object-format=sha256", *["--ref-format=reftable"] * has_reftable]


@pytest.mark.parametrize("option", storage_formats())
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_other_storage_formats_give_the_same_answers(tmp_path, option, is_mirrored):
    repo = Repo(tmp_path / "upstream", option)
    repo.commit("Start", {SOURCE: BUGGY}, tag="v1.0")
    commit = fix(repo)
    switch(repo, "stable", "v1.0")
    pick = fix(repo, tag="v1.0.1")
    undo = revert(repo, pick)
    repository = open_upstream(repo.url if is_mirrored else str(repo.path), relative_to=tmp_path)
    finding = ask(repo, commit, repository=repository)
    assert (finding.history, finding.via, finding.first_tag) == ("reverted", undo, "v1.0.1")
