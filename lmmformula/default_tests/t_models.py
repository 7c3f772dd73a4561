"""Likelihoods and priors for a standardised effect size δ.

References
----------
Gronau, Ly and Wagenmakers (2020), The American Statistician 74, 137-143.
Rouder and Morey (2011), Psychonomic Bulletin & Review 18, 682-689.
Morey and Rouder (2011), Psychological Methods 16, 406-419.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..arrays import Floats
from ..errors import PriorError
from .array_inputs import as_scale
from .one_effect import EffectModel
from .quadrature import Anchor, log_sum_exp
from .zellner_siow import log_jzs

# Trapezoid nodes in SDs from the mode, stretched for the long left tail at one degree of freedom.
_STEPS = np.arange(-11, 7.5, 0.35)
_OFFSETS, _STRETCH = 4 * np.sinh(_STEPS / 4), np.cosh(_STEPS / 4)
_SIGNS = {"greater": 1, "less": -1}


@dataclass(frozen=True)
class EffectSizePrior:
    """Student's t: a Cauchy when `df` is 1, and a normal when it is infinite."""

    scale: float
    location: float = 0.0
    df: float = 1.0

    @property
    def family(self) -> str:
        return {1: "Cauchy", math.inf: "Normal"}.get(self.df, "Student-t")

    @property
    def is_jzs(self) -> bool:
        return self.df == 1 and self.location == 0

    def log_density(self, x: Floats) -> Floats:
        z, df = (x - self.location) / self.scale, self.df
        if df == math.inf:
            return -0.5 * (z**2 + math.log(2 * math.pi * self.scale**2))
        constant = math.lgamma((df + 1) / 2) - math.lgamma(df / 2) - 0.5 * math.log(df * math.pi)
        return constant - math.log(self.scale) - (df + 1) / 2 * np.log1p(z**2 / df)

    def __str__(self) -> str:
        df = f", df = {self.df:g}" if self.family == "Student-t" else ""
        return f"{self.family}({self.location:g}, {float(f'{self.scale:.3g}'):g}{df})"


def read_effect_prior(prior: float | str) -> EffectSizePrior:
    """A number is the scale of a Cauchy distribution."""
    if not isinstance(prior, str):
        return EffectSizePrior(as_scale(prior))
    from .prior_text import read_prior

    name, (*df, location, scale) = read_prior(prior, ("cauchy", "normal", "student_t"))
    if df and df[0] < 1:
        raise PriorError(f"the prior '{prior}' needs at least 1 degree of freedom.")
    scale = as_scale(scale, "the prior's scale")
    return EffectSizePrior(scale, location, df[0] if df else {"cauchy": 1, "normal": math.inf}[name])


def log_jzs_of_t(t: Floats, df: Floats, size: Floats, scale: float, alternative: str) -> Floats:
    """Give log BF10 under a centred Cauchy prior, or NaN where `TModel` must integrate over δ."""
    side = None if alternative == "two-sided" else np.sign(t) * _SIGNS[alternative]
    return log_jzs(t**2 / df, df + 1, 1, size * scale**2, side)


def log_noncentral_ratio(t: float, df: float, shift: Floats) -> Floats:
    """Give the log of a noncentral t density over the central one.

    The ratio is exp(-shift²/2) E[exp(a w)], where w has a chi distribution with df + 1 degrees of
    freedom and a = shift t / sqrt(df + t²). That has positive terms only, whereas the usual pair of
    hypergeometric functions cancels when the shift and t differ in sign.
    """
    m = df + 1
    a = shift * (t / math.sqrt(df + t * t))
    log_mode = np.arcsinh(a / (2 * math.sqrt(m)))  # of w, relative to its place at a = 0
    mode = math.sqrt(m) * np.exp(log_mode)
    # Two spellings of (a * mode - shift²) / 2, each free of cancellation on its side.
    twice_peak = np.where(a > 0, a * m / mode - shift**2 * (df / (df + t * t)), a * mode - shift**2)
    return twice_peak / 2 + m * log_mode + _log_area(m, mode) - _log_area(m, np.sqrt(m))


def _log_area(m: float, mode: Floats) -> Floats:
    width = 1 / np.sqrt(m + mode**2)
    x = width[..., None] * _OFFSETS
    growth = np.expm1(x)
    return np.log(width * (np.exp(m * (x - growth) - 0.5 * (mode[..., None] * growth) ** 2) @ _STRETCH))


