"""The arguments and the report of `fork audit`."""

from collections import Counter

from fork.cli.many_overlays import run_on_all
from fork.cli.notices.audit import audit_fields, by_patch, doubt_notices, patch_notices, settling
from fork.cli.options import All, Offline, overlay_context
from fork.context import Context
from fork.errors import Exit
from fork.formats.report import Block, Cell, Notice, Report, Table, count, error_report
from fork.history.audit.model import Audit, AuditFinding, AuditKind
from fork.history.model import short
from fork.ledger.ledger import Ledger
from fork.operations.audit import audit
from fork.overlay.overlay import Overlay


def run(every: All = False, offline: Offline = False) -> Report:
    if every:
        return run_on_all("audit", _with_damage, offline)
    return _report(overlay_context(offline))


def _with_damage(context: Context) -> Report:
    """An audit needs no ledger, but an overview must not call a damaged overlay ok."""
    report = _report(context)
    if damage := Ledger(context.overlay, tolerant=True).damage:
        failed = error_report(damage[0])
        report.blocks += failed.blocks
        report.data |= failed.data
        report.exit = Exit.worst([report.exit, failed.exit])
    return report


def _report(context: Context) -> Report:
    result, overlay = audit(context), context.overlay
    blocks: list[Block] = []
    if result.findings:
        blocks.append(Table(("kind", "patch", "commit", "subject"), [*map(_row, result.findings)]))
    blocks += [*patch_notices(result, overlay), *doubt_notices(result.doubts)]
    if result.lines:
        stale = ", as they were last fetched" if context.offline else ""
        blocks.append(Notice("note", f"judged against {' and '.join(result.lines)}{stale}"))
    tag = overlay.config.upstream.tag
    data = {"tag": tag, "lines": list(result.lines), **audit_fields(result, overlay)}
    title = f"Audit at {tag}: {_tally(result)}"
    return Report(title, blocks, data, _next(result, overlay), result.exit)


def _row(finding: AuditFinding) -> tuple[str | Cell, ...]:
    ids = ", ".join(each for each in finding.ids if each not in finding.subject)
    kind = Cell(finding.kind.value, "bad" if finding.patch else "warn")
    subject = f"{finding.subject} ({ids})" if ids else finding.subject
    return kind, finding.patch or "", short(finding.commit), subject


def _tally(result: Audit) -> str:
    counts = Counter(finding.kind for finding in result.findings)
    kinds = ", ".join(f"{counts[kind]} {kind}" for kind in AuditKind if counts[kind])
    parts = [f"{count(counts.total(), 'finding')} ({kinds})"] if counts else []
    parts += ["could not tell" + " all" * bool(counts)] if result.doubts else []
    dismissed = len(result.found) - len(result.findings)
    return ", ".join([*(parts or ["no findings"]), *[f"{dismissed} dismissed"] * bool(dismissed)])


def _next(result: Audit, overlay: Overlay) -> str | None:
    if patches := by_patch(result):
        return settling(next(iter(patches.values())), overlay)
    if result.findings:
        return "`fork add COMMIT` backports one; `fork releases` lists newer tags"
    return None
