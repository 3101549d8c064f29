"""What one run says of its commit, and how many rounds a pass needs. Pure functions."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from fork.gate.decide.sampling import MOST_ROUNDS, rounds_needed
from fork.gate.plan.comparisons import RoundBudget
from fork.ledger.receipts import ArmResult

_MOST_BOOTS_FACTOR = 4  # as in the gate: a boot can take minutes


class Answer(NamedTuple):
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
    differences: Sequence[tuple[str, str]] = ()  # from the baseline: a name, and an example
    is_resumed: bool = False

    @property
    def passes(self) -> bool | None:
        return None if self.outcome == "skipped" else self.outcome == "passed"


def answer_of(commit: str, arm: ArmResult, probe: str) -> Answer:
    skipped = Answer(commit, "skipped", release=arm.tag, log=arm.log, hint=arm.hint)
    if arm.state != "ran" or (tried := arm.probe(probe)) is None:
        return skipped._replace(reason=next(iter(arm.failures), "the probe was not sent"))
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


def compared_answer_of(commit: str, arm: ArmResult, probe: str) -> Answer:
    """Only the comparison counts, and not what the probe itself expects."""
    tried = arm.probe(probe)
    if not (tried and tried.booted and tried.comparison) or tried.cut_off_by:
        return answer_of(commit, arm, probe)._replace(outcome="skipped")
    found = tried.comparison
    answer = Answer(commit, "passed", release=arm.tag, rounds=tried.rounds)
    if found.outcome == "unknown":
        return answer._replace(outcome="skipped", reason=found.reason, log=arm.log, hint=arm.hint)
    differences = [
        (each.name, f"{each.name} was {each.baseline}, is {each.candidate}")
        for each in found.differences
        if not each.accepted
    ]
    if (time := found.slowdown) and time.at_least > time.limit:
        differences.append(("slowdown", f"takes {time.factor:.2f} times as long"))
    return judged_by(answer._replace(differences=differences), dict(differences))


def telling_differences(baseline: Answer, old: Answer, new: Answer) -> set[str]:
    """Those that only one end shows. Two releases may differ in much else, and so may one commit
    from itself."""
    noise, of_old, of_new = ({name for name, _ in x.differences} for x in (baseline, old, new))
    return of_old - of_new - noise or of_new - of_old - noise


def judged_by(answer: Answer, names: Collection[str]) -> Answer:
    """It fails if it shows one of these differences."""
    if answer.outcome == "skipped":
        return answer
    shown = [example for name, example in answer.differences if name in names]
    return answer._replace(outcome="bug" if shown else "passed", reason="".join(shown[:1]))


def held_against(answer: Answer, failing_end: Answer) -> Answer:
    """A commit that fails without showing the bug that is looked for tells nothing of that bug."""
    if (answer.outcome, failing_end.outcome) == ("failed", "bug"):
        return answer._replace(outcome="skipped", reason=f"it fails otherwise: {answer.reason}")
    return answer


def budget_for(failing_end: Answer, usual: RoundBudget) -> RoundBudget:
    """Enough that a commit with the same fault is unlikely to pass, even if that is rare."""
    rounds, boots = usual.least, usual.boots
    if 0 < failing_end.failed_rounds < failing_end.rounds:
        needed = rounds_needed(failing_end.failed_rounds, failing_end.rounds)
        rounds = max(rounds, needed or MOST_ROUNDS)
    if boots > 1 and failing_end.boots > 1:  # a run ends with the first boot that fails
        boots *= _MOST_BOOTS_FACTOR
    return usual._replace(least=rounds, boots=boots)
