"""`fork promote`: publishes the very image that passed, and reads the registry back."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from fork.context import Context
from fork.errors import BadInput, ForkError, Refused, Undetermined
from fork.gate.config.gate import read_gate
from fork.gate.decide.retirement import CurrentReceipt
from fork.gate.images.engine import Engine
from fork.gate.images.tags import holds_version, other_release
from fork.history.model import History
from fork.ledger.events import Event
from fork.ledger.ledger import Ledger
from fork.ledger.receipts import Build, BuiltImage, Promotion, Published, details
from fork.overlay.config.model import REPOSITORY
from fork.overlay.consistency import require_whole
from fork.progress import Progress
from fork.series.fixes import regressions
from fork.series.publish import publish

_TARGET = re.compile(REPOSITORY + r":\w[\w.-]{0,127}", re.ASCII)


class Promoted(NamedTuple):
    event: Event
    passed_over: Event | None  # a gate newer than the receipt, which could send no request
    unjudged: dict[str, str]


def promote(
    context: Context, targets: Sequence[str], *, replace: bool = False, own_version: bool = False
) -> Promoted:
    """Pushes the image under each target. If one fails, those before it are still recorded.

    `replace` lets a published tag that holds a version be given another image. `own_version` says
    that the targets' numbers are the fork's own, even if upstream has such a release.
    """
    for target in targets:
        if not _TARGET.fullmatch(target):
            hint = "name a repository in lower case and a tag, as in registry.example.com/app:v1"
            raise BadInput(f"'{target}' is not an image name with a tag", hint=hint)
    current = _passing_receipt(context)
    receipt = current.event
    if not own_version:
        _require_no_other_release(context, targets)
    engine = Engine()
    with context.progress("finding the image that passed"):
        image = engine.fetch(_image_of(context.ledger, str(receipt.artifact)))
    if not replace:
        versions = (each for each in targets if holds_version(each.rpartition(":")[2], receipt.tag))
        _require_free(engine, image, list(dict.fromkeys(versions)), context.progress)
    published: list[Published] = []
    try:
        for target in dict.fromkeys(targets):
            with context.progress(f"publishing {target}"):
                published.append(_publish(engine, image, target))
    except ForkError as error:
        error.details += tuple(f"already published: {each.name}" for each in published)
        raise
    finally:
        if published:
            event = _record(context, receipt, published)
    return Promoted(event, current.passed_over, current.unjudged)


def _passing_receipt(context: Context) -> CurrentReceipt:
    """Refuses unless the overlay is settled, and an image of it has passed the gate."""
    overlay, ledger = context.overlay, context.ledger
    require_whole(overlay)
    if pending := overlay.inventory.retiring:
        hint = "settle each with `fork retire`, `fork restore` or `fork drop`"
        raise Refused("a retirement is still pending", details=pending, hint=hint)
    gate = read_gate(overlay, ledger)
    if regressed := regressions(overlay, ledger, context.upstream, context.pin):
        is_known = any(finding.history is not History.UNKNOWN for finding in regressed.values())
        kind, lacks = (Refused, "lacks") if is_known else (Undetermined, "may lack")
        raise kind(
            f"{overlay.config.upstream.tag} {lacks} the fix of a retired patch",
            details=[f"{name}  {f.history}: {f.evidence[0]}" for name, f in regressed.items()],
            hint="bring each back with `fork restore`, or give it up with `fork drop`",
        )
    receipt = CurrentReceipt(gate, context.pin)
    if receipt.refusal:
        raise Refused(receipt.refusal, hint="put that right, then run `fork gate`")
    if gate.image is None:
        hint = "set `runtime: docker`, and run `fork gate`"
        raise Refused("the process runtime makes no image to promote", hint=hint)
    return receipt


def _require_no_other_release(context: Context, targets: Sequence[str]) -> None:
    pin, tags = context.overlay.config.upstream.tag, context.upstream.tags
    misnamed = [
        f"{target} reads as upstream's {release}"
        for target in dict.fromkeys(targets)
        if (release := other_release(target.rpartition(":")[2], pin, context.pin, tags))
    ]
    if misnamed:
        raise Refused(
            f"the image holds {pin}, but a tag names another release, so nothing was pushed",
            details=misnamed,
            hint="correct the tag, or run `fork bump` first; if the number is your fork's own, "
            "give `--own-version`",
        )


def _image_of(ledger: Ledger, artifact: str) -> BuiltImage:
    """The image, with the place to pull it from if `fork build --push` recorded one."""
    built = (image for _, build in details(ledger, "built", Build) for image in build.images)
    pushed = (image for image in built if image.artifact == artifact and image.reference)
    return next(pushed, BuiltImage("", "", artifact, name=artifact))


def _require_free(engine: Engine, image: str, targets: Sequence[str], progress: Progress) -> None:
    """Refuses if the registry has another image under one of these names."""
    taken = []
    for target in targets:
        try:
            with progress(f"looking for {target} in its registry"):
                digest = engine.published_digest(target)
                if digest and not _is_published_as(engine, image, target, digest):
                    taken.append(f"{target} is {digest}")
        except Undetermined as error:
            raise Undetermined(
                f"could not tell whether {target} is taken, so nothing was pushed",
                details=[error.message, *error.details],
                hint=f"{error.hint}; `--replace` pushes without asking",
            ) from None
    if taken:
        raise Refused(
            "a published version would be replaced by another image, so nothing was pushed",
            details=taken,
            hint="publish under a new tag, or give `--replace` if you mean to overwrite it",
        )


def _is_published_as(engine: Engine, image: str, target: str, digest: str) -> bool:
    known = (engine.image(image) or {}).get("RepoDigests") or ()
    if any(each.endswith(f"@{digest}") for each in known):
        return True
    # One image has several digests if machines compress it differently, so only its id can tell.
    reference = f"{target.rpartition(':')[0]}@{digest}"
    return (engine.image_id(reference) or engine.pull(reference)) == image


def _publish(engine: Engine, image: str, target: str) -> Published:
    """Pushes the image, and checks that the registry then serves it under that name."""
    previous = engine.image_id(target)
    engine.tag(image, target)
    try:
        pushed = engine.push(target)
    except BaseException:
        # The name must not stay on an image that the registry never took under it.
        if previous:
            engine.tag(previous, target)
        else:
            engine.untag(target)
        raise
    served = engine.digest_in_registry(target)
    if served != pushed or engine.pull(f"{target.rpartition(':')[0]}@{served}") != image:
        raise Undetermined(
            f"the registry serves another image as {target} than the one that passed",
            details=[f"pushed  {pushed}", f"served  {served}"],
            hint="find out what else writes to that tag, then promote again",
        )
    return Published(target, served)


def _record(context: Context, receipt: Event, published: list[Published]) -> Event:
    event = Event(
        "promoted",
        receipt.tag,
        receipt.commit,
        reason=", ".join(each.name for each in published),
        artifact=receipt.artifact,
        detail=msgspec.to_builtins(Promotion(receipt.id, published)),
    )
    with context.editing() as locked:
        event = locked.ledger.append(event)
        publish(locked.overlay)
    return event
