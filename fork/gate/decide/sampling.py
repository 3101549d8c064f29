"""How many clean rounds show that a bug is gone, when it may strike only sometimes.

If the candidate had the bug as the control does, then whatever its rate, each way to spread the
control's failures over both arms' rounds would be as likely as any other. The chance of a miss is
the share of those ways that leave the candidate clean: Fisher's exact test.
"""

from bisect import bisect_left
from math import exp, lgamma

MISS_LIMIT = 0.01
MOST_ROUNDS = 10_000


def miss_chance(bug_rounds: int, control_rounds: int, clean_rounds: int) -> float:
    def log_ways(rounds: int) -> float:
        return lgamma(rounds + 1) - lgamma(rounds - bug_rounds + 1)

    return round(exp(log_ways(control_rounds) - log_ways(control_rounds + clean_rounds)), 10)


def rounds_needed(bug_rounds: int, control_rounds: int) -> int | None:
    """None if even MOST_ROUNDS would not do."""

    def suffices(rounds: int) -> bool:
        return miss_chance(bug_rounds, control_rounds, rounds) < MISS_LIMIT

    rounds = bisect_left(range(MOST_ROUNDS + 1), True, key=suffices)
    return rounds if rounds <= MOST_ROUNDS else None
