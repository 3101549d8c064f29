"""The marked section of FORK.md, and ledgers that meet in a merge."""

import pytest

from tests.support.repo import Repo, contents, write_files
from tests.support.story import source

pytestmark = pytest.mark.libraries

PAGE = "# Ours\n\n<!-- forkgate:ledger -->\n<!-- /forkgate:ledger -->\n\nThe end."


@pytest.fixture
def paged(story):
    for number, name in enumerate("abc", 1):
        story.carry(f"000{number}-{name}.patch", {f"{name}.py": source(name, l5="fixed")})
    story.upstream.commit("Release", {"new.py": "x\n"}, tag="v2")
    story.write({"FORK.md": PAGE})
    story.fork("ledger", "--update")
    return story


def test_each_command_leaves_the_section_current(paged):
    for command, expected in [
        (("bump", "v2"), "| v1 | carried |"),
        (("map", "0001", "none"), "| 0001-a.patch | none | v1 | carried |"),
        (("drop", "0002", "--reason", "a | b"), "| v1 | dropped at v2 | a \\| b |"),
        (("restore", "0002", "--reason", "needed"), "| v1 | carried | needed |"),
    ]:
        paged.fork(*command)
        assert expected in paged.read("FORK.md")
        assert paged.fork("check", "--json").json["warnings"] == []


def test_the_page_keeps_its_own_text_and_line_ends(paged):
    write_files(paged.folder, {"FORK.md": "\ufeff" + PAGE.replace("\n", "\r\n")})
    paged.fork("drop", "0002", "--reason", "x\n<!-- /forkgate:ledger -->")
    page = paged.read("FORK.md")
    assert page.startswith("\ufeff# Ours\r\n") and page.endswith("-->\r\n\r\nThe end.")
    assert page.count("\n") == page.count("\r\n") == 12
    paged.fork("check")


@pytest.mark.parametrize(
    "edit",
    [
        lambda page: page.replace("dropped", "retired"),
        lambda page: page.replace("| 0001", "<<<<<<< HEAD\n| 0001"),
        lambda page: PAGE,
    ],
)
def test_check_finds_a_wrong_section_and_update_mends_it(paged, edit):
    paged.fork("drop", "0002", "--reason", "unused")
    right = paged.read("FORK.md")
    write_files(paged.folder, {"FORK.md": edit(right)})
    assert "FORK.md:3: the ledger's section is out of date" in paged.fork("check", expect=1).out
    paged.fork("ledger", "--update")
    assert paged.read("FORK.md") == right


def test_patches_listed_by_hand_are_only_a_warning(paged):
    write_files(paged.folder, {"FORK.md": PAGE})
    assert "warning: FORK.md:3" in paged.fork("check").out


def test_a_formatters_padding_is_left_alone(paged):
    padded = paged.read("FORK.md").replace(" | ", "   | ").replace("---", ":-------")
    write_files(paged.folder, {"FORK.md": padded})
    paged.fork("bump", "v2")
    assert paged.read("FORK.md") == padded
    paged.fork("check")


@pytest.mark.parametrize("page", ["# Ours\n", f"```\n{PAGE}\n```\n"])
def test_a_page_without_markers_is_never_written(paged, page):
    write_files(paged.folder, {"FORK.md": page})
    paged.fork("drop", "0002", "--reason", "unused")
    paged.fork("check")
    assert "has no section" in paged.fork("ledger", "--update", expect=2).err
    assert paged.read("FORK.md") == page


def test_a_lost_marker_costs_no_text_and_stops_no_command(paged):
    page = PAGE.replace("<!-- /forkgate:ledger -->", "")
    write_files(paged.folder, {"FORK.md": page})
    paged.fork("drop", "0002", "--reason", "unused")
    assert "FORK.md:3: the ledger's markers" in paged.fork("check", expect=1).out
    paged.fork("ledger", "--update", expect=2)
    assert paged.read("FORK.md") == page


def test_a_refused_command_does_not_write_the_page(paged):
    write_files(paged.folder, {"FORK.md": PAGE})
    before = contents(paged.folder)
    paged.fork("bump", "v9", expect=2)
    assert contents(paged.folder) == before


@pytest.mark.parametrize("other", [("bump", "v2"), ("drop", "0003", "--reason", "theirs")])
def test_two_branches_that_add_events_merge(paged, other):
    repo = Repo(paged.folder)
    repo.commit("Start", tag="base")
    paged.fork("drop", "0001", "--reason", "ours")
    repo.commit("Ours")
    repo.git("checkout", "-q", "-b", "topic", "base")
    paged.fork(*other)
    repo.commit("Theirs")
    repo.git("merge", "-q", "--no-edit", "main")

    assert len(paged.events()) == 2
    for base in ("base", "HEAD^1", "HEAD^2"):
        paged.fork("check", "--base", base)
