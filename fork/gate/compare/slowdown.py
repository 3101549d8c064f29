"""Is the candidate slower than it may be, beyond doubt?

Times within one boot share its luck, so each boot counts as one measurement. The candidate's boots
are ranked against the baseline's by the exact Mann-Whitney test, which assumes no distribution and
is not swayed by how far out one boot is.
"""

from collections.abc import Sequence
from functools import cache
from math import comb
from statistics import median

from fork.ledger.measurements import Slowdown

DOUBT = 0.01
BOOTS_APART = 6  # for an arm that cannot take turns with the other, and so cannot stop early
LEAST_BOOTS = 3  # then a candidate that is clearly within its limit can stop
MOST_BOOTS = 15
_DOUBT_TO_STOP = 0.05


def measure(baseline: Sequence[float], candidate: Sequence[float], limit: float) -> Slowdown:
    """Each list has the seconds of a typical round, for each boot."""
    ratios = sorted(new / old for new in candidate for old in baseline)
    rank = _critical_rank(len(baseline), len(candidate), DOUBT)
    return Slowdown(
        limit,
        factor=round(median(ratios), 3),
        at_least=round(ratios[rank], 3) if rank >= 0 else 0.0,
        baseline=round(median(baseline), 7),
        candidate=round(median(candidate), 7),
        boots=min(len(baseline), len(candidate)),
    )


def is_settled(baseline: Sequence[float], candidate: Sequence[float], limit: float) -> bool:
    """Whether more boots would be unlikely to change the answer."""
    if min(len(baseline), len(candidate)) < LEAST_BOOTS:
        return False
    ratios = sorted((new / old for new in candidate for old in baseline), reverse=True)
    at_most = ratios[_critical_rank(len(baseline), len(candidate), _DOUBT_TO_STOP)]
    return at_most <= limit or measure(baseline, candidate, limit).at_least > limit


@cache
def _critical_rank(first: int, second: int, doubt: float) -> int:
    """The most pairs that may be out of order at this doubt; -1 if even none would not do."""
    # The coefficients of a Gaussian binomial count the orders that have so many such pairs.
    orders = [1] + [0] * (first * second)
    for n in range(1, first + 1):
        for pairs in reversed(range(second + n, len(orders))):
            orders[pairs] -= orders[pairs - second - n]
        for pairs in range(n, len(orders)):
            orders[pairs] += orders[pairs - n]
    left = doubt * comb(first + second, first) + 1e-9
    return next(pairs for pairs, count in enumerate(orders) if (left := left - count) < 0) - 1
