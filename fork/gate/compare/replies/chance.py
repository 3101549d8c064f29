"""Two runs can agree by chance on a value that has few others to choose from, such as a worker's
number or a count of milliseconds. The other requests to the same route then show it as noise."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

_LEAST_VARYING = 3  # requests at which the field varied
_MOST_DEVIATING = 3  # for each of those: requests race for a counter more in some boots
_MOST_VALUES = 64  # remembered; with more, a chance agreement on a text is unlikely
_LONGEST_VALUE = 80
_PLAUSIBLE = 0.01  # chance agreements to expect among all the requests
_NUMBER = re.compile(r"(-?\d{1,18}(?:\.(\d{1,18}))?)[a-zµ]{0,2}")  # with a unit, as in 12ms


@dataclass
class Values:
    """Some values of one field, in memory that does not grow with them."""

    texts: set[str] = field(default_factory=set)
    is_complete: bool = True
    all_numbers: bool = True
    low: float = float("inf")
    high: float = -float("inf")
    decimals: int = 0

    def add(self, values: Iterable[Any]) -> None:
        for text in map(str, values):
            if len(text) <= _LONGEST_VALUE and len(self.texts) < _MOST_VALUES:
                self.texts.add(text)
            self.is_complete &= text in self.texts
            if number := _NUMBER.fullmatch(text):
                self.low, self.high = (
                    min(self.low, float(number[1])),
                    max(self.high, float(number[1])),
                )
                self.decimals = max(self.decimals, len(number[2] or ""))
            self.all_numbers &= number is not None


def is_chance(varying: int, varied: Values, deviating: int, agreed: Values) -> bool:
    """The field varied at `varying` places. At `deviating` others the baseline agreed on a value
    and the candidate had another. If all are draws of one die, that is rarer than the first."""
    if varying < _LEAST_VARYING or deviating > _MOST_DEVIATING * varying:
        return False
    if agreed.is_complete and agreed.texts <= varied.texts:
        return True
    if not (varied.all_numbers and agreed.all_numbers and varied.texts):
        return False
    width = varied.high - varied.low
    unit = 10.0**-varied.decimals
    margin = 2 * width / varying + unit
    is_within = varied.low - margin <= agreed.low and agreed.high <= varied.high + margin
    return is_within and varying >= _PLAUSIBLE * width / unit
