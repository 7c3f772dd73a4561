"""Models for counts: a proportion, and the association in a two-way table.

References
----------
Gunel and Dickey (1974), Biometrika 61, 545-557.
Jamil, Ly, Morey, Love, Marsman and Wagenmakers (2017), Behavior Research Methods 49, 638-652.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.special import betaln, expit, gammaln, log_expit, logit

from ..arrays import Floats
from .one_effect import NEARBY, EffectModel
from .quadrature import Anchor, integrate, log_sum_exp


def _log_beta_kernel(successes: float, failures: float, log_odds: Floats) -> Floats:
    return successes * log_expit(log_odds) + failures * log_expit(-log_odds)


def _beta_anchor(a: float, b: float) -> Anchor:
    return math.log(a / b), math.sqrt(1 / a + 1 / b)


@dataclass(frozen=True, kw_only=True)
class ProportionModel(EffectModel):
    """`k` of `n`, on the log odds about `p0`. The prior is beta(a, b), or logistic if `scale` is given."""

    k: float
    n: float
    p0: float
    a: float = 1.0
    b: float = 1.0
    location: float = 0.0
    scale: float | None = None

    def log_ratio(self, x: Floats) -> Floats:
        return _log_beta_kernel(self.k, self.n - self.k, x + logit(self.p0)) - self._log_null

    def log_prior(self, x: Floats) -> Floats:
        if self.scale is None:
            return _log_beta_kernel(self.a, self.b, x + logit(self.p0)) - betaln(self.a, self.b)
        return _log_beta_kernel(1, 1, (x - self.location) / self.scale) - math.log(self.scale)

    def shortcut(self) -> float | None:
        if self.scale is not None or self.alternative != "two-sided":
            return None
        log_marginal = betaln(self.a + self.k, self.b + self.n - self.k) - betaln(self.a, self.b)
        return float(log_marginal - self._log_null)

    def to_effect(self, x: Floats) -> Floats:
        return expit(x + logit(self.p0))

    def log_slope(self, x: Floats) -> Floats:
        return _log_beta_kernel(1, 1, x + logit(self.p0))

    @property
    def is_symmetric(self) -> bool:
        return (self.a == self.b and self.p0 == 0.5) if self.scale is None else self.location == 0

    @property
    def prior_anchor(self) -> Anchor:
        if self.scale is not None:
            return self.location, 1.8 * self.scale
        centre, width = _beta_anchor(self.a, self.b)
        return centre - logit(self.p0), min(1.3 * width, 2.0)

    @property
    def anchors(self) -> list[Anchor]:
        centre, width = _beta_anchor(self.a + self.k, self.b + self.n - self.k)
        return [self.prior_anchor, (centre - logit(self.p0), width)]

    @property
    def setting(self) -> tuple[str, float, float]:
        if self.scale is None:
            return "Beta prior concentration, a + b", self.a + self.b, 20.0
        return "Logistic prior scale", self.scale, 1.5

    def with_setting(self, value: float) -> Self:
        if self.scale is None:
            mean = self.a / (self.a + self.b)
            return replace(self, a=value * mean, b=value * (1 - mean))
        return replace(self, scale=value)

    @property
    def _log_null(self) -> float:
        return self.k * math.log(self.p0) + (self.n - self.k) * math.log1p(-self.p0)


def log_association(counts: Floats, sampling: str, concentration: float) -> float:
    """Give log BF10 for association against independence, under Gunel and Dickey's priors."""
    if sampling == "columns":
        return log_association(counts.T, "rows", concentration)
    if sampling == "both":
        return _log_association_given_margins(counts, concentration)
    rows, columns = counts.shape
    by_row, by_column = counts.sum(axis=1), counts.sum(axis=0)
    # Under independence each margin loses the degrees of freedom of the association.
    row_prior = columns * concentration - (0 if sampling == "rows" else columns - 1)
    column_prior = rows * concentration - (rows - 1)
    log_bf10 = (
        log_dirichlet_ratio(counts.ravel(), concentration)
        - log_dirichlet_ratio(by_row, row_prior)
        - log_dirichlet_ratio(by_column, column_prior)
    )
    if sampling == "none":
        total, shape, lost = counts.sum(), counts.size * concentration, (rows - 1) * (columns - 1)
        log_bf10 += gammaln(total + shape) - gammaln(shape) - lost * math.log1p(total / shape)
        log_bf10 -= gammaln(total + shape - lost) - gammaln(shape - lost)
    return float(log_bf10)


