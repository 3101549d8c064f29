"""A result that did not arrive is "could not tell": exit 3, whatever the result was."""

import os
import subprocess

import pytest

from tests.support.cli import FORK
from tests.support.repo import write_files


def run(story, *arguments, redirect="", **options):
    command = ["sh", "-c", f'exec "$@" {redirect}', "sh", *FORK, *arguments]
    return subprocess.run(command, cwd=story.folder, stderr=subprocess.PIPE, text=True, **options)


@pytest.mark.parametrize(
    ("arguments", "redirect"),
    [
        (["status", "--json"], ">/dev/full"),
        (["ledger", "--format", "html"], ">/dev/full"),
        (["--version"], ">/dev/full"),
        (["ledger"], ">&-"),
    ],
)
def test_a_full_or_closed_standard_output(story, arguments, redirect):
    ran = run(story, *arguments, redirect=redirect)
    assert ran.returncode == 3
    assert "error: could not write to standard output" in ran.stderr
    assert "Traceback" not in ran.stderr


@pytest.mark.parametrize("arguments", [["--help"], ["ledger", "--json"]])
def test_a_pipe_that_nobody_reads(story, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    ran = run(story, *arguments, stdout=writer)
    os.close(writer)
    assert ran.returncode == 3
    assert "standard output: Broken pipe" in ran.stderr


def test_a_no_that_did_not_arrive_is_no_no(story):
    write_files(story.folder, {"patches/unlisted.patch": ""})
    story.fork("check", expect=1)
    assert run(story, "check", redirect=">/dev/full 2>&1").returncode == 3


def test_lost_progress_lines_do_not_stop_the_work(story):
    assert run(story, "checkout", "../work", redirect="2>/dev/full").returncode == 3
    assert (story.folder.parent / "work/a.py").is_file()


@pytest.mark.parametrize("lost", ["summary", "standard output"])
def test_the_steps_exit_code_output_agrees(story, tmp_path, monkeypatch, lost):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "outputs"))
    if lost == "summary":
        monkeypatch.setenv("GITHUB_STEP_SUMMARY", "/dev/full")
    ran = run(story, "ledger", redirect="" if lost == "summary" else ">/dev/full")
    assert ran.returncode == 3
    lines = (tmp_path / "outputs").read_text().replace("=", "\n").splitlines()
    assert next(lines[n + 1] for n, line in enumerate(lines) if line.startswith("exit-code")) == "3"


def test_outputs_that_cannot_be_written(story, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_OUTPUT", "/dev/full")
    assert "could not report to GitHub Actions" in story.fork("ledger", expect=3).err


@pytest.mark.parametrize("option", ["--out", "--junit"])
def test_a_result_file_that_cannot_be_written(story, option):
    ran = story.fork("gate", "--arm", "candidate", option, "series/result", expect=3)
    assert "series/result: could not be written" in ran.err


def test_a_result_goes_into_a_pipe_and_does_not_replace_it(story):
    os.mkfifo(pipe := story.folder.parent / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        story.fork("gate", "--arm", "candidate", "--out", pipe)
        assert b"forkgate_arms" in reader.read()
    assert pipe.is_fifo()
