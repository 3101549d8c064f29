"""Differences that a build has shown before, so that running again until green proves nothing."""

import re
from collections.abc import Iterable

from msgspec.structs import replace

from fork.gate.compare.replies.versions import VersionMask
from fork.ledger.measurements import NO_REPLY, BaselineComparison, Difference
from fork.ledger.receipts import ArmResult, ProbeResult
from fork.overlay.config.probes import Probe

_FILTER = re.compile(r"\[\?.*\]")
_NAME = re.compile(r"[^\W\d][\w-]*")


def last_comparison(
    earlier: Iterable[ArmResult], candidate: ArmResult, tried: ProbeResult, baseline: str
) -> BaselineComparison | None:
    """Of the same build, traffic and baseline. It holds what those before it found, too."""
    same_build = (arm for arm in earlier if arm.content and arm.content == candidate.content)
    found = (p.comparison for arm in same_build for p in arm.probes if p.identity == tried.identity)
    return next(
        (each for each in found if each and each.baseline == baseline and each.replies), None
    )


def still_open(
    last: BaselineComparison | None, probe: Probe, ignored: VersionMask | None
) -> list[Difference]:
    """More boots tell noise from a change better, so they get a fresh look."""
    if last is None or probe.compare is None or probe.boots > last.boots:
        return []
    return [
        replace(each, remembered=True)
        for each in last.differences
        # The machine may be to blame for the one, and a boot's hash seed for the other.
        if each.candidate != NO_REPLY and each.kind != "order"
        if not (ignored and ignored.are_in(each.candidate))
        if not any(_may_cover(path, each.field) for path in probe.compare.ignore)
    ]


def _may_cover(ignored: str, field: str) -> bool:
    """The reply is gone, so the last name in the JSONPath has to tell."""
    last_name = _NAME.findall(_FILTER.sub("", ignored))[-1:]
    return field.startswith("$") and set(last_name) <= set(_NAME.findall(field))
