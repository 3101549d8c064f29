"""The kinds of record that came after `format1` open whole too. Never regenerate the fixture.

It is a fork of the sample upstream's sequel: gated inside its image and promoted at v0.4.0, then
left between a gate and a retirement at v0.5.0.
"""

import json
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import msgspec
import pytest

from fork.gate.inside.record import BuildRecord
from fork.ledger.branches import TakenBranch
from fork.ledger.events import Event
from fork.ledger.receipts import Build, Promotion, Receipt
from fork.series.workarounds import RemovedWorkaround
from tests.project.test_format1 import holds
from tests.support.cli import fork

HERE = Path(__file__).parent
LEDGER = HERE / "later_records/ledger"
BACKPORT = "0001-strip-punctuation-from-a-tool-s-argument-22.patch"


@pytest.fixture
def stored(tmp_path):
    generator = HERE.parents[1] / "tools/sample-upstream"
    subprocess.run([sys.executable, generator, tmp_path / "parrot.git", "--sequel"], check=True)
    return shutil.copytree(HERE / "later_records", tmp_path / "fork")


def written(pattern):
    found = [json.loads(path.read_bytes()) for path in sorted(LEDGER.glob(pattern))]
    assert found
    return found


@pytest.mark.parametrize(
    ("pattern", "keys", "shape"),
    [
        ("*.json", [], Event),
        ("*-gated-*", ["detail"], Receipt),
        ("*-built-*", ["detail"], Build),
        ("*-promoted-*", ["detail"], Promotion),
        ("*-retired-*", ["detail", "workaround"], RemovedWorkaround),
        ("*-dropped-*", ["detail", "workaround"], RemovedWorkaround),
        ("branches/*", [], TakenBranch),
    ],
)
def test_no_stored_field_is_lost_in_reading(pattern, keys, shape):
    """A reader passes over a field that it does not know, so a rename would raise no error."""
    for then in written(pattern):
        for key in keys:
            then = then[key]
        assert holds(json.loads(msgspec.json.encode(msgspec.convert(then, shape))), then)


def test_the_record_for_a_box_is_read_whole():
    [built] = written("*-built-*")
    data = (LEDGER / "patches" / built["detail"]["record"]).read_bytes()
    record = BuildRecord.decode(data)
    now, then = (msgspec.msgpack.decode(zlib.decompress(each)) for each in (record.encode(), data))
    assert holds(now, then)
    assert record.has_tests[BACKPORT]


def test_the_ledger_reads_as_it_did(stored):
    then = json.loads((HERE / "later_records.json").read_text())
    assert holds(fork(stored, "ledger", "--json").json, then)
    page = fork(stored, "ledger", "--format", "html").out
    for shown in ("$.vendor", "batched-words", "our clients are old", "it is no slower"):
        assert shown in page
    [statement] = json.loads(fork(stored, "ledger", "--format", "openvex").out)["statements"]
    assert (statement["vulnerability"]["name"], statement["status"]) == ("CVE-2026-0001", "fixed")


def test_its_receipt_still_retires_and_what_left_comes_back(stored):
    assert fork(stored, "retire", "--json").json["retired"] == [BACKPORT, "no-batching"]
    fork(stored, "check")
    assert len(fork(stored, "bump", "v0.2.0", "--json").json["regressed"]) == 3
    for name in (BACKPORT, "no-batching", "no-drafts", "old-cache"):
        fork(stored, "restore", name)
    assert "PARROT_LEGACY=1\nENV PARROT_OLD_CACHE=1\n" in (stored / "Dockerfile").read_text()
    fork(stored, "check")
