"""`check` on a fork that holds upstream's tree."""

import pytest

from fork.errors import BadInput
from fork.overlay.alignment import Alignment
from tests.alignment.tree_fork import STALE_BOT
from tests.support.cli import fork

CLEAN = "add fork/** permanent our overlay\ndel ci.yml until-v2 it needs secrets; see #12\n"


def read(data):
    return [declared[:4] for declared in Alignment(data, "divergences").declarations]


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.rstrip().encode(),
        b"# why\n\n  ADD\t./fork/**\tpermanent\tour overlay  \n"
        b'del   "/ci.yml"   until-v2   it needs secrets; see #12\n',
    ],
)
def test_the_file_reads_alike_however_it_was_saved(data):
    assert read(data) == [
        ("add", "fork/**", "permanent", "our overlay"),
        ("del", "ci.yml", "until-v2", "it needs secrets; see #12"),
    ]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("mod a.py permanent why", "neither `add` nor `del`"),
        ("add", "lacks its path"),
        ("add a.py", "lacks its lifetime"),
        ("add a.py permanent ", "lacks its reason"),
        ("add a.py # why not", "lacks its lifetime"),
        ("add docs/ permanent why", "is a folder"),
        ("add ../a.py permanent why", "not a path in the repository"),
        ("add docs\\a.md permanent why", "not a path in the repository"),
        ("add **/a.py permanent why", "wrong place"),
    ],
)
def test_a_bad_line_is_named(line, said):
    with pytest.raises(BadInput, match=f"divergences:3: .*{said}"):
        read(f"{CLEAN}{line}\n".encode())


@pytest.mark.parametrize(
    ("pattern", "path", "fits"),
    [
        ("fork/**", "fork/a/b.txt", True),
        ("fork/**", "forked/a.txt", False),
        ("fork/**", "fork", False),
        ("fork", "fork/a.txt", False),
        ("ci/fork-*.yml", "ci/fork-a.yml.yml", True),
        ("ci/*.yml", "ci/deep/a.yml", False),
        ("*a*a*a*a*a*a*a*a*a*b", "a" * 200, False),
        ("[id].py", "[id].py", True),
        ("[id].py", "i.py", False),
        ('"my notes.md"', "my notes.md", True),
    ],
)
def test_what_a_path_stands_for(pattern, path, fits):
    alignment = Alignment(f"add {pattern} permanent why".encode(), "divergences")
    assert bool(alignment.declares("add", path)) is fits
    assert not alignment.declares("del", path)


def test_a_fork_that_differs_as_declared_passes(tree_fork):
    ran = tree_fork.fork("check", "--json")
    assert {"name": "alignment", "result": "ok"} in ran.json["checks"]
    assert ran.json["warnings"] == []


def test_every_undeclared_difference_is_listed(tree_fork):
    (tree_fork.path / "a.py").chmod(0o755)
    tree_fork.declare("add a.py permanent cannot excuse it\n", {"new.py": "x", "b.py": None})
    assert tree_fork.problems() == [
        "a.py differs from v1, which cannot be declared",
        "b.py is deleted, and not declared",
        "new.py is added, and not declared",
    ]


def test_a_deleted_file_that_came_back_fails(tree_fork):
    tree_fork.repo.commit("Bring it back", {STALE_BOT: "on: 1\n"})
    assert tree_fork.problems() == [f"{STALE_BOT} is declared deleted, but HEAD has it"]


def test_a_stale_declaration_is_a_warning_on_its_line(tree_fork):
    tree_fork.declare("add notes.md permanent gone\ndel old/** permanent gone\n")
    warnings = tree_fork.fork("check", "--json").json["warnings"]
    assert [(w["file"], w["line"], "is stale" in w["message"]) for w in warnings] == [
        ("divergences", 3, True),
        ("divergences", 4, True),
    ]


def test_after_a_bump_head_no_longer_sits_on_the_pin(tree_fork):
    tree_fork.release()
    ran = tree_fork.fork("check", expect=1)
    assert "HEAD does not sit on v2" in ran.out
    assert "fork sync" in ran.out


def test_merging_main_in_place_of_the_tag_fails(tree_fork):
    tree_fork.release()
    tree_fork.fork("sync")
    tree_fork.repo.git("pull", "-q", "--no-rebase", str(tree_fork.upstream.path), "main")
    assert tree_fork.problems() == ["unreleased.py is added, and not declared"]


def test_a_shallow_checkout_cannot_tell(tree_fork, tmp_path):
    tree_fork.repo.git("clone", "-q", "--depth=1", tree_fork.repo.url, str(tmp_path / "ci"))
    assert "fetch-depth: 0" in fork(tmp_path / "ci/fork", "check", expect=3).out