@dataclass(frozen=True, kw_only=True)
class EffectSizeModel(EffectModel):
    """A likelihood for δ, with its prior."""

    prior: EffectSizePrior

    def log_prior(self, x: Floats) -> Floats:
        return self.prior.log_density(x)

    @property
    def is_symmetric(self) -> bool:
        return self.prior.location == 0

    @property
    def prior_anchor(self) -> Anchor:
        return self.prior.location, self.prior.scale

    @property
    def anchors(self) -> list[Anchor]:
        return [self.prior_anchor, self._estimate]

    @property
    def setting(self) -> tuple[str, float, float]:
        return f"{self.prior.family} prior scale", self.prior.scale, 1.5

    def with_setting(self, value: float) -> Self:
        return replace(self, prior=replace(self.prior, scale=value))

    @property
    @abstractmethod
    def _estimate(self) -> Anchor:
        """Where the likelihood lies."""


@dataclass(frozen=True, kw_only=True)
class TModel(EffectSizeModel):
    """One or more independent t statistics that share δ. `size` is the effective sample size."""

    t: Floats
    df: Floats
    size: Floats

    def log_ratio(self, x: Floats) -> Floats:
        total = np.zeros_like(x)
        for t, df, size in zip(self.t, self.df, self.size, strict=True):
            total += log_noncentral_ratio(t, df, x * math.sqrt(size))
        return total

    def shortcut(self) -> float | None:
        if len(self.t) > 1 or not self.prior.is_jzs:
            return None
        log_bf10 = float(log_jzs_of_t(self.t, self.df, self.size, self.prior.scale, self.alternative)[0])
        return None if math.isnan(log_bf10) else log_bf10

    @property
    def _estimate(self) -> Anchor:
        precision = self.size / (1 + self.t**2 / (2 * self.df))
        return np.average(self.t / np.sqrt(self.size), weights=precision), precision.sum() ** -0.5


@dataclass(frozen=True, kw_only=True)
class UnequalVariancesModel(TModel):
    """Two groups with Jeffreys's prior on each variance; δ is in units of the root mean variance.

    Given the ratio of the variances this is an ordinary t-test. The arrays hold that test on a grid
    of ratios, and `log_weights` the ratios' posterior probabilities under the null.
    """

    log_weights: Floats
    estimate: Anchor

    def log_ratio(self, x: Floats) -> Floats:
        total = np.full_like(x, -np.inf)
        for t, df, size, log_weight in zip(self.t, self.df, self.size, self.log_weights, strict=True):
            total = np.logaddexp(total, log_weight + log_noncentral_ratio(t, df, x * math.sqrt(size)))
        return total

    def shortcut(self) -> float | None:
        if not self.prior.is_jzs:
            return None
        by_ratio = log_jzs_of_t(self.t, self.df, self.size, self.prior.scale, self.alternative)
        return None if np.isnan(by_ratio).any() else float(log_sum_exp(self.log_weights + by_ratio))

    @property
    def _estimate(self) -> Anchor:
        return self.estimate


def tabulate_variance_ratios(
    difference: float, variances: Sequence[float], counts: Sequence[int], farthest_effect: float
) -> dict[str, Floats]:
    """Give the arrays of an `UnequalVariancesModel` whose hypotheses reach δ = `farthest_effect`."""
    (var1, var2), (n1, n2) = variances, counts
    df = n1 + n2 - 2
    width = math.sqrt(2 / (n1 - 1) + 2 / (n2 - 1))
    # A misfit of the means is absorbed by one variance or the other, which bounds the ratio.
    misfit = (abs(difference) + farthest_effect * math.sqrt(var1 + var2)) ** 2
    first = math.log(var1 / (var2 + misfit)) - 7 * width - 36 / (n2 - 1)
    last = math.log((var1 + misfit) / var2) + 7 * width + 36 / (n1 - 1)
    log_ratio = np.arange(first, last, min(0.5, 0.6 * width))
    share1, share2 = 2 / (1 + np.exp(-log_ratio)), 2 / (1 + np.exp(log_ratio))
    size = 1 / (share1 / n1 + share2 / n2)
    squares = (n1 - 1) * var1 / share1 + (n2 - 1) * var2 / share2
    log_weights = 0.5 * (
        np.log(size)
        - (n1 - 1) * np.log(share1)
        - (n2 - 1) * np.log(share2)
        - (df + 1) * np.log(squares + difference**2 * size)
    )
    return {
        "t": difference * np.sqrt(size * df / squares),
        "df": np.full_like(size, df),
        "size": size,
        "log_weights": log_weights - log_sum_exp(log_weights),
    }
