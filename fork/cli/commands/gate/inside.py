"""The report of `fork gate --inside`."""

from dataclasses import replace

from fork.cli.commands.gate.report import arms_report
from fork.formats.report import Block, Notice, Report, Table, count
from fork.gate.inside.box import FILES_SHOWN
from fork.gate.inside.running import BoxRun
from fork.ledger.receipts import BuiltImage
from fork.operations.gate import ArmsRun


def inside_report(ran: ArmsRun, box: BoxRun) -> Report:
    report, image = arms_report(ran), _name(box.image)
    blocks: list[Block] = [*report.blocks]
    if box.restored:
        message = f"put back {count(box.restored, 'file')} that a killed gate had left changed"
        blocks.append(Notice("note", message))
    if box.extras:
        message = f"the image lacks {len(box.extras):,} of this box's programs and libraries"
        hint = "if the server needs one, add it to the Dockerfile: it would fail in production"
        blocks.append(Notice("warning", message, hint, details=box.extras[:FILES_SHOWN]))
    rest = {name: each and _name(each) for name, each in box.elsewhere.items()}
    rows = [
        (name, each or "none is stamped: run `fork build --push`") for name, each in rest.items()
    ]
    blocks.append(Table(("no result here for", "run it in a box of"), rows))
    elsewhere = [{"name": name, "image": each} for name, each in rest.items()]
    return replace(
        report,
        title=f"Ran {count(len(ran.arms), 'arm')} inside {image}",
        blocks=blocks,
        data={**report.data, "image": image, "restored": box.restored, "elsewhere": elsewhere},
        next=f"copy {ran.out} out of the box, then `fork gate --join {ran.out}`",
    )


def _name(image: BuiltImage) -> str:
    return image.reference or image.name
