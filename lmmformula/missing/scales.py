"""The values that a numeric column can take, as far as its observed values show."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats

FEW_VALUES = 12  # numbers with no more different values are a rating scale or a small count
_DIVISIONS = (*range(1, 13), 20, *(10**power for power in range(2, 7)))  # means of items, and decimals


@dataclass(frozen=True)
class Scale:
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


def scale_of_levels(levels: Floats) -> Scale:
    return Scale(levels[0], levels[-1], _divisions(levels), levels)


def read_scale(known: Floats) -> Scale:
    """Positive numbers stay so, proportions stay below 1, and values that pile up at an end mark a bound."""
    values, counts = np.unique(known, return_counts=True)
    divisions, least, most = _divisions(values), values[0], values[-1]
    is_few = len(values) <= FEW_VALUES and 2 * len(values) <= len(known)
    if len(values) <= 2 or (is_few and not (divisions == 1 and _is_count(values, counts))):
        return scale_of_levels(values)
    low, high = -np.inf, np.inf
    if least == 0 or (_is_pile(counts[0], counts[1]) and not is_few):
        low = least
    elif least > 0:
        low = 1 / divisions if divisions else least / 1000
    if _is_pile(counts[-1], counts[-2]) or (least >= 0 and most in (1, 100)):
        high = most
    elif least >= 0 and most < 1:
        high = 1 - (1 / divisions if divisions else (1 - most) / 1000)
    return Scale(low, high, divisions)


def _divisions(values: Floats) -> int:
    for count in _DIVISIONS:
        if np.ptp(values) * count > 0.5 and np.abs(values * count - np.round(values * count)).max() < 1e-7:
            return count
    return 0


def _is_pile(at_end: int, beside: int) -> bool:
    return at_end >= max(4, 2 * beside)


def _is_count(values: Floats, counts: Floats) -> bool:
    """A count thins out towards its largest value, which is not where rating scales usually end."""
    least, most = values[0], values[-1]
    is_usual_scale = most <= 4 or (most == 10 and values[-2] == 9) or (least >= 1 and most <= 9)
    is_thin = counts[-1] <= max(3, 0.02 * counts.sum()) and np.median(np.diff(values)) == 1
    return bool(least >= 0 and is_thin and not is_usual_scale)
