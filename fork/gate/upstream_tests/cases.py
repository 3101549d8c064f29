"""Which test cases count, and what they say of a candidate. Pure functions over the arms' results.

A case counts if it fails without the patch and passes with it.
"""

from collections.abc import Callable, Collection, Sequence

from msgspec.structs import replace

from fork.gate.upstream_tests.probe import FixTests
from fork.ledger.receipts import CANDIDATE, ArmResult, Control, ProbeResult

_CASES_KEPT = 50  # in a receipt, for each arm: the whole list is in the log


def observe(probe: FixTests, key: str, having: ArmResult, lacking: ArmResult) -> Control:
    control = Control(
        probe.patch, probe.name, key, lacking.tag, "inconclusive", "", run=lacking.run, boots=0
    )
    with_it, without_it = having.probe(probe.name), lacking.probe(probe.name)
    for arm, tried in ((having, with_it), (lacking, without_it)):
        if arm.unprepared:
            return replace(control, reason=f"{arm.name}: {arm.faults[0]}")
        if tried is None or tried.outcome == "unclear":
            return replace(
                control, reason=f"{arm.name}: {tried.reason if tried else arm.failures[0]}"
            )
    assert with_it and without_it
    passing, failing = _passing(with_it), _failing(without_it)
    counted = (passing & failing) | _kept_from_loading(with_it, without_it)
    if lacking.left_out:  # the other patches that it lacks may fail older cases
        counted = set(filter(probe.wrote, counted))
    control = replace(control, ignored=sorted(failing & _failing(with_it))[:_CASES_KEPT])
    if having.role == CANDIDATE and _failing(with_it) & _passing(without_it):
        return replace(control, sight="blind", reason=f"{probe.name} fails only with it")
    if counted:
        said = f"{listed(counted)} failed"
        # A runner that stops at the first failure leaves the fix's other cases untried.
        also = (c for c in passing - counted if probe.wrote(c) or c not in without_it.cases)
        control = replace(control, also=sorted(also))
        return replace(
            control, sight="seen", reason=said, rounds=1, bug_rounds=1, cases=sorted(counted)
        )
    if passing and passing <= _passing(without_it):
        if not (unrun := [c for c in with_it.cases if c not in passing and probe.wrote(c)]):
            reason = f"{probe.name} passed without it at {lacking.tag}"
            return replace(control, sight="blind", reason=reason, rounds=1)
        return replace(control, reason=f"with it at {having.tag}, {fate(with_it, unrun[0])}")
    tried, side = (without_it, "without") if passing else (with_it, "with")
    case = min((passing - _passing(without_it)) or with_it.cases)
    case = min(_failing(tried) - with_it.cases.keys(), default=case)
    return replace(control, reason=f"{side} it at {having.tag}, {fate(tried, case)}")


def on_candidate(
    probe: FixTests, tried: ProbeResult, controls: Sequence[Control], changed_by: Callable[[], str]
) -> ProbeResult:
    """Its outcome, for a proposed patch: each counted case must pass as the fix wrote it."""
    counted = {case for control in controls for case in control.cases}
    if not (unproven := sorted(counted - _passing(tried))):
        others = _failing(tried).intersection(case for each in controls for case in each.also)
        return (
            replace(tried, outcome="unclear", reason=fate(tried, min(others))) if others else tried
        )
    failed = [case for case in unproven if tried.cases.get(case) == "failed"]
    if all(tried.own_cases.get(case) == "passed" for case in counted):
        why = f"{unproven[0]} passes only as the tag has it, changed by {changed_by()}"
        return replace(tried, outcome="unclear", reason=why, rounds=1, bug_rounds=int(bool(failed)))
    if failed:
        return replace(tried, outcome="bug", reason=fate(tried, failed[0]), bug_rounds=1)
    return replace(tried, outcome="unclear", reason=tried.reason or fate(tried, unproven[0]))


def on_carried(
    probe: FixTests, tried: ProbeResult, without_it: ProbeResult | None, earlier: Sequence[Control]
) -> ProbeResult:
    """Its outcome on the candidate. A case that counted at an `earlier` gate must not fail, and
    with no arm to compare, neither must the fix's own cases."""
    failed = {case for case, outcome in tried.cases.items() if outcome == "failed"}
    wrong = failed.intersection(case for control in earlier for case in control.cases)
    if without_it is not None:
        wrong |= _failing(tried) & _passing(without_it)
        if _passing(without_it) - tried.cases.keys():  # a file loads only without the patch
            wrong |= _failing(tried) - without_it.cases.keys()
    elif tried.cases:
        own = set(filter(probe.wrote, tried.cases)) or set(tried.cases)
        ignored = {case for control in earlier for case in control.ignored}
        wrong |= (own & (failed | _failing(tried).intersection(tried.naming_the_patch))) - ignored
        if not wrong and (errors := (own & _failing(tried)) - ignored):
            return replace(tried, outcome="unclear", reason=fate(tried, min(errors)), rounds=0)
        if not wrong and not own & _passing(tried):
            return replace(tried, outcome="unclear", reason=fate(tried, min(own)))
    return replace(tried, outcome="failed", reason=fate(tried, min(wrong))) if wrong else tried


def for_receipt(arm: ArmResult, controls: Sequence[Control]) -> ArmResult:
    """The arm's result cut down for storing: the first few cases that did not pass, and the outcome
    `bug` where they count."""
    seen = {c.probe: c.reason for c in controls if c.run == arm.run and c.cases}
    probes = []
    for tried in arm.probes:
        kept = dict(sorted(c for c in tried.cases.items() if c[1] != "passed")[:_CASES_KEPT])
        messages = {case: text for case, text in tried.messages.items() if case in kept}
        tried = replace(tried, cases=kept, messages=messages, own_cases={}, naming_the_patch=[])
        is_bug = tried.name in seen
        probes.append(replace(tried, outcome="bug", reason=seen[tried.name]) if is_bug else tried)
    return replace(arm, probes=probes)


def listed(cases: Collection[str]) -> str:
    return min(cases) + (f" and {len(cases) - 1} more" if len(cases) > 1 else "")


def _kept_from_loading(with_it: ProbeResult, without_it: ProbeResult) -> set[str]:
    """A runner reports a file that cannot load as one failure, in place of the file's cases."""
    missing, found = _passing(with_it) - without_it.cases.keys(), set()
    for file in set(without_it.naming_the_patch) & _failing(without_it) - with_it.cases.keys():
        found |= {case for case in missing if case.startswith((f"{file}::", f"{file}."))} or missing
    return found


def fate(tried: ProbeResult, case: str) -> str:
    how = {"failed": "failed", "error": "could not run", "skipped": "was skipped"}
    message = tried.messages.get(case)
    return f"{case} {how.get(tried.cases.get(case, ''), 'is missing')}" + (
        f": {message}" if message else ""
    )


def _passing(tried: ProbeResult) -> set[str]:
    return {case for case, outcome in tried.cases.items() if outcome == "passed"}


def _failing(tried: ProbeResult) -> set[str]:
    return {case for case, outcome in tried.cases.items() if outcome in ("failed", "error")}
