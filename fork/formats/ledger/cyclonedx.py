"""The fork as a CycloneDX document: the package, its patches as pedigree, and what they fix.

The library is slow to load, and every format is imported to list them, so it is loaded late.
"""

import json
from base64 import b64encode
from typing import TYPE_CHECKING
from urllib.parse import quote

from fork import __version__
from fork.formats.ledger.scanners import image_url, report_of
from fork.formats.report import Report
from fork.ledger.patch_log import LedgerView
from fork.ledger.vex import PedigreePatch, Vex, VexStatement, VexStatus

if TYPE_CHECKING:
    from cyclonedx.model.component import Component, Patch
    from cyclonedx.model.vulnerability import Vulnerability

ATTESTS = False
FOR_SCANNERS = True

_PACKAGE = "package"  # its bom-ref
_STATES = {
    VexStatus.FIXED: "resolved_with_pedigree",
    VexStatus.AFFECTED: "exploitable",
    VexStatus.UNDER_INVESTIGATION: "in_triage",
}


def render(view: LedgerView) -> Report:
    from cyclonedx.model.bom import Bom
    from cyclonedx.model.component import Component, ComponentType
    from cyclonedx.output.json import JsonV1Dot6

    vex, bom = view.vex, Bom()
    assert vex, "FOR_SCANNERS asks for it"
    package = _package(vex, view.upstream)
    whole = _image(vex) if vex.images else Component(name=f"fork of {package.name}", bom_ref="fork")
    whole.type = ComponentType.CONTAINER if vex.images else ComponentType.APPLICATION
    bom.metadata.component = whole
    tool = Component(name="forkgate", version=__version__, type=ComponentType.APPLICATION)
    bom.metadata.tools.components.add(tool)
    bom.components.add(package)
    bom.register_dependency(whole, [package])
    # Trivy follows only the second kind of reference, and most other readers only the first.
    targets = [_PACKAGE, f"urn:cdx:{bom.serial_number}/{bom.version}#{_PACKAGE}"]
    bom.vulnerabilities.update(_vulnerability(each, vex, targets) for each in vex.statements)
    return report_of(view, vex, json.loads(JsonV1Dot6(bom).output_as_string()))


def _image(vex: Vex) -> "Component":
    from cyclonedx.model import HashAlgorithm, HashType
    from cyclonedx.model.component import Component
    from packageurl import PackageURL

    repository, digest = vex.images[0]
    return Component(
        name=repository,
        version=digest,
        bom_ref="image",
        purl=PackageURL.from_string(image_url(repository, digest)),
        hashes=[HashType(alg=HashAlgorithm.SHA_256, content=digest.partition(":")[2])],
    )


def _package(vex: Vex, upstream: str) -> "Component":
    from cyclonedx.model.component import Component, Pedigree
    from packageurl import PackageURL

    purl = PackageURL.from_string(vex.package)
    ancestor, ours = (
        Component(
            name=purl.name, group=purl.namespace, version=purl.version, purl=purl, bom_ref=ref
        )
        for ref in ("upstream", _PACKAGE)
    )
    order = "".join(f"\n{patch.name}" for patch in vex.patches)  # the library sorts the patches
    notes = f"{upstream} at {vex.commit or purl.version}" + (order and f", then in order:{order}")
    ours.pedigree = Pedigree(ancestors=[ancestor], patches=map(_patch, vex.patches), notes=notes)
    return ours


def _patch(patch: PedigreePatch) -> "Patch":
    from cyclonedx.model import AttachedText, Encoding, XsUri
    from cyclonedx.model.component import Diff, Patch, PatchClassification
    from cyclonedx.model.issue import IssueClassification, IssueType

    content = b64encode(patch.text).decode()
    text = AttachedText(content=content, content_type="text/x-diff", encoding=Encoding.BASE_64)
    return Patch(
        type=PatchClassification("backport" if patch.is_backport else "unofficial"),
        diff=Diff(text=text, url=XsUri(quote(patch.name))),
        resolves=[IssueType(type=IssueClassification.SECURITY, id=each) for each in patch.fixes],
    )


def _vulnerability(statement: VexStatement, vex: Vex, targets: list[str]) -> "Vulnerability":
    from cyclonedx.model.impact_analysis import ImpactAnalysisState
    from cyclonedx.model.vulnerability import BomTarget, Vulnerability, VulnerabilityAnalysis

    state = _STATES[statement.status]
    if statement.status is VexStatus.FIXED and all(
        statement.id not in p.fixes for p in vex.patches
    ):
        state = "resolved"  # by the pinned release itself
    return Vulnerability(
        bom_ref=statement.id,
        id=statement.id,
        analysis=VulnerabilityAnalysis(state=ImpactAnalysisState(state), detail=statement.why),
        recommendation=statement.action or None,
        affects=[BomTarget(ref=target) for target in targets],
    )
