"""Runs the arms that this box can make, and writes each one's result as soon as it is known."""

import pkgutil
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import msgspec

from fork.context import Context
from fork.errors import Refused, writing
from fork.gate.inside.box import Box, arms_made_of, require_changeable, this_box
from fork.gate.inside.record import Outdated, RecordedUpstream
from fork.gate.inside.workspace import workspace
from fork.gate.plan.arms import Arm
from fork.gate.plan.builds import Planned, plan_gate
from fork.gate.plan.make_plan import Plan
from fork.gate.run.logs import log_path
from fork.gate.run.results.join import collect, read_results
from fork.gate.run.results.result_files import ResultWriter
from fork.gate.run.runner import Runner
from fork.ledger.ledger import Ledger
from fork.ledger.receipts import ArmResult, BuiltImage
from fork.overlay.config.runtimes import RUNTIMES
from fork.overlay.overlay import Overlay

_RUNTIME = "inside"


class BoxRun(NamedTuple):
    image: BuiltImage
    arms: list[ArmResult]
    restored: int  # files that a killed gate had left changed
    extras: list[str]  # programs and libraries that the image lacks
    elsewhere: dict[str, BuiltImage | None]  # the arms that still lack a result, and their images


def run_inside(context: Context, out: Path, control_dockerfile: Path | None) -> BoxRun:
    overlay = Overlay(context.root)  # as it is: what lies above it may not have come along
    with this_box(Ledger(overlay)) as (box, restored), workspace(context.root, box.record) as root:
        if (tag := overlay.config.upstream.tag) != box.event.tag:
            raise Outdated([f"it was built at {box.event.tag}, and the pin is {tag}"])
        context = replace(context, root=root)
        planned = _plan(context, box, control_dockerfile)
        arms = box.arms_here(planned.plan)
        with context.progress("comparing this box with its image"):
            proof = box.prove(arms, planned.gate.settings.may_differ)
        require_changeable(arms)
        with writing(out):
            out.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=out).close()
        earlier, _ = collect(planned, read_results([out]))
        writer, here = ResultWriter(planned), {arm.name for arm in arms}
        results: list[ArmResult] = []

        def keep(arm: Arm, result: ArmResult) -> None:
            results.append(result := _placed(result, box, planned.plan, results))
            # No name is used twice, so that a failure cannot be overwritten by a later pass.
            file = out / f"{arm.name}.{result.run}.json"
            writer.write(file, [arm], [result], runner.replies)
            with writing(out):
                shutil.copyfile(root / log_path(arm.name), file.with_suffix(".log"))

        make = pkgutil.resolve_name(RUNTIMES[_RUNTIME].location)
        runner = Runner(
            context,
            planned.gate,
            planned.plan,
            prebuilt={},
            # A control's result says how many rounds the candidate needs.
            results={name: result for name, result in earlier.items() if name not in here},
            make_runtime=lambda run: make(planned.gate, run, box, arms[0].spec, proof),
            on_result=keep,
        )
        runner.run(arms, jobs=1)
    rest = (arm for name, arm in planned.plan.arms.items() if name not in {*here, *earlier})
    return BoxRun(box.image, results, restored, proof.extras(), _images_for([*rest], planned, box))


def _plan(context: Context, box: Box, control_dockerfile: Path | None) -> Planned:
    upstream = RecordedUpstream(box.record, box.event.commit or "")
    try:
        planned = plan_gate(context, _RUNTIME, control_dockerfile, None, upstream)
    except Outdated:
        raise
    except Refused as error:  # it was planned once, so something is no longer as it was
        raise Outdated([str(error)]) from None
    box.require_current(planned)
    return planned


def _placed(result: ArmResult, box: Box, plan: Plan, before: Sequence[ArmResult]) -> ArmResult:
    having = {each.having for each in plan.pairs.values() if each.lacking == result.name}
    return msgspec.structs.replace(
        result,
        reference=box.image.reference if result.artifact == box.image.artifact else None,
        made_from=next((each.run for each in before if each.name in having), None),
    )


def _images_for(arms: Sequence[Arm], planned: Planned, box: Box) -> dict[str, BuiltImage | None]:
    """An arm that another's box can make is listed with that one's image."""
    found: dict[str, BuiltImage | None] = dict.fromkeys(arm.name for arm in arms)
    for image in (each for each in box.build.images if each.stamp):
        for arm in arms_made_of(image.source, planned.plan):
            if arm.name in found:
                found[arm.name] = found[arm.name] or image
    return found
