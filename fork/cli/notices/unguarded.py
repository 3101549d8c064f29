"""What `fork status` says about the patches that nothing guards."""

from collections.abc import Mapping

from fork.formats.events import counted
from fork.formats.report import Notice, Report
from fork.series.guards.lookup import Guards


def with_guards(report: Report, guards: Mapping[str, Guards]) -> Report:
    for row in report.data["patches"]:
        row["guards"] = guards[row["name"]].probes
    if bare := [name + _remark(each) for name, each in guards.items() if not each.probes]:
        kinds = (row["kind"] for row in report.data["patches"] if not row["guards"])
        message = f"no test or probe guards {counted(kinds)}"
        hint = "a patch retires only on its fix's tests, a probe or a waiver"
        report.blocks.append(Notice("note", message, hint, details=bare))
    return report


def _remark(guards: Guards) -> str:
    if guards.is_waived:
        return ": it has a waiver"
    return ": its fix brings tests, so set `gate.tests`" if guards.tests else ""
