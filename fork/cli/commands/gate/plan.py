"""What a gate would do: `fork gate --plan` for people, and `--list-arms` for a CI matrix."""

import json
from typing import Any

from fork.formats.report import Block, Notice, Report, Table, count
from fork.gate.decide.retirement import CurrentReceipt
from fork.gate.plan.arms import Arm
from fork.gate.plan.builds import Planned
from fork.gate.plan.make_plan import Plan
from fork.ledger.receipts import BASELINE, CANDIDATE

_PROBES_NAMED = 3


def plan_report(plan: Plan) -> Report:
    arms = list(plan.arms.values())
    boots = sum(arm.least_boots for arm in arms)
    reused = list(dict.fromkeys((c.patch, c.probe, c.tag, c.reused_from) for c in plan.reused()))
    rows = [(arm.name, arm.spec.tag, str(arm.least_boots), _runs(arm)) for arm in arms]
    blocks: list[Block] = [
        Table(("arm", "built on", "boots", "runs"), rows),
        Table(
            ("reused control", "probe", "at", "from"), [(*row[:3], row[3] or "") for row in reused]
        ),
        *(Notice("warning", f"{patch}: {why}") for patch, why in plan.no_control.items()),
    ]
    if boots:
        blocks.append("A crash, or a bug that shows only sometimes, takes further boots.")
    data = {
        "builds": len(arms),
        "boots": boots,
        "arms": [_fields(arm) | {"boots": arm.least_boots} for arm in arms],
        "reused": [dict(zip(("patch", "probe", "tag", "receipt"), r, strict=True)) for r in reused],
    }
    needs = f"{count(len(arms), 'build')} and {count(boots, 'boot')}"
    title = f"This gate needs {needs}, and reuses {count(len(reused), 'control')}"
    return Report(title, blocks, data, "`fork gate`")


def list_report(planned: Planned, receipt: CurrentReceipt | None) -> Report:
    names = list(planned.plan.arms)
    title = f"This gate needs {count(len(names), 'arm')}: {', '.join(names)}"
    covering = receipt and {
        "id": receipt.event.id,
        "passed": receipt.passed,
        "candidate_passed": not receipt.refusal,
    }
    data = {
        "arms": [_fields(arm) for arm in planned.plan.arms.values()],
        "has_image": planned.gate.image is not None,
        "receipt": covering,
    }
    return Report(title, data=data, document=json.dumps(names) + "\n")


def _runs(arm: Arm) -> str:
    names = [probe.name for probe in arm.everything]
    return ", ".join(names) if len(names) <= _PROBES_NAMED else count(len(names), "probe")


def _fields(arm: Arm) -> dict[str, Any]:
    probes = [{"name": probe.name} for probe in arm.everything]
    return {
        "name": arm.name,
        "role": arm.role,
        "tag": arm.spec.tag,
        "patch": arm.patch,
        "probes": probes,
        "runs_with": CANDIDATE if arm.role == BASELINE else None,
    }
