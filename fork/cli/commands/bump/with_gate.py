"""The report of `fork bump --gate`: those of `bump`, `gate` and `retire`, joined.

It is a module of its own so that a plain bump does not load the gate.
"""

from fork.cli.commands.gate.report import gate_report
from fork.cli.commands.retire import retire_report
from fork.context import Context
from fork.errors import Exit, ForkError
from fork.formats.report import Report, error_report
from fork.operations.bump.with_gate import gate_and_retire


def run(context: Context, bumped: Report) -> Report:
    gated, retired = gate_and_retire(context)
    later = {"gate": error_report(gated) if isinstance(gated, ForkError) else gate_report(gated)}
    if retired is not None:
        later["retire"] = (
            error_report(retired) if isinstance(retired, ForkError) else retire_report(retired)
        )
    # The bump's fields stay on top; each later report's go under its command's name.
    whole = Report(bumped.title, list(bumped.blocks), dict(bumped.data), exit=bumped.exit)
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