def log_dirichlet_ratio(counts: Floats, concentration: float | Floats) -> float:
    """Give the log probability of one sequence with these counts under a Dirichlet prior."""
    total = np.mean(concentration) * len(counts)
    cells = (gammaln(counts + concentration) - gammaln(concentration)).sum()
    return cells - gammaln(counts.sum() + total) + gammaln(total)


def _log_association_given_margins(counts: Floats, concentration: float) -> float:
    cells = counts.ravel()
    shifts = np.arange(-min(cells[0], cells[3]), min(cells[1], cells[2]) + 1)
    tables = cells + shifts[:, None] * np.array([1, -1, -1, 1])  # every table with these margins
    under_null = -gammaln(tables + 1).sum(axis=1)
    under_alternative = under_null + gammaln(tables + concentration).sum(axis=1)
    ratios = under_alternative - log_sum_exp(under_alternative) - under_null + log_sum_exp(under_null)
    return float(ratios[shifts == 0][0])


def _log_odds_ratio_density(shapes: Floats, x: Floats) -> Floats:
    """Give the log density of the difference between the log odds of two beta variables."""
    first, second = shapes
    (centre1, width1), (centre2, width2) = _beta_anchor(*first), _beta_anchor(*second)

    def log_product(difference: float, log_odds: Floats) -> Floats:
        upper = _log_beta_kernel(first[0], first[1], log_odds)
        return upper + _log_beta_kernel(second[0], second[1], log_odds - difference)

    # Beyond this the density is far below anything that counts, and need only keep falling.
    reach = abs(centre1 - centre2) + 60
    nearest = np.clip(x, -reach, reach)
    places, index = np.unique(nearest, return_inverse=True)
    logs = [
        integrate(partial(log_product, place), [(centre1, width1), (centre2 + place, width2)]).log_value
        for place in places
    ]
    return np.array(logs)[index] - np.abs(x - nearest) - betaln(*first) - betaln(*second)


@dataclass(frozen=True, kw_only=True)
class TableModel(EffectModel):
    """A two-way table. The effect, which only a 2 × 2 table has, is the log odds ratio."""

    counts: Floats
    sampling: str
    concentration: float

    def log_ratio(self, x: Floats) -> Floats:
        return self.log_joint(x) - self.log_prior(x)

    def log_joint(self, x: Floats) -> Floats:
        # Scaled so that its integral is the two-sided Bayes factor, of which each side gets its share.
        return self._two_sided + _log_odds_ratio_density(self.counts + self.concentration, x)

    def log_prior(self, x: Floats) -> Floats:
        return _log_odds_ratio_density(np.full((2, 2), self.concentration), x)

    def shortcut(self) -> float | None:
        return self._two_sided if self.alternative == "two-sided" else None

    @property
    def prior_anchor(self) -> Anchor:
        return 0.0, 2 / math.sqrt(self.concentration)

    @property
    def anchors(self) -> list[Anchor]:
        shapes = (self.counts + self.concentration).ravel()
        return [(float(np.log(shapes) @ [1, -1, -1, 1]), math.sqrt((1 / shapes).sum()))]

    @property
    def setting(self) -> tuple[str, float, float]:
        return "Dirichlet prior concentration", self.concentration, 10.0

    def with_setting(self, value: float) -> Self:
        return replace(self, concentration=value)

    def _settings(self, used: float, limit: float) -> Floats:
        return np.union1d(np.geomspace(1, max(limit, 1.2 * used), 20), [used])

    def _nearby(self, used: float) -> Floats:
        return used * NEARBY[used * NEARBY >= 1]

    @property
    def _two_sided(self) -> float:
        return log_association(self.counts, self.sampling, self.concentration)
