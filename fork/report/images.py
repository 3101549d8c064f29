"""The reports of `fork build` and `fork promote`."""

from fork.formats.report import Block, Notice, Report, Table, count
from fork.ledger.events import Event
from fork.ledger.receipts import CANDIDATE, Build, Promotion, detail_of


def build_report(event: Event) -> Report:
    images = detail_of(event, Build).images
    is_pushed = all(image.reference for image in images)
    rows = [[image.arm, image.name, image.reference or "not pushed"] for image in images]
    listed = [
        {
            "name": each.arm,
            "image": each.name,
            "artifact": each.artifact,
            "reference": each.reference,
        }
        for each in images
    ]
    blocks: list[Block] = [Table(("arm", "image", "by digest"), rows)]
    doubt = next(image.pin_doubt for image in images if image.arm == CANDIDATE)
    blocks += [pin_doubt_notice(event.tag, doubt)] if doubt else []
    elsewhere = "commit the ledger, then `fork gate --prebuilt` on the gate's machine"
    return Report(
        f"Built{' and pushed' if is_pushed else ''} {count(len(images), 'image')} for {event.tag}",
        blocks,
        {"tag": event.tag, "artifact": event.artifact, "event": event.id, "arms": listed}
        | {"pin_doubt": doubt},
        next=elsewhere if is_pushed else "`fork gate --prebuilt`",
    )


def pin_doubt_notice(tag: str, doubt: str) -> Notice:
    message = f"could not check that the image holds {tag}: {doubt}"
    hint = "a stale base would go unseen; say in `image.installed` where upstream's files are"
    return Notice("warning", message, hint)


def promote_report(event: Event) -> Report:
    promotion = detail_of(event, Promotion)
    return Report(
        f"Promoted the image that passed at {event.tag}, and read it back from the registry",
        [Table(("image", "digest"), [[each.name, each.digest] for each in promotion.targets])],
        {
            "tag": event.tag,
            "artifact": event.artifact,
            "receipt": promotion.receipt,
            "event": event.id,
            "targets": [{"name": each.name, "digest": each.digest} for each in promotion.targets],
        },
        next="commit the ledger",
    )
