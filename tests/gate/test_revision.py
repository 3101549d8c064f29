"""An image names a commit of the overlay only if that commit gives the same build."""

import pytest

from fork.gate.config.gate import read_gate
from fork.gate.images.build import overlay_commit
from fork.ledger.ledger import Ledger
from fork.overlay.overlay import load
from tests.support.cli import write_overlay
from tests.support.repo import Repo, write_files


@pytest.fixture
def root(tmp_path):
    image = {"name": "app", "args": {"TAG": "{tag}"}}
    write_overlay(tmp_path / "fork", "upstream", "v1", image=image, gate={"runtime": "docker"})
    write_files(tmp_path / "fork", {"Dockerfile": "FROM base\nCOPY conf /\n", "conf/a": "1"})
    return tmp_path / "fork"


def commit_of(root):
    overlay = load(root)
    return overlay_commit(read_gate(overlay, Ledger(overlay)))


@pytest.mark.parametrize(
    ("edits", "is_same"),
    [
        ({"FORK.md": "new", "ledger/patches/x": "", "gate.xml": "", "../README": "new"}, True),
        ({"Dockerfile": "FROM other\n"}, False),
        ({"conf/a": None}, False),
        ({"conf/new": "1"}, False),
        ({".dockerignore": "conf"}, False),
    ],
)
def test_only_edits_to_what_is_built_lose_the_commit(root, edits, is_same):
    commit = Repo(root.parent).commit("Start", {"README": "old", "fork/FORK.md": "old"})
    write_files(root, edits)
    assert commit_of(root) == (commit if is_same else None)


def test_an_overlay_that_git_does_not_hold_has_no_commit(root):
    assert commit_of(root) is None
    repo = Repo(root.parent)
    assert commit_of(root) is None
    repo.commit("Start", {".gitignore": "fork/\n"})
    assert commit_of(root) is None
