"""What every command has in common."""

import json
import logging
import os
import socket
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from fork import __version__
from fork.cli.main import COMMANDS
from fork.formats.ledger import html
from tests.support.cli import fork, write_overlay

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", COMMANDS)
def test_bad_usage_is_one_json_object_and_exit_2(tmp_path, name):
    ran = fork(tmp_path, name, "--json", "--no-such-flag", expect=2)
    assert ran.json["schema"] == 1
    assert "--no-such-flag" in ran.json["error"]["message"]
    assert f"fork {name} --help" in ran.json["error"]["hint"]


def test_the_overlay_is_found_from_below_and_by_option(story, tmp_path):
    story.write({"deep/down/file": ""})
    assert fork(story.folder / "deep/down", "status", "--json").json["tag"] == "v1"
    assert fork(tmp_path, "-C", "overlay", "status", "--json").json["tag"] == "v1"
    assert "fork init" in fork(tmp_path, "status", expect=2).err
    assert "not a folder" in fork(tmp_path, "-C", "nowhere", "status", expect=2).err


def test_a_fault_of_ours_is_never_a_yes_or_a_no(story, monkeypatch):
    story.write()
    monkeypatch.delenv("FORK_DEBUG")
    monkeypatch.setattr("fork.operations.status.BumpPlanner", None)
    assert "bug" in story.fork("status", "--json", expect=3).json["error"]["hint"]


@pytest.mark.parametrize("arguments", [["--verbose", "status"], ["status", "--verbose"]])
def test_verbose_logs_git_for_that_run_alone(story, arguments):
    story.write()
    loud, quiet = story.fork(*arguments), story.fork("status")
    assert "+ git " in loud.err
    assert (quiet.out, quiet.err) == (loud.out, "")
    logger = logging.getLogger("fork")
    assert (logger.handlers, logger.level) == ([], logging.NOTSET)


def test_verbose_shows_no_password(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{closed.getsockname()[1]}/upstream.git"
        write_overlay(tmp_path, f"http://me:hunter2@{place}", "v1")
        ran = fork(tmp_path, "--verbose", "status", expect=3)
    assert any(line.startswith("+ git ") and place in line for line in ran.err.splitlines())
    assert "hunter2" not in ran.text


def test_verbose_escapes_what_would_steer_a_terminal(story):
    story.write()
    ran = story.fork("contains", story.start, "v1\x1b[2J", "--verbose", expect=None)
    assert any(line.startswith("+ git ") and "[2J" in line for line in ran.err.splitlines())
    assert "\x1b" not in ran.text


def test_help_and_the_legend_name_history_and_the_gate_plainly(tmp_path):
    assert "history and the gate" in " ".join(fork(tmp_path, "drop", "--help").out.split())
    legend = [symbol.meaning for symbol in html._SYMBOLS.values()]
    assert "witness" not in str([*COMMANDS.values(), *legend])


def test_version(tmp_path):
    assert fork(tmp_path, "--version").out == f"forkgate {__version__}\n"


def test_shell_completion():
    asking = {"_FORK_COMPLETE": "complete_bash", "COMP_WORDS": "fork ret", "COMP_CWORD": "1"}
    command = [Path(sys.executable).with_name("fork")]
    assert subprocess.check_output(command, env=os.environ | asking).split() == [b"retire"]


def test_the_reference_is_current():
    generated = subprocess.check_output([sys.executable, ROOT / "tools/write-reference", "--print"])
    assert (ROOT / "docs/commands.md").read_bytes() == generated, "run tools/write-reference"


def test_the_schema_takes_what_forkgate_takes(tmp_path):
    validator = jsonschema.Draft202012Validator(json.loads(fork(tmp_path, "schema").out))
    validator.check_schema(validator.schema)
    config = yaml.safe_load((ROOT / "fork.yaml").read_text())
    validator.validate(config)
    validator.validate(config | {"upstream": {"url": "u", "tag": 37}})
    assert not validator.is_valid(config | {"pin": []})
    assert not validator.is_valid(config | {"gate": {"runtime": "podman"}})
