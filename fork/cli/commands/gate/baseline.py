"""How the candidate compares with the last release."""

import json
from collections.abc import Iterator, Sequence

from fork.cli.commands.gate.failures import last_words
from fork.formats.report import Block, Cell, Excerpt, Notice, Table, count
from fork.gate.compare.judge import USE_THE_TREE
from fork.gate.compare.replies.versions import VersionMask
from fork.gate.plan.baseline import is_promoted, previous_pin
from fork.ledger.measurements import BaselineComparison, Difference, Noise, Slowdown
from fork.ledger.receipts import BASELINE, ArmResult, ProbeResult
from fork.operations.gate import Gated
from fork.overlay.config.probes import Compare

_MOST_ROWS = 20
_MOST_NOISE = 8


def comparison_blocks(gated: Gated) -> Iterator[Block]:
    receipt = gated.judged.receipt
    compared = {p.name: p.comparison for p in receipt.candidate.probes if p.comparison}
    if alone := [name for name, each in compared.items() if each.outcome == "no-baseline"]:
        message = f"{', '.join(alone)}: there is no previous pin, so there is nothing to compare"
        yield Notice("note", message, "after the next `fork bump`, this pin is the baseline")
        return
    for probe in gated.gate.probes:
        if probe.name in compared and probe.config.compare:
            yield from _of_probe(probe.name, probe.config.compare, compared[probe.name])
    own = VersionMask(gated.event.tag)
    for name, each in compared.items():
        if any(own.are_in(d.candidate) for d in each.differences if not d.accepted):
            hint = "set `ignore_version: true` in its `compare`; `accept` would hide more"
            yield Notice("note", f"{name}: some replies name the release's version", hint)
    for baseline in (arm for arm in receipt.arms if arm.role == BASELINE):
        if baseline.failures and any(each.outcome == "unknown" for each in compared.values()):
            yield from last_words(baseline)
        yield from _doubts(baseline, gated)
        for name, each in compared.items():
            has_moved = any(d.kind == "order" and not d.accepted for d in each.differences)
            if has_moved and (old := baseline.probe(name)):
                yield _about_an_order(old)


def _about_an_order(old: ProbeResult) -> Notice:
    boots = count(len(old.captures) + len(old.rechecks), "boot")
    if old.rechecks:
        message = f"{old.name}: the baseline kept its order on {boots}"
        return Notice("note", message, "if an order varies from reply to reply, raise `repeat`")
    message = f"{old.name}: the baseline's {boots} may have agreed on a set's order by chance"
    hint = "give `--arm baseline --arm candidate` together, to settle it; or set `boots: 10`"
    return Notice("note", message, hint)


def _doubts(baseline: ArmResult, gated: Gated) -> Iterator[Notice]:
    ledger = gated.gate.ledger
    shipped = previous_pin(ledger) if gated.gate.image else None
    image = shipped.image if shipped else None
    if image and baseline.artifact and not is_promoted(baseline.artifact, image, ledger):
        message = f"the baseline was built anew, since {image.reference} could not be pulled"
        yield Notice("warning", message, "check the registry, and `docker login`")
    if baseline.tree_unused and gated.judged.receipt.candidate.hint != USE_THE_TREE:
        message = "the baseline never read its own tree, so both arms may have run the same code"
        yield Notice("warning", message, USE_THE_TREE)


def _of_probe(name: str, wanted: Compare, found: BaselineComparison) -> Iterator[Block]:
    if lines := [*_summary(found)]:
        yield Excerpt(f"{name}, compared with {found.baseline}", lines)
    if found.differences:
        rows = [*map(_row, found.differences[:_MOST_ROWS])]
        yield Table(("path", "field", "replies", "example"), rows)
    if unmeant := [each.name for each in found.differences if not each.accepted]:
        meant = {found.baseline: [*wanted.accept.get(found.baseline or "", ()), *unmeant]}
        caption = f"If these differences are meant, set this in the `compare` of {name}:"
        yield Excerpt(caption, [f"accept: {json.dumps(meant, ensure_ascii=False)}"])
    if any(each.remembered and not each.accepted for each in found.differences):
        message = f"{name}: a difference that comes and goes is not cleared by running again"
        hint = f"if it is noise, `ignore` it, or set `boots` to {max(found.boots + 1, 3)} or more"
        yield Notice("note", message, hint)
    if found.all_noise:
        message = f"{name}: all of each body was noise or ignored, so only status and type count"
        yield Notice("warning", message, "send requests whose replies stay the same")
    if (speed := found.slowdown) and speed.at_least <= speed.limit < speed.factor:
        message = f"{name} seems slower than `slowdown` allows, but not beyond doubt"
        yield Notice("warning", message, "raise `repeat` or `boots`, or use a quieter machine")


def _summary(found: BaselineComparison) -> Iterator[str]:
    if found.replies:
        is_meant = found.differing and all(each.accepted for each in found.differences)
        meant = ", as `accept` allows" if is_meant else ""
        yield f"replies  {found.differing:,} of {found.replies:,} differ{meant}"
        yield from _noise(found.noise)
    if found.slowdown:
        yield f"speed    {_speed(found.slowdown)}"


def _noise(noise: Sequence[Noise]) -> Iterator[str]:
    by_path: dict[str, list[str]] = {}
    for each in noise:
        by_path.setdefault(each.path, []).append(each.field + " (in part)" * each.partly)
    lines = [f"{path}: {', '.join(fields)}" for path, fields in by_path.items()] or ["none"]
    if len(lines) > _MOST_NOISE:
        lines[_MOST_NOISE:] = ["and more: see --json"]
    yield from (f"{'' if number else 'noise':9}{line}" for number, line in enumerate(lines))


def _speed(speed: Slowdown) -> str:
    times = f"{speed.candidate * 1000:,.1f} ms a round, against {speed.baseline * 1000:,.1f}"
    return f"{speed.factor:.2f} times as long ({times}), over {count(speed.boots, 'boot')} each"


def _row(each: Difference) -> list[str | Cell]:
    example = f"was {each.baseline}, is {each.candidate}"
    where = "" if each.request == each.path else f"; {each.request}"
    mark = " (accepted)" if each.accepted else " (in an earlier gate)" * each.remembered
    field = Cell(each.field + mark, "plain" if each.accepted else "bad")
    return [each.path, field, f"{each.count:,}", example + where]
