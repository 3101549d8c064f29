"""The fork's security fixes as an OpenVEX document, which Trivy and Grype read with --vex."""

from datetime import UTC, datetime
from typing import Any

from fork import __version__
from fork.errors import Refused
from fork.formats.ledger.scanners import image_url, report_of
from fork.formats.report import Report
from fork.ledger.patch_log import LedgerView
from fork.ledger.vex import Vex, VexStatement, VexStatus

ATTESTS = False
FOR_SCANNERS = True


def render(view: LedgerView) -> Report:
    from uuid import uuid4

    assert view.vex, "FOR_SCANNERS asks for it"
    if not view.vex.statements:
        raise Refused(
            "no patch names a security id, and an OpenVEX document needs a statement",
            hint="say what a patch fixes: `fork map PATCH fixes=CVE-2025-1234`",
        )
    document = {
        "@context": "https://openvex.dev/ns/v0.2.0",
        "@id": uuid4().urn,
        "author": f"The maintainers of a fork of {view.upstream}",
        "timestamp": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "version": 1,
        "tooling": f"forkgate {__version__}",
        "statements": [_statement(each, view.vex) for each in view.vex.statements],
    }
    return report_of(view, view.vex, document)


def _statement(statement: VexStatement, vex: Vex) -> dict[str, Any]:
    fields = {
        "vulnerability": {"name": statement.id},
        "products": _products(vex),
        "status": statement.status.value,
        "status_notes": statement.why,
    }
    is_affected = statement.status is VexStatus.AFFECTED
    return fields | ({"action_statement": statement.action} if is_affected else {})


def _products(vex: Vex) -> list[dict[str, Any]]:
    """A scanner takes a statement about the bare package to hold in every image, so once there is
    an image the package is only a part of it."""
    images = {image_url(*image): image[1].partition(":")[2] for image in vex.images}
    return [
        _named(url) | {"hashes": {"sha-256": digest}, "subcomponents": [_named(vex.package)]}
        for url, digest in images.items()
    ] or [_named(vex.package)]


def _named(url: str) -> dict[str, Any]:
    return {"@id": url, "identifiers": {"purl": url}}
