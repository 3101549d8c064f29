"""What one run says of its commit, and how many rounds a pass needs. Pure functions."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from fork.gate.compare.judge import USE_THE_TREE
from fork.gate.decide.sampling import MOST_ROUNDS, rounds_needed
from fork.gate.plan.make_plan import RoundBudget
from fork.ledger.measurements import NO_REPLY, Difference
from fork.ledger.receipts import ArmResult, CaseOutcome

SLOWDOWN = "slowdown"  # a symptom's name, unlike any difference's
_MOST_BOOTS_FACTOR = 4  # as in the gate: a boot can take minutes
_TELLING_FACTOR = 2  # a smaller change in how many replies differ may be chance


class Symptom(NamedTuple):
    """One way in which a commit differs from the baseline."""

    name: str
    replies: int
    example: str
    hides: str | None = None  # symptoms whose names start so cannot show beside it


class CaseResult(NamedTuple):
    outcome: CaseOutcome
    fate: str  # in words, unless it passed


class CommitAnswer(NamedTuple):
    """The probe's result at one commit."""

    commit: str
    outcome: Literal["passed", "bug", "failed", "skipped"]
    reason: str = ""
    release: str = ""  # whose launch, and on Docker whose image, it ran with
    carried: Sequence[str] = ()
    rounds: int = 0
    failed_rounds: int = 0
    boots: int = 0
    log: Sequence[str] = ()  # its end
    hint: str | None = None  # the way out of a skip
    symptoms: Sequence[Symptom] = ()
    is_resumed: bool = False
    cases: Mapping[str, CaseResult] = {}  # of a fix's tests

    @property
    def passes(self) -> bool | None:
        return None if self.outcome == "skipped" else self.outcome == "passed"


def answer_of(commit: str, arm: ArmResult, probe: str) -> CommitAnswer:
    skipped = CommitAnswer(commit, "skipped", release=arm.tag, log=arm.log, hint=arm.hint)
    if arm.state != "ran" or (tried := arm.probe(probe)) is None:
        return skipped._replace(reason=next(iter(arm.failures), "the probe was not sent"))
    if arm.tree_unused and tried.completed:
        return skipped._replace(reason="its server read none of its files", hint=USE_THE_TREE)
    if tried.cut_off_by:
        return skipped._replace(reason=f"it did not get through {tried.cut_off_by}, sent before")
    if tried.outcome not in ("passed", "bug") and not (tried.requests or tried.rounds):
        return skipped._replace(reason=tried.reason)
    return skipped._replace(
        outcome="passed" if tried.passed else "bug" if tried.outcome == "bug" else "failed",
        reason=tried.reason,
        rounds=tried.rounds,
        failed_rounds=tried.bug_rounds or tried.failed_rounds,
        boots=tried.boots,
    )


def compared_answer_of(commit: str, arm: ArmResult, probe: str) -> CommitAnswer:
    """Only the comparison counts, and not what the probe itself expects."""
    tried = arm.probe(probe)
    if not (tried and tried.booted and tried.comparison) or tried.cut_off_by or arm.tree_unused:
        return answer_of(commit, arm, probe)._replace(outcome="skipped")
    found = tried.comparison
    answer = CommitAnswer(commit, "passed", release=arm.tag, rounds=tried.rounds)
    if found.outcome == "unknown":
        return answer._replace(outcome="skipped", reason=found.reason, log=arm.log, hint=arm.hint)
    symptoms = [
        Symptom(each.name, each.count, _example(each), _hidden_by(each))
        for each in found.differences
        if not each.accepted
    ]
    if (time := found.slowdown) and time.at_least > time.limit:
        symptoms.append(Symptom(SLOWDOWN, 1, f"takes {time.factor:.2f} times as long"))
    elif time and time.factor > time.limit and not symptoms:
        reason = f"it seems to take {time.factor:.2f} times as long, but not beyond doubt"
        return answer._replace(outcome="skipped", reason=reason, hint="raise `--rounds`")
    return judged_by(answer._replace(symptoms=symptoms), {each.name: 0 for each in symptoms})


