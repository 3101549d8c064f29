"""The arguments and the report of `fork check`."""

import shlex
from functools import partial
from typing import Annotated, Any

import typer

from fork.cli.many_overlays import run_on_all
from fork.cli.notices.audit import add_audit, by_patch
from fork.cli.options import All, Offline, overlay_context
from fork.context import Context
from fork.errors import Exit, ForkError
from fork.formats.report import Block, Cell, Report, Table, count, error_notice
from fork.operations.check import Check, check

BaseRevision = Annotated[
    str | None,
    typer.Option(
        metavar="REV", help="Also require that nothing left since REV without a ledger event."
    ),
]


def run(base: BaseRevision = None, every: All = False, offline: Offline = False) -> Report:
    if every:
        command = shlex.join(["check", *(["--base", base] if base else [])])
        return run_on_all(command, partial(_report, base=base), offline)
    return _report(overlay_context(offline), base)


def _report(context: Context, base: str | None) -> Report:
    results = check(context, base=base)
    problems = [(each, found) for each in results.checks for found in each.problems]
    warnings = [(each, found) for each in results.checks for found in each.warnings]
    rows = [(each.name, _result(each), _meaning(each)) for each in results.checks]
    blocks: list[Block] = [Table(("check", "result", "what"), rows)]
    blocks += (error_notice(error) for _, error in problems)
    blocks += (error_notice(error, "warning") for _, error in warnings)
    data = {
        "ok": results.exit is Exit.OK,
        "tag": results.tag,
        "checks": [{"name": each.name, "result": _result(each).text} for each in results.checks],
        "problems": [_fields(*pair) for pair in problems],
        "warnings": [_fields(*pair) for pair in warnings],
    }
    report = Report("", blocks, data, exit=results.exit)
    summary = count(len(problems), "problem") if problems else _audited(report, context)
    report.title = f"Check at {results.tag}: {summary}"
    return report


def _audited(report: Report, context: Context) -> str:
    """Adds the audit as warnings, since what upstream does must not fail our pull request."""
    audit = add_audit(report, context, security=False)
    if patches := by_patch(audit):
        return f"no problems, but `fork audit` has findings for {count(len(patches), 'patch')}"
    is_sure = all(doubt.is_of_the_map for doubt in audit.doubts)
    return "all is well" if is_sure else "no problems, but the audit could not tell"


def _result(check: Check) -> Cell:
    if check.skipped:
        return Cell("skipped", "warn")
    if any(problem.exit is not Exit.UNDETERMINED for problem in check.problems):
        return Cell("failed", "bad")
    return Cell("unknown", "warn") if check.problems else Cell("ok", "good")


def _meaning(check: Check) -> str:
    if check.problems:
        return f"{count(len(check.problems), 'problem')}, below"
    return check.skipped or check.claim


def _fields(check: Check, error: ForkError) -> dict[str, Any]:
    return {
        "check": check.name,
        "message": "\n".join([error.message, *error.details]),
        "hint": error.hint,
        "file": error.file,
        "line": error.line,
    }
