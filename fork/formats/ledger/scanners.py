"""What the two formats for scanners share."""

import json
from typing import Any

from fork.errors import Exit
from fork.formats.events import notices
from fork.formats.report import Report, count, error_notice
from fork.ledger.patch_log import LedgerView
from fork.ledger.vex import Vex


def image_url(repository: str, digest: str) -> str:
    """The image's package URL. It has no `repository_url`: Trivy and Grype spell that differently,
    and each passes over a statement with the other's. The digest is enough."""
    from packageurl import PackageURL

    return PackageURL("oci", name=repository.rpartition("/")[2], version=digest).to_string()


def report_of(view: LedgerView, vex: Vex, document: dict[str, Any]) -> Report:
    statements = [{"id": s.id, "status": s.status.value, "why": s.why} for s in vex.statements]
    return Report(
        f"{count(len(statements), 'security id')} of {vex.package}",
        [*notices(view.news), *(error_notice(each, "warning") for each in vex.warnings)],
        {"statements": statements},
        exit=Exit.UNDETERMINED if any(each.is_unknown for each in vex.statements) else Exit.OK,
        document=json.dumps(document, indent=2).replace("##[", "##\\u005b") + "\n",
    )
