"""Is the candidate slower than it may be, beyond doubt?

Times within one boot share its luck, so each boot counts as one measurement. It is divided by the
baseline's boot next to it, which cancels the machine's drift. Wilcoxon's exact signed-rank test
then bounds the ratio. It assumes no distribution, and is not swayed by how far out one boot is.
"""

from collections.abc import Sequence
from functools import cache
from itertools import combinations_with_replacement
from math import sqrt
from statistics import median

from fork.ledger.measurements import Slowdown

DOUBT = 0.05
_DOUBT_TO_STOP = 0.02  # less, since this is asked after every boot
BOOTS_APART = 6  # for an arm that cannot take turns with the other, and so cannot stop early
LEAST_BOOTS = 3
MOST_BOOTS = 40  # only a close call takes so many; half as many can miss a doubling in noise


def measure(baseline: Sequence[float], candidate: Sequence[float], limit: float) -> Slowdown:
    """Each list has the seconds of a typical round, for each boot."""
    ratios = _ratios(baseline, candidate)
    return Slowdown(
        limit,
        factor=round(median(_means(ratios)), 3),
        at_least=round(_bounds(ratios, DOUBT)[0], 3),
        baseline=round(median(baseline), 7),
        candidate=round(median(candidate), 7),
        boots=len(ratios),
    )


def is_settled(baseline: Sequence[float], candidate: Sequence[float], limit: float) -> bool:
    """Whether more boots would be unlikely to change the answer."""
    if len(ratios := _ratios(baseline, candidate)) < LEAST_BOOTS:
        return False
    at_least, at_most = _bounds(ratios, _DOUBT_TO_STOP)
    is_not_halfway = max(ratios) <= sqrt(limit)
    return is_not_halfway or not at_least <= limit < at_most


def _ratios(baseline: Sequence[float], candidate: Sequence[float]) -> list[float]:
    return [new / old for old, new in zip(baseline, candidate, strict=False)]


def _means(ratios: Sequence[float]) -> list[float]:
    """Of every two, and of each with itself. The test's bounds are among these."""
    return sorted(sqrt(one * other) for one, other in combinations_with_replacement(ratios, 2))


def _bounds(ratios: Sequence[float], doubt: float) -> tuple[float, float]:
    means, rank = _means(ratios), _critical_rank(len(ratios), doubt)
    return (means[rank], means[-1 - rank]) if rank >= 0 else (0.0, float("inf"))


@cache
def _critical_rank(boots: int, doubt: float) -> int:
    """The largest sum of ranks that may be on the wrong side; -1 if even none would not do."""
    ways = [1] + [0] * (boots * (boots + 1) // 2)  # to pick ranks that have each sum
    for rank in range(1, boots + 1):
        for total in reversed(range(rank, len(ways))):
            ways[total] += ways[total - rank]
    left = doubt * 2**boots
    return next(total for total, count in enumerate(ways) if (left := left - count) < 0) - 1
