"""The report of `fork bump --gate`: the bump's, then the gate's, then the retirement's."""

from fork.cli.commands.gate.report import gate_report
from fork.cli.commands.retire import retire_report
from fork.context import Context
from fork.errors import Exit
from fork.formats.report import Report, error_report
from fork.operations.bump.with_gate import gate_and_retire


def run(context: Context, bumped: Report) -> Report:
    gated, retirement, error = gate_and_retire(context)
    later = {"gate": gate_report(gated)} if gated else {}
    if retirement:
        later["retire"] = retire_report(retirement)
    if error:
        later["retire" if gated else "gate"] = error_report(error)
    return _chained(bumped, later)


def _chained(first: Report, later: dict[str, Report]) -> Report:
    """The first report's fields stay on top; each later one's go under its command's name."""
    whole = Report(first.title, list(first.blocks), dict(first.data), exit=first.exit)
    for name, report in later.items():
        whole.blocks += [report.title, *report.blocks] if report.title else report.blocks
        whole.data[name] = report.data
        if "error" in report.data:
            whole.data.setdefault("error", report.data["error"])
        # The step that went wrong knows best what to do next.
        if whole.exit is Exit.OK:
            whole.next = report.next
        whole.exit = Exit.worst((whole.exit, report.exit))
    return whole
