"""The rest of `fork bump --gate`: runs `gate`, then `retire`, and joins the three reports.

It is a module of its own so that a plain bump does not load the gate.
"""

from fork.cli.commands.gate.report import gate_report
from fork.cli.commands.retire import retire_report
from fork.context import Context
from fork.errors import Exit, ForkError
from fork.formats.report import Report, error_report
from fork.operations.gate import GateOptions, gate
from fork.operations.retire import retire


def run(context: Context, bumped: Report) -> Report:
    later = {}
    try:
        gated = gate(context, GateOptions())
        later["gate"], receipt = gate_report(gated), gated.judged.receipt
        if receipt.candidate_passed and receipt.binding.proposed:
            later["retire"] = retire_report(retire(context))
    except ForkError as error:  # the bump stands whatever follows, so it is still reported
        later["retire" if later else "gate"] = error_report(error)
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
