"""Likelihoods for correlations, on Fisher's scale ζ = atanh ρ, under a stretched beta prior on ρ.

References
----------
Ly, Marsman and Wagenmakers (2018), Statistica Neerlandica 72, 4-13.
van Doorn, Ly, Marsman and Wagenmakers (2018), The American Statistician 72, 303-308.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from ..arrays import Floats
from .one_effect import EffectModel
from .quadrature import Anchor

_SERIES_FROM = 40  # from this n on, 12 terms of Hotelling's series leave an error below 1e-12
_ORDERS = np.arange(12.0)


def log_cosh(x: Floats) -> Floats:
    """Give log cosh x, to full precision near 0 and without overflow."""
    size = np.abs(x)
    capped = np.minimum(size, 30)
    return np.log1p(2 * np.sinh(capped / 2) ** 2) + (size - capped)


def log_pearson_closed_form(r: Floats, n: Floats, width: float) -> Floats:
    """Give the two-sided log BF10, or NaN where its series would converge slowly."""
    shape = 1 / width
    square = np.where((r * r <= 0.85) & (shape <= 20), r * r, np.nan)
    series = special.hyp2f1(shape + 0.5, shape + 0.5, shape + n / 2, square)
    areas = special.poch(shape, 0.5) / special.poch(shape + (n - 1) / 2, 0.5)
    return np.log(areas * series) + (shape + 1 - n / 2) * np.log1p(-square)


@dataclass(frozen=True, kw_only=True)
class PearsonModel(EffectModel):
    """The exact likelihood of Pearson's r, in Hotelling's form."""

    r: float
    n: float
    width: float

    def log_ratio(self, x: Floats) -> Floats:
        observed = np.arctanh(self.r)
        misfit = log_cosh(x - observed) - log_cosh(observed)
        series = self._series((1 + self.r * np.tanh(x)) / 2) / self._series(np.array(0.5))
        return np.log(series) - (self.n - 1.5) * misfit - 0.5 * log_cosh(x)

    def log_prior(self, x: Floats) -> Floats:
        return -2 / self.width * log_cosh(x) - special.betaln(0.5, 1 / self.width)

    def shortcut(self) -> float | None:
        if self.alternative != "two-sided":
            return None
        log_bf10 = float(log_pearson_closed_form(np.array(self.r), np.array(self.n), self.width))
        return None if math.isnan(log_bf10) else log_bf10

    def to_effect(self, x: Floats) -> Floats:
        return np.tanh(x)

    def log_slope(self, x: Floats) -> Floats:
        return -2 * log_cosh(x)

    @property
    def prior_anchor(self) -> Anchor:
        return 0.0, math.sqrt(min(self.width, 1.0))

    @property
    def anchors(self) -> list[Anchor]:
        width = (self.n + 2 / self.width) ** -0.5
        # The second is for an r on the wrong side, where the posterior falls steeply from 0.
        return [(math.atanh(self.r), width), (0.0, width / (1 + abs(self.r) * math.sqrt(self.n)))]

    @property
    def setting(self) -> tuple[str, float, float]:
        return "Stretched beta prior width", self.width, 2.0

    def with_setting(self, value: float) -> Self:
        return replace(self, width=value)

    def _series(self, x: Floats) -> Floats:
        """Give 2F1(1/2, 1/2; n - 1/2; x), for which SciPy overflows at large n near x = 1."""
        if self.n < _SERIES_FROM:
            return special.hyp2f1(0.5, 0.5, self.n - 0.5, x)
        terms = np.cumprod((_ORDERS + 0.5) ** 2 / ((_ORDERS + 1) * (_ORDERS + self.n - 0.5)))
        return 1 + x * np.polyval(terms[::-1], x)


@dataclass(frozen=True, kw_only=True)
class KendallModel(PearsonModel):
    """The normal approximation to Kendall's statistic. `r` is tau, and τ = (2 / π) asin ρ."""

    def log_ratio(self, x: Floats) -> Floats:
        statistic = self.r * math.sqrt(9 * self.n * (self.n - 1) / (4 * self.n + 10))
        expected = 1.5 * math.sqrt(self.n) * self.to_effect(x)
        return expected * (statistic - expected / 2)

    def shortcut(self) -> float | None:
        return None

    def to_effect(self, x: Floats) -> Floats:
        return 4 / np.pi * np.arctan(np.tanh(x / 2))

    def log_slope(self, x: Floats) -> Floats:
        return math.log(2 / math.pi) - log_cosh(x)

    @property
    def prior_anchor(self) -> Anchor:
        return 0.0, 1.6 * super().prior_anchor[1]

    @property
    def anchors(self) -> list[Anchor]:
        (_, width), at_null = super().anchors
        return [(math.asinh(math.tan(math.pi * self.r / 2)), width), at_null]
