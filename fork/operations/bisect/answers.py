"""What one run says of its commit, and how many rounds a pass needs. Pure functions."""

from collections.abc import Sequence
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