def _example(each: Difference) -> str:
    replies = "1 reply" if each.count == 1 else f"{each.count:,} replies"
    return f"{each.name} in {replies}: was {each.baseline}, is {each.candidate}"


def _hidden_by(each: Difference) -> str | None:
    if each.candidate == NO_REPLY:
        return ""  # the server may have died, and then met no further request
    if each.field == "status":
        return f"{each.path} "
    if each.field in ("body", "events"):
        return f"{each.path} $"
    return each.name if each.kind in ("type", "missing", "length") else None


def limits_between(
    baseline: CommitAnswer, old: CommitAnswer, new: CommitAnswer
) -> dict[str, float]:
    """For each symptom that tells the ends apart, how many replies may show it in a commit that
    passes. The ends may share others, and a repair may leave a few replies as they were."""
    noise, of_old, of_new = (
        {each.name: each.replies for each in end.symptoms} for end in (baseline, old, new)
    )
    for worse, better in ((of_old, of_new), (of_new, of_old)):
        if limits := {
            name: (replies + better[name]) / 2 if name in better else 0
            for name, replies in worse.items()
            if name not in noise and replies >= _TELLING_FACTOR * better.get(name, 0)
        }:
            return limits
    return {}


def judged_by(answer: CommitAnswer, limits: Mapping[str, float]) -> CommitAnswer:
    if answer.outcome == "skipped":
        return answer
    over = [each for each in answer.symptoms if each.replies > limits.get(each.name, math.inf)]
    reason = next((each.example for each in (*over, *answer.symptoms)), "")
    return answer._replace(outcome="bug" if over else "passed", reason=reason)


def unless_hidden(
    answer: CommitAnswer, limits: Mapping[str, float], passing_end: CommitAnswer
) -> CommitAnswer:
    """A commit that answers with an error has no body in which the symptom could show."""
    usual = {each.name: each.replies * _TELLING_FACTOR for each in passing_end.symptoms}
    for each in answer.symptoms if answer.passes else ():
        if each.hides is None or each.name in limits or each.replies < usual.get(each.name, 0):
            continue
        if any(name == SLOWDOWN or name.startswith(each.hides) for name in limits):
            return answer._replace(outcome="skipped", reason=f"it fails otherwise: {each.example}")
    return answer


def with_rate(failing_end: CommitAnswer, limits: Mapping[str, float]) -> CommitAnswer:
    """If no symptom has as many replies as there were rounds, some rounds showed none."""
    counts = [each.replies for each in failing_end.symptoms if each.name in limits]
    is_rare = SLOWDOWN not in limits and max(counts) < failing_end.rounds
    return failing_end._replace(failed_rounds=max(counts) if is_rare else 0)


def held_against(answer: CommitAnswer, failing_end: CommitAnswer) -> CommitAnswer:
    """A commit that fails without showing the bug that is looked for tells nothing of that bug."""
    if (answer.outcome, failing_end.outcome) == ("failed", "bug"):
        return answer._replace(outcome="skipped", reason=f"it fails otherwise: {answer.reason}")
    return answer


def budget_for(failing_end: CommitAnswer, usual: RoundBudget) -> RoundBudget:
    """Enough that a commit with the same fault is unlikely to pass, even if that is rare."""
    rounds, boots = usual.least, usual.boots
    if 0 < failing_end.failed_rounds < failing_end.rounds:
        needed = rounds_needed(failing_end.failed_rounds, failing_end.rounds)
        rounds = max(rounds, needed or MOST_ROUNDS)
    if boots > 1 and failing_end.boots > 1:  # a run ends with the first boot that fails
        boots *= _MOST_BOOTS_FACTOR
    return usual._replace(least=rounds, boots=boots)
