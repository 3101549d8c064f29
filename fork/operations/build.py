"""`fork build`: builds the arms' images without running them, for a gate on another machine."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from fork.context import Context
from fork.errors import BadInput, ForkError
from fork.gate.config import secrets
from fork.gate.images.build import Images
from fork.gate.images.engine import Engine
from fork.gate.inside.box import sources_of_boxes
from fork.gate.inside.packing import pack
from fork.gate.inside.record import RecordingUpstream
from fork.gate.plan.arms import Arm
from fork.gate.plan.builds import plan_gate
from fork.gate.run.cleanup import GateRun, worker_pool
from fork.gate.run.logs import log_path
from fork.gate.runtimes.source_tree import Trees
from fork.ledger.events import Event
from fork.ledger.receipts import CANDIDATE, Build, BuiltImage
from fork.series.publish import publish

_LAST_WORDS = 12


class Builds(NamedTuple):
    event: Event
    stamp_faults: dict[str, str]  # by arm. Only a box needs the stamp, so the build goes on.


def build(
    context: Context,
    *,
    push: bool = False,
    stamp: bool = True,
    jobs: int = 1,
    control_dockerfile: Path | None = None,
) -> Builds:
    """Nothing is pushed or recorded unless every image is built and verified."""
    upstream = RecordingUpstream(context.upstream)
    planned = plan_gate(context, control_dockerfile=control_dockerfile, upstream=upstream)
    gate, by_source = planned.gate, dict[str, Arm]()
    for arm in planned.plan.arms.values():  # arms that differ only in their launch share an image
        by_source.setdefault(arm.spec.source, arm)
    arms = list(by_source.values())
    if (image := gate.image) is None:
        hint = "`fork gate` builds the process runtime's arms where it runs them"
        raise BadInput("`build` makes images, and needs `runtime: docker`", hint=hint)
    secrets.expand_within([image.args, image.secret_sources])
    trees = Trees(context.upstream)
    record = pack(upstream.record, planned, trees) if stamp else None
    engine = Engine()
    engine.clear_up()
    with worker_pool(context) as pool:
        pool.on_stop.append(partial(engine.clear_up, pool.run))
        to_stamp = sources_of_boxes(planned.plan) if stamp else set()
        builder = _ArmBuilder(engine, Images(gate, pool.run, engine), trees, pool.run, to_stamp)
        pool.do([partial(builder.build, arm) for arm in arms], jobs)
    built = builder.built
    images = [_push(context, engine, built[arm.name]) if push else built[arm.name] for arm in arms]
    with context.editing() as locked:
        kept = locked.ledger.keep(record) if record else None
        event = Event(
            "built",
            gate.overlay.config.upstream.tag,
            planned.binding.commit,
            artifact=built[CANDIDATE].artifact,
            detail=msgspec.to_builtins(Build(images, kept)),
        )
        event = locked.ledger.append(event)
        publish(locked.overlay)
    return Builds(event, builder.stamp_faults)


@dataclass
class _ArmBuilder:
    engine: Engine
    images: Images
    trees: Trees
    run: GateRun
    to_stamp: set[str]  # by source
    built: dict[str, BuiltImage] = field(default_factory=dict)
    stamp_faults: dict[str, str] = field(default_factory=dict)

    def build(self, arm: Arm) -> None:
        run, images = self.run, self.images
        folder, log = run.folder / arm.name, run.open_log(arm.name)
        try:
            with run.progress(f"{arm.name}: building"), log.section("build") as output:
                image = images.build(arm, folder, output)
            doubt = images.verify(arm, image.artifact).pin_doubt
        except ForkError as error:
            ending = [f"the end of {log_path(arm.name)}:", *log.tail[-_LAST_WORDS:]]
            details = [log.clean(detail) for detail in error.details] or ending
            message = f"{arm.name}: {log.clean(str(error))}"
            raise type(error)(message, details=details, hint=error.hint) from None
        if arm.spec.source in self.to_stamp:
            try:
                with run.progress(f"{arm.name}: stamping"), log.section("stamp") as output:
                    image = images.stamped(arm, image, folder, output)
            except ForkError as error:
                self.stamp_faults[arm.name] = log.clean(str(error))
        self.engine.tag(image.artifact, image.name)
        content = images.content_of(arm.spec, image, self.trees)
        self.built[arm.name] = msgspec.structs.replace(image, pin_doubt=doubt, content=content)


def _push(context: Context, engine: Engine, image: BuiltImage) -> BuiltImage:
    with context.progress(f"pushing {image.name}"):
        digest = engine.push(image.name)
    return msgspec.structs.replace(image, reference=f"{image.name.rpartition(':')[0]}@{digest}")
