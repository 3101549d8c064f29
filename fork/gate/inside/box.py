"""The box that this process runs in: which build it is, and which arms can be made of it."""

import fcntl
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fork.errors import BadInput, Refused, Undetermined
from fork.gate.config.named_files import file_digest
from fork.gate.images.release_files import installed_at, is_seldom_installed
from fork.gate.images.stamp import STAMP_PATH, Stamp, read_stamp
from fork.gate.inside import swaps
from fork.gate.inside.proof import BoxCheck
from fork.gate.inside.record import BuildRecord, Outdated
from fork.gate.plan.arms import Arm, BuildSpec
from fork.gate.plan.builds import Planned
from fork.gate.plan.make_plan import Plan
from fork.git.files import EXECUTABLE, REGULAR, File
from fork.ledger.events import Event
from fork.ledger.ledger import Ledger, digest_of
from fork.ledger.receipts import CANDIDATE, Build, BuiltImage, details
from fork.overlay.overlay import Overlay

_COMPILED = re.compile(r"\.(c|cc|cpp|cxx|cu|cuh|h|hpp|go|rs|java|kt|cs|swift|pyx|tsx?)$")
FILES_SHOWN = 10
_NEW_BOX = "start a new box from an image that `fork build --push` listed as stamped"


@dataclass(frozen=True)
class Box:
    stamp: Stamp
    event: Event  # the newest build that has its image
    build: Build
    image: BuiltImage
    record: BuildRecord

    def require_current(self, planned: Planned) -> None:
        spec = planned.plan.arms[CANDIDATE].spec
        if dict(spec.installed) != self.record.installed:
            raise Outdated(["`image.installed` changed"])
        if spec.source != next(i.source for i in self.build.images if i.arm == CANDIDATE):
            raise self._outdated(planned.gate.overlay)

    def _outdated(self, overlay: Overlay) -> Refused:
        root = overlay.root
        found = [
            f"{path} changed" if (root / path).is_file() else f"{path} is not here"
            for path, digest in self.record.inputs.items()
            if not (root / path).is_file() or file_digest(overlay, path) != digest
        ]
        return Outdated(found[:FILES_SHOWN] or ["the series, `image` or a copied folder changed"])

    def arms_here(self, plan: Plan) -> list[Arm]:
        if not (arms := arms_made_of(self.image.source, plan)):
            problem = f"this is the image of {self.image.arm}, which the gate no longer needs"
            raise Refused(problem, hint="`fork gate --list-arms` names those that it does")
        return arms

    def prove(self, arms: Sequence[Arm], may_differ: Sequence[str]) -> BoxCheck:
        """Refuses unless the box's files are the image's. `arms` are those of `arms_here`."""
        spec = arms[0].spec
        patched = filter(None, (installed_at(path, spec.installed) for path in spec.paths))
        launches = (probe.launch for arm in arms for probe in arm.everything)
        volumes = (volume.split(":")[1] for launch in launches for volume in launch.volumes)
        proof = BoxCheck(self.stamp, spec.installed.values(), patched, may_differ, volumes)
        if found := proof.differences():
            more = len(found) - FILES_SHOWN
            raise Refused(
                f"this box is not {self.image.name} as it was built",
                details=[f"{path} {how}" for path, how in found.items()][:FILES_SHOWN]
                + [f"and {more:,} more"] * (more > 0),
                hint=f"{_NEW_BOX}, and install nothing into its own folders; if your provider "
                "changes files that the server does not use, list them in `gate.may_differ`",
            )
        for cache in proof.foreign_caches():
            if not os.access(cache.parent, os.W_OK):
                raise Refused(f"{cache} is not the image's, and cannot be removed", hint=_NEW_BOX)
            cache.unlink()
        return proof


@contextmanager
def this_box(ledger: Ledger) -> Iterator[tuple[Box, int]]:
    """Locked, and with the files of a killed run put back. The number says how many those were."""
    if not Path(STAMP_PATH).is_file():
        problem = f"this is no image of `fork build`, or one without its {STAMP_PATH}"
        raise Refused(problem, hint=_NEW_BOX)
    with Path(STAMP_PATH).open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            hint = "wait for it: they would change each other's files"
            raise Undetermined("another gate is running in this box", hint=hint) from None
        box = _identify(file.read(), ledger)
        try:
            restored = swaps.put_back(box.record.installed.values())
        except OSError as error:
            problem = f"could not put back {error.filename} after a killed gate: {error.strerror}"
            raise Undetermined(problem, hint=_NEW_BOX) from None
        yield box, restored


def _identify(stamp: bytes, ledger: Ledger) -> Box:
    wanted = digest_of(stamp)
    for event, build in details(ledger, "built", Build):
        for image in build.images:
            if image.stamp == wanted and build.record:
                record = _read_record(ledger, build.record)
                return Box(read_stamp(stamp), event, build, image, record)
    hint = f"bring the ledger as `fork build` left it, or {_NEW_BOX}"
    raise Refused("this image is no build in the overlay's ledger", hint=hint)


def _read_record(ledger: Ledger, digest: str) -> BuildRecord:
    try:
        data = ledger.kept(digest)
    except BadInput as error:
        error.hint = "bring all of ledger/ from the machine that ran `fork build`"
        raise
    return BuildRecord.decode(data)


def arms_made_of(source: str, plan: Plan) -> list[Arm]:
    """An image's own arm comes first. The others lack one of its patches or workarounds."""
    own = [arm for arm in plan.arms.values() if arm.spec.source == source]
    names = {arm.name for arm in own}
    lacking = (each.lacking for each in plan.pairs.values() if each.having in names)
    others = (plan.arms[name] for name in dict.fromkeys(lacking) if name and name not in names)
    return own + [arm for arm in others if changes_to(arm.spec, own[0].spec) is not None]


def sources_of_boxes(plan: Plan) -> set[str]:
    """The images that it takes to run every arm."""
    whole = {arm.spec.source for arm in plan.arms.values() if arm.patch is None}
    made = {arm.name for source in whole for arm in arms_made_of(source, plan)}
    return whole | {arm.spec.source for arm in plan.arms.values() if arm.name not in made}


def changes_to(spec: BuildSpec, own: BuildSpec) -> dict[Path, File | None] | None:
    """The file changes that turn the image of `own` into `spec`. None if that takes a build."""
    if (spec.files, spec.context, spec.copied) != (own.files, own.context, own.copied):
        return None
    changes: dict[Path, File | None] = {}
    for path in (path for path in spec.paths if spec.patched.get(path) != own.patched.get(path)):
        place = installed_at(path, spec.installed)
        if place is None and is_seldom_installed(path):
            continue
        modes = {file.mode for each in (spec, own) if (file := each.patched.get(path))}
        if place is None or _COMPILED.search(path) or not modes <= {REGULAR, EXECUTABLE}:
            return None
        changes[Path(place).resolve()] = spec.patched.get(path)
    return changes if changes or spec.source == own.source else None


def require_changeable(arms: Sequence[Arm]) -> None:
    """Refuses before any arm runs, since a candidate that passed alone would look complete."""
    for arm in arms:
        laid = (installed_at(p, arm.spec.installed) for tests in arm.tests for p in tests.laid)
        paths = [*(changes_to(arm.spec, arms[0].spec) or ()), *map(Path, filter(None, laid))]
        if fixed := [str(path) for path in paths if not swaps.can_change(path)]:
            raise Undetermined(
                f"{arm.name} needs files changed that are read-only here, so no arm was run",
                details=fixed[:FILES_SHOWN],
                hint="run as root on a writable file system; the server keeps the image's user",
            )
