"""An audit's findings as notices and JSON, for every command that shows them."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from fork.context import Context
from fork.errors import ForkError
from fork.formats.report import Notice, Report, count
from fork.history.audit.model import Audit, AuditDoubt, AuditFinding, AuditKind
from fork.history.model import short
from fork.overlay.overlay import Overlay
from fork.series.audit import audit_series

_MOST_LISTED = 5  # security commits, beside another command's report


def add_audit(
    report: Report,
    context: Context,
    *,
    at: str | None = None,
    only: Collection[str] | None = None,
    security: bool = True,
) -> Audit:
    """Adds an audit's warnings to another command's report, whose exit code stays."""
    try:
        audit = audit_series(context, at=at, only=only, security=security)
    except ForkError as error:
        audit = Audit(doubts=[AuditDoubt(None, error.message, error.hint)])
    report.blocks += [*patch_notices(audit, context.overlay), *_security_notice(audit)]
    # Every such command speaks of a patch's map itself.
    report.blocks += doubt_notices([doubt for doubt in audit.doubts if not doubt.is_of_the_map])
    report.data |= audit_fields(audit, context.overlay)
    return audit


def patch_notices(audit: Audit, overlay: Overlay) -> Iterator[Notice]:
    """A warning for each patch that has findings, with the commands that settle them."""
    for name, findings in by_patch(audit).items():
        kinds = {finding.kind for finding in findings}
        if AuditKind.REVERTED in kinds:
            message = "upstream has undone its fix"
        elif AuditKind.OUTDATED in kinds:
            message = "its pull request changed before it was merged"
        else:
            message = f"it lacks {count(len(findings), 'follow-up')} to its fix"
        watch = " ".join(f"watch={short(finding.commit)}" for finding in findings)
        hint = f"{settling(findings, overlay)}; to dismiss, add `{watch}` to its line in the map"
        details = [f"{_named(finding)} {finding.why}" for finding in findings]
        yield Notice("warning", message, hint, overlay.patch_path(name), details=details)


def doubt_notices(doubts: Sequence[AuditDoubt]) -> Iterator[Notice]:
    grouped: dict[tuple[str, str], list[str]] = {}
    for doubt in doubts:
        grouped.setdefault((doubt.reason, doubt.hint), []).extend(filter(None, [doubt.patch]))
    for (reason, hint), patches in grouped.items():
        yield Notice("warning", f"the audit could not tell: {reason}", hint, details=patches)


def by_patch(audit: Audit) -> dict[str, list[AuditFinding]]:
    found: dict[str, list[AuditFinding]] = {}
    for finding in audit.findings:
        if finding.patch:
            found.setdefault(finding.patch, []).append(finding)
    return found


def settling(findings: Sequence[AuditFinding], overlay: Overlay) -> str:
    """What to run for one patch's findings. After a drop or an update the others are moot."""
    first = [each for each in findings if each.remedy in ("drop", "update")][:1]
    commands = (command_for(each, overlay) for each in first or findings)
    return "run " + ", then ".join(f"`{command}`" for command in commands)


def command_for(finding: AuditFinding, overlay: Overlay) -> str:
    patch, commit = shlex.quote(finding.patch or ""), short(finding.commit)
    is_pull = any(
        ref.kind == "pull" for ref in overlay.map.refs(finding.patch or "") if not ref.watch
    )
    is_merged_pull = is_pull and finding.kind is AuditKind.OUTDATED
    return {
        "add": f"fork add {commit}",
        "drop": f"fork drop {patch} --reason 'upstream undid it in {commit}'",
        "update": f"fork add {'' if is_merged_pull else f'{commit} '}--update {patch}",
        "bump": "fork releases",
    }[finding.remedy]


def audit_fields(audit: Audit, overlay: Overlay) -> dict[str, Any]:
    return {
        "findings": [
            {
                "kind": finding.kind.value,
                "patch": finding.patch,
                "commit": finding.commit,
                "subject": finding.subject,
                "ids": list(finding.ids),
                "why": finding.why,
                "command": command_for(finding, overlay),
            }
            for finding in audit.findings
        ],
        "unknown": [{"patch": doubt.patch, "reason": doubt.reason} for doubt in audit.doubts],
    }


def _security_notice(audit: Audit) -> Iterator[Notice]:
    if found := [finding for finding in audit.findings if not finding.patch]:
        message = f"the fork lacks {count(len(found), 'upstream commit')} naming a security id"
        details = [_named(finding) for finding in found[-_MOST_LISTED:]]
        yield Notice("note", message, "`fork audit` lists them", details=details)


def _named(finding: AuditFinding) -> str:
    ids = [each for each in finding.ids if each not in finding.subject]
    return f'{short(finding.commit)} "{finding.subject}"' + (f" ({', '.join(ids)})" if ids else "")
