"""The values that a numeric column can take, as far as its observed values show."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..designs.values import Codes

FEW_VALUES = 12  # numbers with no more different values are a rating scale or a small count
_DIVISIONS = (*range(1, 13), 20, *(10**power for power in range(2, 7)))  # means of items, and decimals


@dataclass(frozen=True)
class ValueRange:
    low: float
    high: float
    divisions: int  # the values are whole multiples of 1 / divisions, unless it is 0
    levels: Floats | None = None  # of a rating: all its values

    @property
    def step(self) -> float:
        return 1 / self.divisions if self.divisions else 0.0

    def rounded(self, values: Floats) -> Floats:
        return np.round(values * self.divisions) / self.divisions if self.divisions else values

    def nearest(self, values: Floats) -> Floats:
        """The nearest possible values."""
        if self.levels is not None:
            return self.levels[np.searchsorted((self.levels[1:] + self.levels[:-1]) / 2, values)]
        return self.rounded(values).clip(self.low, self.high)


def scale_of_levels(levels: Floats) -> ValueRange:
    return ValueRange(levels[0], levels[-1], _divisions(levels), levels)


def read_scale(known: Floats) -> ValueRange:
    """Positive numbers stay so, proportions stay below 1, and values that pile up at an end mark a bound."""
    values, counts = np.unique(known, return_counts=True)
    divisions, least, most = _divisions(values), values[0], values[-1]
    is_few = len(values) <= FEW_VALUES and 2 * len(values) <= len(known)
    is_usual_rating = most <= 4 or (least >= 1 and most <= 10)
    if len(values) <= 2 or (is_few and (is_usual_rating or not tails_off(known))):
        # In a small sample with a ceiling, nobody may have given the lowest of five or seven answers.
        lacks_lowest = (
            divisions == 1 and least in (2, 3) and most in (5, 7) and len(values) == most - least + 1
        )
        return scale_of_levels(np.arange(1, most + 1) if lacks_lowest and counts[0] < counts[1] else values)
    low, high = -np.inf, np.inf
    if least == 0 or (_is_bound(values, counts) and not is_few):
        low = least
    elif least > 0:
        low = 1 / divisions if divisions else least / 1000
    if _is_bound(values[::-1], counts[::-1]) or (least >= 0 and most in (1, 100)):
        high = most
    elif least >= 0 and most < 1:
        high = 1 - (1 / divisions if divisions else (1 - most) / 1000)
    return ValueRange(low, high, divisions)


def _divisions(values: Floats) -> int:
    for count in _DIVISIONS:
        if np.ptp(values) * count > 0.5 and np.abs(values * count - np.round(values * count)).max() < 1e-7:
            return count
    return 0


def _is_bound(values: Floats, counts: Codes) -> bool:
    """Whether the first of these values is no rarer than its neighbours, or a whole end of fractions."""
    is_round = values[0] % 1 == 0 and (values % 1).any()  # as of a mean of ratings
    return bool(counts[0] >= (2 if is_round else max(4, 0.01 * counts.sum(), counts[1:3].max())))


def tails_off(known: Floats) -> bool:
    """Whether whole numbers start near zero and thin out towards the largest, as counts do."""
    least, most = known.min(), known.max()
    is_thin = np.sum(known == most) <= max(3, 0.04 * len(known)) and known.mean() < 0.47 * (least + most)
    return bool(
        least >= 0 and is_thin and not (known % 1).any() and np.median(np.diff(np.unique(known))) == 1
    )
