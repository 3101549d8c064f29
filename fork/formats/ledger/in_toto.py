"""A gate's receipt as an in-toto Statement, for people who sign theirs."""

import json

import msgspec

from fork.formats.events import notices
from fork.formats.report import Report
from fork.ledger.patch_log import LedgerView

ATTESTS = True
FOR_SCANNERS = False


def render(view: LedgerView) -> Report:
    """The subject is the digest of the image's manifest, which is what verifiers look up."""
    assert view.attested, "ATTESTS asks for it"
    event, commit, pushed = view.attested
    statement = {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [
            {"name": name, "digest": dict([digest.partition(":")[::2]])} for name, digest in pushed
        ],
        "predicateType": "urn:forkgate:receipt:v1",
        "predicate": {
            "event": event.id,
            "time": event.time,
            "upstream": {"url": view.upstream, "tag": event.tag, "commit": commit},
            "imageId": event.artifact,
            "patches": msgspec.to_builtins(event.patches),
            "receipt": event.detail,
        },
    }
    return Report(
        f"Attestation of {event.id}",
        [*notices(view.news)],
        {"statement": statement},
        document=json.dumps(statement, indent=2).replace("##[", "##\\u005b") + "\n",
    )
