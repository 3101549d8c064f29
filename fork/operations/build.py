"""`fork build`: builds the arms' images without running them, for a gate on another machine."""

from functools import partial
from pathlib import Path

import msgspec

from fork import progress
from fork.errors import BadInput, ForkError
from fork.gate.config import secrets
from fork.gate.config.gate import GateConfig
from fork.gate.images.build import Images
from fork.gate.images.engine import Engine
from fork.gate.plan.arms import Arm
from fork.gate.plan.builds import plan_gate
from fork.gate.run.cleanup import GateRun, worker_pool
from fork.gate.run.runner import log_path, open_log
from fork.ledger.events import Event
from fork.ledger.ledger import Ledger
from fork.ledger.receipts import CANDIDATE, Build, BuiltImage
from fork.overlay.overlay import editing

_LAST_WORDS = 12


def build(
    root: Path,
    *,
    push: bool = False,
    jobs: int = 1,
    offline: bool = False,
    control_dockerfile: Path | None = None,
) -> Event:
    """Nothing is pushed or recorded unless every image is built and verified."""
    planned = plan_gate(root, offline=offline, control_dockerfile=control_dockerfile)
    setup, arms = planned.setup, list(planned.plan.arms.values())
    if setup.runtime != "docker" or (image := setup.overlay.config.image) is None:
        hint = "`fork gate` builds the process runtime's arms where it runs them"
        raise BadInput("`build` makes images, and needs `runtime: docker`", hint=hint)
    secrets.expand_within(image.args)
    engine = Engine()
    engine.clear_up()
    built: dict[str, BuiltImage] = {}
    with worker_pool(root) as team:
        team.on_stop.append(partial(engine.clear_up, team.run))
        builder = Images(setup, team.run, engine)
        task = partial(_build, setup, engine, builder, team.run)
        team.do([partial(task, arm, built) for arm in arms], jobs)
    images = [_push(engine, built[arm.name]) if push else built[arm.name] for arm in arms]
    event = Event(
        "built",
        setup.overlay.config.upstream.tag,
        planned.binding.commit,
        artifact=built[CANDIDATE].artifact,
        detail=msgspec.to_builtins(Build(images)),
    )
    with editing(root) as overlay:
        event = Ledger(overlay).append(event)
        overlay.publish()
    return event


def _build(
    setup: GateConfig,
    engine: Engine,
    images: Images,
    run: GateRun,
    arm: Arm,
    built: dict[str, BuiltImage],
) -> None:
    folder = run.folder / arm.name
    log = open_log(setup.overlay.root, arm.name, folder, secrets.Redactor(setup.overlay.config))
    try:
        with progress.step(f"{arm.name}: building"), log.section("build") as output:
            image = images.build(arm, folder, output)
        verified = images.verify(arm, image.artifact)
    except ForkError as error:
        ending = [f"the end of {log_path(arm.name)}:", *log.tail[-_LAST_WORDS:]]
        details = [log.clean(detail) for detail in error.details] or ending
        message = f"{arm.name}: {log.clean(str(error))}"
        raise type(error)(message, details=details, hint=error.hint) from None
    engine.tag(image.artifact, image.name)
    built[arm.name] = msgspec.structs.replace(image, pin_doubt=verified.pin_doubt)


def _push(engine: Engine, image: BuiltImage) -> BuiltImage:
    with progress.step(f"pushing {image.name}"):
        digest = engine.push(image.name)
    return msgspec.structs.replace(image, reference=f"{image.name.rpartition(':')[0]}@{digest}")
