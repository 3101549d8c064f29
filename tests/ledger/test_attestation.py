"""`fork ledger --format in-toto`."""

import json

import msgspec
import pytest

from fork.ledger.events import Event, PatchEntry
from fork.ledger.receipts import Binding, Build, BuiltImage, Promotion, Published, Receipt
from tests.support.cli import fork, write_overlay

pytestmark = pytest.mark.libraries

IMAGE, OTHER, MANIFEST = (f"sha256:{letter * 64}" for letter in "abc")
NAME = "registry.example.com:5000/acme/server"


def gated(artifact=IMAGE, *, passed=True, runtime="docker"):
    receipt = Receipt(Binding("d" * 40, runtime, [], [], {}, "", {}, {}), passed, passed, [])
    verdicts = [PatchEntry("0001.patch", verdict="required")]
    detail = msgspec.to_builtins(receipt)
    return Event("gated", "v2", artifact=artifact, patches=verdicts, detail=detail)


def pushed(artifact=IMAGE):
    image = BuiltImage("candidate", "", artifact, f"{NAME}:cand", reference=f"{NAME}@{MANIFEST}")
    return Event("built", "v2", detail=msgspec.to_builtins(Build([image])))


@pytest.fixture
def overlay(tmp_path):
    return write_overlay(tmp_path, "https://user:pw@example.com/server", "v2")


def test_the_subject_is_the_manifest_and_never_the_image_id(overlay, record):
    record(overlay, pushed(), gated())
    statement = json.loads(fork(overlay, "ledger", "--format", "in-toto").out)
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert statement["subject"] == [{"name": NAME, "digest": {"sha256": "c" * 64}}]
    predicate = statement["predicate"]
    assert (predicate["imageId"], predicate["patches"][0]["verdict"]) == (IMAGE, "required")
    assert predicate["upstream"]["url"] == "https://example.com/server"


def test_an_earlier_promoted_receipt_can_be_named(overlay, record):
    (gate,) = record(overlay, gated())
    targets = [Published(f"{NAME}:{tag}", MANIFEST) for tag in ("v2", "latest")]
    detail = msgspec.to_builtins(Promotion(gate.id, targets))
    record(overlay, Event("promoted", "v2", artifact=IMAGE, detail=detail), gated(OTHER))
    ran = fork(overlay, "ledger", "--format", "in-toto", "--receipt", gate.id)
    assert json.loads(ran.out)["subject"] == [{"name": NAME, "digest": {"sha256": "c" * 64}}]


@pytest.mark.parametrize(
    ("events", "said"),
    [
        ([pushed()], "has no receipt"),
        ([pushed(OTHER), gated()], "never been pushed"),
        ([gated(runtime="process")], "process runtime"),
        ([pushed(), gated(), gated(passed=False)], "did not pass"),
    ],
)
def test_it_refuses_when_nothing_is_fit_to_attest(overlay, record, events, said):
    record(overlay, *events)
    ran = fork(overlay, "ledger", "--format", "in-toto", expect=1)
    assert (ran.out, said in ran.err) == ("", True)


def test_a_pass_is_not_attested_after_the_same_image_failed(overlay, record):
    _, gate, _ = record(overlay, pushed(), gated(), gated(passed=False))
    fork(overlay, "ledger", "--format", "in-toto", "--receipt", gate.id, expect=1)
