"""Advisory probes: how they fare, how they fared before, and when one blocks a retirement."""

from collections.abc import Collection, Iterator, Sequence

from fork.gate.config.probes import ReadyProbe
from fork.ledger.receipts import Advisory, ArmResult, PastFailure, Receipts


def advisories(candidate: ArmResult, receipts: Receipts) -> list[Advisory]:
    """Each is set against the newest gate that could tell, whether or not it was advisory then."""
    found = []
    for tried in (probe for probe in candidate.probes if probe.advisory):
        earlier = ((event, receipt.candidate.probe(tried.name)) for event, receipt in receipts)
        told = ((e.tag, p.state) for e, p in earlier if p and p.state != "unknown")
        tag, was = next(told, (None, None))
        found.append(Advisory(tried.name, tried.state, tried.profile, tried.reason, was, tag))
    return found


def advisory_refusal(
    patch: str,
    probes: Sequence[ReadyProbe],
    candidate: ArmResult,
    receipts: Receipts,
    known: Collection[PastFailure],
) -> str | None:
    """A probe that was written for a patch and fails may be showing its bug. Were it to count for
    nothing, marking it advisory would retire the patch on a weaker probe, or on a waiver.

    One that was never its guard, and whose server never came up, leaves it to the guards."""
    advisory = [probe for probe in probes if probe.config.advisory]
    guarded_once = set(_former_guards(patch, receipts) if advisory else ())
    is_guarded = any(patch in probe.guards for probe in probes)
    for probe in advisory:
        was_guard = not guarded_once.isdisjoint((probe.name, probe.identity))
        if patch not in probe.named and not was_guard:
            continue
        subject = f"{probe.name} is advisory, but was written for it, and"
        if (tried := candidate.probe(probe.name)) and not tried.passed:
            never_came_up = not tried.booted and tried.outcome == "failed"
            if was_guard or not (is_guarded and never_came_up):
                return f"{subject} does not pass: {tried.reason}"
        for past in known:
            if past.identity == probe.identity and past.is_of(candidate):
                return f"{subject} has shown the bug on this same build: {past.reason}"
    return None


def _former_guards(patch: str, receipts: Receipts) -> Iterator[str]:
    """The probes that have guarded the patch: by name and, in case of a rename, by identity."""
    for _, receipt in receipts:
        for name in (control.probe for control in receipt.controls if control.patch == patch):
            yield name
            if tried := receipt.candidate.probe(name):
                yield tried.identity
