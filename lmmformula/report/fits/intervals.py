"""An estimate with its credible interval, as a sentence gives it."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ... import apa
from ...arrays import Floats
from ...posterior.measures import is_steady
from ..tables import format_estimate


@dataclass(frozen=True)
class Estimate:
    value: float
    lower: float
    upper: float
    level: float
    is_bounded: bool = False  # it cannot exceed 1 in size
    is_median: bool = False

    @classmethod
    def of_draws(cls, draws: Floats, level: float, is_bounded: bool = False) -> Self:
        lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2]).tolist()
        if not is_steady(draws):  # the mean of so long a tail can lie outside the interval
            return cls(float(np.median(draws)), lower, upper, level, is_bounded, is_median=True)
        return cls(float(draws.mean()), lower, upper, level, is_bounded)

    @classmethod
    def of_row(cls, row: Any, level: float, is_bounded: bool = False) -> Self:
        return cls(row["estimate"], row["lower"], row["upper"], level, is_bounded)

    @property
    def is_fixed(self) -> bool:
        return self.upper - self.lower <= 1e-12 * abs(self.value)

    @property
    def sign(self) -> int:
        """0 unless the whole interval lies on one side of zero."""
        return (self.lower > 0) - (self.upper < 0)

    @property
    def point(self) -> str:
        return self._format(self.value) + " (median)" * self.is_median

    def __str__(self) -> str:
        if self.is_fixed:
            return f"{self.point} (fixed)"
        ends = f"{self._format(self.lower)}, {self._format(self.upper)}"
        return f"{self.point}, {apa.format_level(self.level)} CrI [{ends}]"

    def _format(self, number: float) -> str:
        spread = abs(self.value) if self.is_fixed else self.upper - self.lower
        return format_measured(number, spread, self.is_bounded)


def format_measured(number: float, spread: float, is_bounded: bool = False) -> str:
    """Round to two digits of `spread`, and to at least two decimals."""
    decimals = apa.decimals_for(spread)
    if is_bounded and decimals <= 8:
        return apa.format_number(number, decimals, bounded=True)
    return format_estimate(number, decimals)
