"""A bisect of `tests:PATCH`: the tests that each commit gets, and the cases that count."""

from collections.abc import Collection
from dataclasses import replace

from fork.context import Context
from fork.errors import BadInput
from fork.gate.config.gate import GateConfig
from fork.gate.plan.arms import BuildSpec
from fork.gate.upstream_tests.arm_files import UpstreamTests
from fork.gate.upstream_tests.cases import fate
from fork.gate.upstream_tests.probe import FixTests
from fork.ledger.receipts import TESTS_PREFIX, ArmResult
from fork.operations.bisect.answers import CaseResult, CommitAnswer, answer_of
from fork.overlay.series import find_name
from fork.series.fixes import find_patch_fixes
from fork.series.patches import patches_of

_ANY_MISSING = ""  # stands for the cases of a file that cannot load without what the patch adds
_REPAIR = "name another release, or put `gate.tests` right"
_FAILURES = ("failed", "error")


class PatchTests:
    """They are laid as the gate lays them, also on a commit that does not get the patch."""

    def __init__(self, context: Context, gate: GateConfig, probe: str) -> None:
        self._context, entries = context, context.overlay.series.entries
        if gate.settings.tests is None:
            hint = "say in `gate.tests` how to run a fix's tests"
            raise gate.overlay.config_file.error(f"the gate runs no {probe}", "gate", hint=hint)
        name = find_name(probe.removeprefix(TESTS_PREFIX), entries)
        [self.patch] = patches_of(context.overlay, [entries[name]])
        self.name = TESTS_PREFIX + name
        if name not in self._at(gate, context.pin)[0]:
            hint = "name a probe that guards it"
            raise BadInput(f"no commit that {name} is mapped to brings a test", hint=hint)

    def on(self, gate: GateConfig, spec: BuildSpec) -> FixTests:
        tests, has_the_fix = self._at(gate, spec.commit)
        spec, name = replace(spec, watched=[*spec.watched, self.patch]), self.patch.name
        laid = tests.proposed(spec, name, None) if has_the_fix else tests.carried(spec, name)
        return replace(laid, tags_own=(), is_proposed=True)  # so a pass must happen twice

    def _at(self, gate: GateConfig, commit: str) -> tuple[UpstreamTests, bool]:
        overlay, upstream = self._context.overlay, self._context.upstream
        findings = find_patch_fixes(overlay, upstream, [self.patch], commit, brief=True)
        return UpstreamTests(gate, upstream, findings), bool(findings[self.patch.name].is_ancestor)


def tested_answer_of(commit: str, arm: ArmResult, tests: FixTests) -> CommitAnswer:
    """With the cases that the fix wrote; or all, if their names do not tell."""
    answer, tried = answer_of(commit, arm, tests.name), arm.probe(tests.name)
    if tried is None or not tried.passed:
        return answer._replace(outcome="skipped", hint=answer.hint or _REPAIR)
    own = {*filter(tests.wrote, tried.cases)} or {*tried.cases}
    cases = {
        case: CaseResult(outcome, "" if outcome == "passed" else fate(tried, case))
        for case, outcome in tried.cases.items()
        if case in own
    }
    for file in (each for each in tried.naming_the_patch if not tests.wrote(each)):
        cases[_ANY_MISSING] = CaseResult("failed", fate(tried, file))
    failures = [each.fate for each in cases.values() if each.outcome in _FAILURES]
    answer = answer._replace(reason=next(iter(failures), ""), cases=cases)
    if not any(each.outcome in ("passed", "failed") for each in cases.values()):
        reason = answer.reason or "none of its cases ran"
        return answer._replace(outcome="skipped", reason=reason, hint=_REPAIR)
    return answer._replace(outcome="bug" if failures else "passed")


def cases_between(old: CommitAnswer, new: CommitAnswer) -> tuple[list[str], CommitAnswer]:
    """Those that pass at one end and fail at the other, and that other. Regressions come first."""
    for passing, failing in ((old, new), (new, old)):
        passed = (case for case, each in passing.cases.items() if each.outcome == "passed")
        if cases := [case for case in passed if _result(failing, case).outcome in _FAILURES]:
            break
    return cases, failing


def judged_on(
    answer: CommitAnswer, cases: Collection[str], failing_end: CommitAnswer
) -> CommitAnswer:
    """A case that is missing, or cannot run where it should only fail, says nothing."""
    if answer.outcome == "skipped":
        return answer
    results = {case: _result(answer, case) for case in cases}
    for case, each in results.items():
        if each.outcome in ("failed", _result(failing_end, case).outcome):
            return answer._replace(outcome="bug", reason=each.fate)
    unrun = [each.fate for each in results.values() if each.outcome != "passed"]
    return answer._replace(outcome="skipped" if unrun else "passed", reason=next(iter(unrun), ""))


def _result(answer: CommitAnswer, case: str) -> CaseResult:
    missing = answer.cases.get(_ANY_MISSING, CaseResult("skipped", f"{case} is missing"))
    return answer.cases.get(case, missing)
