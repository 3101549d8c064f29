"""What users stored in format 1 opens, whole, in every release. Never regenerate the fixture.

It is a fork of the sample upstream with every kind of event, left between a gate and a retirement.
"""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from fork.ledger.events import EventKind
from tests.support.cli import fork

HERE = Path(__file__).parent


@pytest.fixture
def stored(tmp_path):
    generator = HERE.parents[1] / "tools/sample-upstream"
    subprocess.run([sys.executable, generator, tmp_path / "parrot.git"], check=True)
    return shutil.copytree(HERE / "format1", tmp_path / "fork")


def holds(now, then):
    """Fields may be added; none may go or change."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_the_ledger_reads_as_it_did(stored):
    then = json.loads((HERE / "format1.json").read_text())
    assert {event["kind"] for event in then["events"]} == set(get_args(EventKind))
    assert holds(fork(stored, "ledger", "--json").json, then)
    assert "replies are cut short" in fork(stored, "ledger", "--format", "html").out
    first = next(event["id"] for event in then["events"] if event["kind"] == "gated")
    statement = json.loads(fork(stored, "ledger", "--format", "in-toto", "--receipt", first).out)
    assert statement["subject"][0]["name"].endswith("/parrot")


def test_its_receipt_still_retires_and_its_patches_come_back(stored):
    assert len(fork(stored, "retire", "--json").json["retired"]) == 2
    fork(stored, "check")
    assert len(fork(stored, "bump", "v0.1.0", "--json").json["regressed"]) == 3
    for patch in ("0001", "0002", "0003"):
        fork(stored, "restore", patch)
    fork(stored, "check")


def test_its_retirements_show_their_evidence_and_its_page_is_no_fault(stored):
    for form in ("text", "markdown", "html"):
        assert "evidence: probe, live traffic" in fork(stored, "ledger", "--format", form).out
    problems = fork(stored, "check", "--json", expect=1).json["problems"]
    assert "FORK.md" not in [problem["file"] for problem in problems]
    fork(stored, "ledger", "--update")
    assert "evidence: probe, live traffic" in (stored / "FORK.md").read_text()
