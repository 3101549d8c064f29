"""What went wrong in an arm, cause first and log last, and how the advisory probes fare."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from fork.formats.report import Block, Cell, Excerpt, Notice, Table, Tone
from fork.gate.run.logs import log_path
from fork.ledger.receipts import Advisory, ArmResult, in_profile

_LAST_WORDS = 12
_MOST_FAILURES = 20
_MOST_NAMES = 4
_MOST_LOGS = 3
_TONES: dict[str, Tone] = {"passing": "good", "failing": "warn", "unknown": "warn"}


def failure_blocks(arm: ArmResult) -> Iterator[Block]:
    if arm.failures:
        how = "failed" if arm.state in ("ran", "unbuilt", "mismatched") else "could not be judged"
        yield Notice("error", f"{arm.name} {how}", arm.hint, details=grouped(arm))
        yield from last_words(arm)


def grouped(arm: ArmResult) -> list[str]:
    """A line for each cause of failure, with the probes that failed of it."""
    names: dict[tuple[str | None, str], list[str]] = defaultdict(list)
    for probe in (probe for probe in arm.probes if probe.failed):
        names[probe.profile, probe.reason].append(probe.name)
    causes = [
        f"{in_profile(_some(each), profile)}: {reason}" for (profile, reason), each in names.items()
    ]
    lines = [*causes, *arm.faults] if arm.state == "ran" else [*arm.faults, *causes]
    more = len(lines) - _MOST_FAILURES
    return lines[:_MOST_FAILURES] + [f"and {more:,} more"] * (more > 0)


def last_words(arm: ArmResult) -> Iterator[Excerpt]:
    path, own = log_path(arm.name), dict(list(arm.profile_logs.items())[:_MOST_LOGS])
    if arm.log and arm.log not in arm.profile_logs.values():
        yield Excerpt(f"The end of {path}:", arm.log[-_LAST_WORDS:])
    for profile, lines in own.items():
        yield Excerpt(f"The last lines of profile {profile}, in {path}:", lines[-_LAST_WORDS:])


def advisory_blocks(advisories: Sequence[Advisory]) -> Iterator[Block]:
    rows: list[list[str | Cell]] = [
        [in_profile(each.probe, each.profile), Cell(each.state, _TONES[each.state]), each.reason]
        for each in advisories
    ]
    if rows:
        yield Table(("advisory", "is", "why"), rows)
    for each in advisories:
        if each.change == "started":
            yield Notice("warning", each.news)
        elif each.change == "stopped":
            yield Notice("note", each.news, "see whether a workaround can go, or let it count")


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMES
    return ", ".join(names[:_MOST_NAMES]) + (f" and {more:,} more" if more > 0 else "")
