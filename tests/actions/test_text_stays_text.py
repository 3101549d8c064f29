"""Upstream's subjects and tags, and our patch names, are only ever text, wherever they show."""

import contextlib
import json
import os
import pty
import re
import subprocess

import pytest
from markdown_it import MarkdownIt

from tests.actions.protocol import read_commands
from tests.support.cli import FORK
from tests.support.html import Page
from tests.support.story import source

# A tag cannot hold `:` or `[`, and a patch's name no white space; a subject may hold anything.
TAG = "v2|`t`<script>"
NAME = "::error::|`n`<script>[red]##[error].patch"
SUBJECT = "::error::s | `s` <script>alert(1)</script> [red]s[/red] \x1b[31m\r::warning::s %0A"
REASON = "::error::r | `r` <script> [red]\r\n::error::r\n##[error]r"

# Each command line, its exit code, and what it must show.
COMMANDS = [
    (["status", TAG], 0, [TAG, NAME, "| `s` <script>alert(1)</script> [red]s[/red]"]),
    (["releases", "--pattern", "v*", "--pre"], 0, [TAG, NAME]),
    (["ledger", "gone"], 0, ["::error::r | `r` <script> [red]"]),
    (["status", "v\n::error::x<script>"], 2, ["::error::x<script>"]),
    (["check"], 1, ["stray", "::error::|`f`<script>"]),
]
every_command = pytest.mark.parametrize(("arguments", "code", "texts"), COMMANDS)


@pytest.fixture
def hostile(story):
    story.carry(NAME, {"a.py": source("a", l5="ours")}, "none")
    story.carry("gone.patch", {"b.py": source("b", l5="ours")}, "none")
    message = f"{SUBJECT}\n\n::error::body"
    story.upstream.commit(message, {"a.py": source("a", l5="theirs")}, tag=TAG)
    story.write({"patches/stray\n::error::|`f`<script>.patch": ""})
    story.fork("drop", "gone", "--reason", REASON)
    return story


def assert_shows(text, texts):
    """A backslash may break up what a runner would take for a command."""
    for wanted in texts:
        assert wanted in text.replace("\\", "")


def assert_markdown_shows(markdown, texts):
    page = Page(MarkdownIt("commonmark").enable("table").render(markdown))
    assert "script" not in page.tags
    assert_shows(page.text, texts)
    assert not read_commands(markdown) and "\x1b" not in markdown


@every_command
def test_piped_and_as_json(hostile, arguments, code, texts):
    piped = hostile.fork(*arguments, expect=code).text
    assert_shows(piped, texts)
    ran = hostile.fork(*arguments, "--json", expect=code)
    assert_shows(json.dumps(ran.json), texts)
    for log in (piped, ran.text):
        assert not read_commands(log) and not re.search("[\x1b\r]", log)


@every_command
def test_on_a_terminal(hostile, arguments, code, texts):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "500", "NO_COLOR": "1"}
    streams = {"stdout": theirs, "stderr": theirs}
    with subprocess.Popen([*FORK, *arguments], cwd=hostile.folder, env=env, **streams) as process:
        os.close(theirs)
        seen = b""
        with contextlib.suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(ours, 4096):
                seen += chunk
        os.close(ours)
    assert process.returncode == code
    assert b"\x1b[31m" not in seen
    assert_shows(seen.decode(), texts)


@every_command
def test_in_summary_annotations_and_outputs(hostile, step, arguments, code, texts):
    ran = hostile.fork(*arguments, expect=code)
    assert_markdown_shows(step.summary, texts)
    for _, properties, _ in read_commands(ran.text):
        assert properties["title"] == "forkgate" and properties.keys() <= {"title", "file", "line"}
    fields = json.loads(step.outputs["json"])
    assert step.outputs.keys() <= {*fields, "exit-code", "json", "json-file", "markdown-file"}
    assert not read_commands("\n".join(step.outputs.values()))


def test_an_annotation_gives_the_subject_back_as_it_was(hostile, step):
    [(level, place, message), unguarded] = read_commands(hostile.fork("status", TAG).out)
    assert_shows(unguarded[2], ["no test or probe guards", NAME])
    assert level == "warning" and step.outputs["tag"] == TAG
    assert_shows(place["file"], [f"patches/{NAME}"])
    assert_shows(message, ["::error::s | `s` <script>", "%0A"])


def test_in_documents(hostile):
    texts = COMMANDS[0][2]
    assert_markdown_shows(hostile.fork("status", TAG, "--format", "markdown").out, texts)
    message = hostile.fork("status", TAG, "--format", "commit").out
    assert_shows(message, [TAG, NAME])
    assert not read_commands(message)

    hostile.fork("drop", NAME, "--reason", REASON)
    hostile.fork("bump", TAG)
    texts = [TAG, NAME, "| `r` <script> [red]"]
    assert_markdown_shows(hostile.fork("ledger", "--format", "markdown").out, texts)
    html = hostile.fork("ledger", "--format", "html").out
    assert "script" not in Page(html).tags and not read_commands(html)
    assert_shows(Page(html).text, texts)
