"""Summaries, annotations and outputs, and the documents that `--format` prints."""

import json
from pathlib import Path

import pytest

from fork.formats.github import outputs
from fork.formats.markdown import markdown_within
from fork.formats.report import Cell, Excerpt, Notice, Report, Table
from tests.actions.protocol import read_commands, read_outputs
from tests.support.cli import fork
from tests.support.repo import Repo
from tests.support.story import source


@pytest.fixture
def landed(story):
    story.fix("0001-a.patch", {"a.py": source("a", l5="fixed")})
    story.carry("0002-own.patch", {"b.py": source("b", l5="ours")}, "none")
    story.upstream.commit("Release", tag="v2")
    story.upstream.commit("Fixes #12 [skip ci]", {"b.py": source("b", l5="theirs")}, tag="v3")
    story.write()
    return story


def test_a_command_leaves_a_summary_and_outputs(landed, step):
    ran = landed.fork("status", "v2", "--json")
    assert "| 0001-a.patch | ancestor | present | propose |" in step.summary
    assert (step.outputs["tag"], step.outputs["exit-code"]) == ("v2", "0")
    assert json.loads(step.outputs["json"]) == ran.json
    assert json.loads(Path(step.outputs["json-file"]).read_text()) == ran.json
    assert Path(step.outputs["markdown-file"]).read_text() in step.summary


def test_outside_actions_nothing_is_said_to_a_runner(landed, step, monkeypatch):
    monkeypatch.delenv("GITHUB_ACTIONS")
    assert not read_commands(landed.fork("status", "v9", expect=2).text)
    assert not list(step.folder.iterdir())


def test_an_annotation_names_the_file_from_the_top_of_the_repository(story, step, tmp_path):
    Repo(tmp_path / "top")
    story.folder = tmp_path / "top" / "a,b: 100%"
    story.write({"series": "# none yet\nmissing.patch\n", "patches/.gitkeep": ""})
    ran = fork(story.folder / "patches", "status", "--json", expect=2)
    [(level, place, message)] = read_commands(ran.err)
    assert (level, place["file"], place["line"]) == ("error", "a,b: 100%/series", "2")
    assert message.endswith("does not exist\nhint: " + ran.json["error"]["hint"])


def test_ten_annotations_a_level_and_the_rest_in_the_summary(story, step):
    story.write({f"patches/stray-{n:02}.patch": "" for n in range(14)})
    annotations = read_commands(story.fork("check", expect=1).out)
    assert [level for level, _, _ in annotations] == ["error"] * 10
    assert annotations[-1][2].startswith("5 more errors")
    assert step.summary.count("stray-") == 14


def test_the_commands_of_one_step_share_the_summary_limit(story, step):
    story.write({f"patches/stray-{n:02}.patch": "" for n in range(14)})
    (step.folder / "summary").write_text("x" * (1024 * 1024 - 1000))
    for _ in range(3):
        story.fork("check", expect=1)
    assert "Shortened" in step.summary and len(step.summary.encode()) <= 1024 * 1024


def test_a_summary_that_cannot_be_written_is_could_not_tell(landed, step):
    (step.folder / "summary").mkdir()
    assert "could not report to GitHub Actions" in landed.fork("bump", "v2", expect=3).err


def test_no_value_ends_its_output_or_sets_another():
    text = "one\nEOF\npassed=true\nx<<EOF"
    written = outputs({"a": text, "b": None, "c": False, "d": [1], "huge": "x" * 200_000})
    assert read_outputs(written) == {"a": text, "b": "", "c": "false"}


@pytest.mark.parametrize("size", [3_000, 60_000])
def test_a_long_report_keeps_what_needs_attention(size):
    rows = [(f"{n:05}.patch", Cell("keep"), "é|" * 40) for n in range(2_000)]
    rows.append(("last.patch", Cell("conflict", "bad"), "x" * 100_000))
    notes = [Notice("note", f"note {n}") for n in range(300)]
    log = Excerpt("Log", [*["noise"] * 500, "last words"])
    blocks = [Table(("a", "b", "c"), rows), log, *notes, Notice("error", "the error")]
    text = markdown_within(Report("Title", blocks, next="`fork gate`"), size)
    assert size * 0.8 < len(text.encode()) <= size
    for kept in ("Title", "last.patch", "last words", "the error", "Shortened", "`fork gate`"):
        assert kept in text


def test_a_bump_prints_its_commit_message(landed):
    body = landed.fork("status", "v2", "--format", "markdown").out
    assert body.startswith("### ") and "| 0002-own.patch | local | applies | keep |" in body
    lines = landed.fork("bump", "v2", "--format", "commit").out.splitlines()
    assert lines[:2] == ["Bump upstream from v1 to v2", ""]
    assert lines[lines.index("Proposed for retirement:") + 1].startswith("- 0001-a.patch: ")
    assert lines[lines.index("Kept:") + 1] == "- 0002-own.patch: local"


def test_at_a_conflict_the_document_lists_every_patch(landed):
    assert "#12" not in landed.fork("status", "v3", "--format", "commit").out
    ran = landed.fork("bump", "v3", "--format", "markdown", expect=4)
    assert "Not bumped" in ran.out and "| propose |" in ran.out and "| **conflict** |" in ran.out
    assert "fork bump --continue" in ran.err
