"""A receipt as an in-toto Statement, for people who sign theirs."""

import re
from pathlib import Path
from typing import Any

import msgspec

from fork.errors import BadInput, Refused
from fork.git.runner import without_credentials
from fork.ledger.events import Event
from fork.ledger.ledger import Ledger
from fork.ledger.receipts import Build, Promotion, Receipt, detail_of, details
from fork.overlay.overlay import load

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:forkgate:receipt:v1"


def statement(root: Path, receipt_id: str | None) -> dict[str, Any]:
    """The subject is the digest of the image's manifest, which is what verifiers look up."""
    overlay = load(root)
    ledger = Ledger(overlay)
    event = _chosen(ledger, receipt_id)
    receipt = detail_of(event, Receipt)
    _require_pass(ledger, event)
    if receipt.binding.runtime != "docker":
        hint = "only an image can be attested: gate with `runtime: docker`"
        raise Refused(f"the receipt is for the {receipt.binding.runtime} runtime", hint=hint)
    if not (subjects := _subjects(ledger, event)):
        raise Refused(
            "the image that passed has never been pushed, so no registry's digest names it",
            details=[f"{event.artifact} is its id in the engine, which no verifier can look up"],
            hint="run `fork promote --to IMAGE`, or gate what `fork build --push` pushed",
        )
    url = without_credentials(overlay.config.upstream.url)
    return {
        "_type": STATEMENT_TYPE,
        "subject": subjects,
        "predicateType": PREDICATE_TYPE,
        "predicate": {
            "event": event.id,
            "time": event.time,
            "upstream": {"url": url, "tag": event.tag, "commit": receipt.binding.commit},
            "imageId": event.artifact,
            "patches": msgspec.to_builtins(event.patches),
            "receipt": event.detail,
        },
    }


def _chosen(ledger: Ledger, wanted: str | None) -> Event:
    receipts = [event for event in ledger.events if event.kind == "gated"]
    if not receipts:
        raise Refused("the ledger has no receipt", hint="run `fork gate`")
    if wanted is None:
        return receipts[-1]
    found = [e for e in receipts if e.id.startswith(wanted) or e.id.endswith(f"-{wanted}")]
    if len(found) != 1:
        raise BadInput(
            f"'{wanted}' fits {len(found)} receipts",
            details=[event.id for event in (found or receipts)[-10:]],
            hint="give --receipt the id of a `gated` event",
        )
    return found[0]


def _require_pass(ledger: Ledger, event: Event) -> None:
    """A policy may ask only that an attestation exists, so a failure gets none."""
    same_image = [e for e in ledger.events if e.kind == "gated" and e.artifact == event.artifact]
    for run in (event, same_image[-1]):
        if not detail_of(run, Receipt).passed:
            hint = "only a gate that passed is attested; `fork ledger` shows what failed"
            raise Refused(f"the image did not pass the gate in {run.id}", hint=hint)


def _subjects(ledger: Ledger, gate: Event) -> list[dict[str, Any]]:
    pushed = [
        image.reference.partition("@")[::2]
        for _, build in details(ledger, "built", Build)
        for image in build.images
        if image.reference and image.artifact == gate.artifact
    ]
    pushed += [
        (target.name, target.digest)
        for event, promotion in details(ledger, "promoted", Promotion)
        for target in promotion.targets
        if promotion.receipt == gate.id or event.artifact == gate.artifact
    ]
    places = {(re.sub(r":[^/]*$", "", name), digest) for name, digest in pushed}
    return [
        {"name": name, "digest": dict([digest.partition(":")[::2]])}
        for name, digest in sorted(places)
    ]
