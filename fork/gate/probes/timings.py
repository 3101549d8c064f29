"""Percentiles of any number of measurements, in memory that does not grow with them."""

import math
from collections import Counter
from dataclasses import dataclass, field

from fork.ledger.measurements import Percentiles

_STEP = 1.005  # from one bucket to the next, so a percentile is within 0.25%
_SMALLEST = 1e-9


@dataclass
class Histogram:
    _counts: Counter[int] = field(default_factory=Counter)

    def __add__(self, other: "Histogram") -> "Histogram":
        return Histogram(self._counts + other._counts)

    def add(self, value: float) -> None:
        self._counts[round(math.log(max(value, _SMALLEST), _STEP))] += 1

    def median(self) -> float | None:
        return self._percentile(50) if self._counts else None

    def trimmed_mean(self) -> float:
        """The mean without the lowest and the highest fifth, which is steadier than the median."""
        cut = (total := self._counts.total()) // 5
        weighted, below = 0.0, 0
        for bucket, count in sorted(self._counts.items()):
            kept = min(below + count, total - cut) - max(below, cut)
            weighted, below = weighted + max(kept, 0) * _STEP**bucket, below + count
        return weighted / max(total - 2 * cut, 1)

    def percentiles(self) -> Percentiles | None:
        return Percentiles(self._percentile(50), self._percentile(95)) if self._counts else None

    def _percentile(self, percent: int) -> float:
        """By nearest rank, to four digits."""
        left = math.ceil(self._counts.total() * percent / 100)
        for bucket in sorted(self._counts):
            if (left := left - self._counts[bucket]) <= 0:
                break
        return float(f"{_STEP**bucket:.4g}")
