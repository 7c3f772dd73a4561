"""The probability of the observed ranks, if they are those of normal scores with the effect size δ.

The scores have the means δ/2 and -δ/2 in two groups, or δ in one sample, of which the signs and the ranks of
the sizes are seen. Tied scores can be in any order, so the ranks' probability is an integral over the highest
score of each set of ties. Those cutpoints are drawn as uniform order statistics, and carried to the scale of
the scores by the thresholds of an ordinal probit model that is fitted at δ. The weights of the draws are then
nearly even, and exactly so at δ = 0.

References
----------
van Doorn, Ly, Marsman and Wagenmakers (2020), Journal of Applied Statistics 47, 2984-3006.
Hoff (2007), The Annals of Applied Statistics 1, 265-283.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg, special

from ..arrays import Floats

_LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_MOST_DRAWS, _FEWEST_DRAWS = 16_384, 32
_WORK = 800_000  # draws times cutpoints, at one δ
_TIED_COST = 8  # of a set of ties, beside a single score
_MOST_STEPS = 200
_SPACING, _REACH = 0.1, 6  # of the scores at which quantiles are matched, and how far they go into the tails


@dataclass(frozen=True)
class Ranks:
    """For each distinct value in rising order, its count in the first and in the second group.

    If `is_signed`, the values are sizes, and the groups are the positive and the negative scores. With
    `has_zeros`, the first value is 0, and its scores count as positive although their signs are unknown.
    """

    counts: Floats  # (value, group)
    is_signed: bool = False
    has_zeros: bool = False

    @cached_property
    def sizes(self) -> Floats:
        return self.counts.sum(axis=1)

    @property
    def rates(self) -> Floats:
        """Each group's mean for a unit of δ."""
        return np.array([1.0, -1.0]) / (1 if self.is_signed else 2)

    def null_quantiles(self, shares: Floats) -> Floats:
        return special.ndtri((1 + shares) / 2 if self.is_signed else shares)

    @cached_property
    def null_thresholds(self) -> Floats:
        return self.null_quantiles(self.sizes.cumsum()[:-1] / self.sizes.sum())

    def bounds(self, cuts: Floats) -> tuple[Floats, Floats]:
        """Give each value's interval, from cutpoints along the last axis."""
        end = np.full((*cuts.shape[:-1], 1), np.inf)
        start = -cuts[..., :1] if self.has_zeros else np.zeros_like(end) if self.is_signed else -end
        return np.concatenate([start, cuts], axis=-1), np.concatenate([cuts, end], axis=-1)


@dataclass(frozen=True)
class Thresholds:
    """The ordinal probit model's best thresholds at one δ, with its log likelihood and slope in δ."""

    delta: float
    cuts: Floats
    log_likelihood: float
    slope: float


def fit_thresholds(ranks: Ranks, delta: float, start: Floats | None = None) -> Thresholds:
    """Take Newton's steps. The log likelihood is concave, and its second derivatives are tridiagonal."""
    cuts = ranks.null_thresholds if start is None else start
    height, slope, gradient, curvature = _ordinal_probit(ranks, delta, cuts)
    for _ in range(_MOST_STEPS if len(cuts) else 0):
        step = linalg.solve_banded((1, 1), curvature, gradient)
        if gradient @ step < 1e-5:
            break
        # Stop short of where two thresholds would meet.
        gaps, changes = (np.diff(x, prepend=[0.0] * ranks.is_signed) for x in (cuts, step))
        step *= 1 / max(1, np.max(-changes / gaps, initial=0) / 0.9)
        while (found := _ordinal_probit(ranks, delta, cuts + step))[0] < height - 1e-6:
            step /= 2
        cuts, (height, slope, gradient, curvature) = cuts + step, found
    return Thresholds(delta, cuts, height, slope)


def _ordinal_probit(ranks: Ranks, delta: float, cuts: Floats) -> tuple[float, float, Floats, Floats]:
    """Give the log likelihood, its slope in δ, and its gradient and banded curvature in the cutpoints."""
    low, high = (end[:, None] - delta * ranks.rates for end in ranks.bounds(cuts))
    log_mass, at_low, at_high = _interval(low, high)
    low, high = (np.nan_to_num(end, posinf=0, neginf=0) for end in (low, high))
    pull_low, pull_high, bend_low, bend_high, cross = (
        (ranks.counts * x).sum(axis=1)
        for x in (-at_low, at_high, at_low * (at_low - low), at_high * (at_high + high), -at_low * at_high)
    )
    gradient, curvature = pull_high[:-1] + pull_low[1:], np.zeros((3, len(cuts)))
    curvature[1], curvature[0, 1:], curvature[2, :-1] = (
        bend_high[:-1] + bend_low[1:],
        cross[1:-1],
        cross[1:-1],
    )
    if ranks.has_zeros:
        gradient[0] -= pull_low[0]
        curvature[1, 0] += bend_low[0] - 2 * cross[0]
    slope = (ranks.counts * (at_low - at_high)).sum(axis=0) @ ranks.rates
    return float((ranks.counts * log_mass).sum()), float(slope), gradient, curvature


def _interval(low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
    """Give a standard normal's log mass between two ends, and its density at each over that mass."""
    is_upper = low > 0  # where the lower tail's areas would cancel
    outer, inner = (
        special.log_ndtr(np.where(is_upper, -low, high)),
        special.log_ndtr(np.where(is_upper, -high, low)),
    )
    log_mass = outer + np.log(-np.expm1(np.minimum(inner - outer, -1e-300)))
    return log_mass, *(np.exp(-0.5 * end**2 - _LOG_ROOT_TWO_PI - log_mass) for end in (low, high))


def _match_quantiles(ranks: Ranks, fitted: Thresholds) -> tuple[Floats, Floats]:
    """Give some scores, and those at δ = 0 below which the fitted model puts as many of the observations."""
    reach = np.abs([fitted.delta, *fitted.cuts[:1], *fitted.cuts[-1:]]).max() + _REACH
    grid = np.arange(_SPACING if ranks.is_signed else -reach, reach, _SPACING)
    value, means = np.searchsorted(fitted.cuts, grid), fitted.delta * ranks.rates
    low, high = (end[value, None] for end in ranks.bounds(fitted.cuts))
    start = np.where((ranks.has_zeros & (value == 0))[:, None], -grid[:, None], low)
    within = np.exp(
        _interval(start - means, grid[:, None] - means)[0] - _interval(low - means, high - means)[0]
    )
    below = (ranks.sizes.cumsum() - ranks.sizes)[value] + (ranks.counts[value] * within).sum(axis=1)
    origin = [0.0] * ranks.is_signed
    scores = np.concatenate([origin, fitted.cuts, grid])
    null_scores = np.concatenate(
        [origin, ranks.null_thresholds, ranks.null_quantiles(below / ranks.sizes.sum())]
    )
    order = np.argsort(scores)[np.abs(null_scores[np.argsort(scores)]) < _REACH]
    is_rising = np.diff(np.maximum.accumulate(null_scores[order]), prepend=-np.inf) > 1e-9
    return scores[order][is_rising], null_scores[order][is_rising]


class CutpointDraws:
    """One fixed set of draws, which serves every δ, so that their errors vary smoothly."""

    def __init__(self, ranks: Ranks) -> None:
        self.ranks, sizes = ranks, ranks.sizes
        # A single score is its own cutpoint. The last value has none, and zeros have two ends.
        is_single = sizes == 1
        is_single[-1], is_single[0] = False, is_single[0] and not ranks.has_zeros and len(sizes) > 1
        self._singles, self._tied = np.flatnonzero(is_single), np.flatnonzero(~is_single)
        cost = len(self._singles) + _TIED_COST * len(self._tied)
        self.count = int(np.clip(_WORK // cost, _FEWEST_DRAWS, _MOST_DRAWS))
        is_last = np.arange(len(sizes)) == len(sizes) - 1
        shares = np.random.default_rng(0).gamma(sizes + is_last, size=(self.count, len(sizes)))
        self._null_cuts = ranks.null_quantiles(
            shares.cumsum(axis=1)[:, :-1] / shares.sum(axis=1, keepdims=True)
        )
        self._null_logs = self._log_density(0.0, self._null_cuts)[0]

    def weigh(self, fitted: Thresholds, count: int) -> tuple[float, float, float]:
        """From the first `count` draws: the log likelihood less that at 0, its slope in δ, and its error."""
        scores, null_scores = _match_quantiles(self.ranks, fitted)
        stretches, null_cuts = np.diff(scores) / np.diff(null_scores), self._null_cuts[:count]
        piece = np.searchsorted(null_scores[1:-1], null_cuts)
        cuts = (scores[:-1] - stretches * null_scores[:-1])[piece] + stretches[piece] * null_cuts
        logs, slopes = self._log_density(fitted.delta, cuts)
        logs += np.log(stretches)[piece].sum(axis=1) - self._null_logs[:count]
        weights = np.exp(logs - logs.max())
        error = weights.std(ddof=1) / weights.mean() / math.sqrt(count)
        return logs.max() + math.log(weights.mean()), weights @ slopes / weights.sum(), error

    def _log_density(self, delta: float, cuts: Floats) -> tuple[Floats, Floats]:
        """Give the joint log density of the ranks and each row of cutpoints, and its slope in δ."""
        ranks = self.ranks
        rates = ranks.counts[self._singles] @ ranks.rates
        deviations = cuts[:, self._singles] - delta * rates
        logs, slopes = -0.5 * np.einsum("ij,ij->i", deviations, deviations), deviations @ rates
        counts = ranks.counts[self._tied]
        low, high = (end[:, self._tied, None] - delta * ranks.rates for end in ranks.bounds(cuts))
        log_mass, at_low, at_high = _interval(low, high)
        drifts = (at_low - at_high) * ranks.rates
        # Any one of a set of ties may be the one at its cutpoint.
        hazards = counts * at_high
        turns = hazards * (np.nan_to_num(high, posinf=0) * ranks.rates - drifts)
        if ranks.has_zeros:
            hazards[:, 0] += (below := counts[0] * at_low[:, 0])
            turns[:, 0] += below * (low[:, 0] * ranks.rates - drifts[:, 0])
        hazard = np.maximum(hazards[:, :-1].sum(axis=2), 1e-300)
        logs += np.einsum("ijk,jk->i", log_mass, counts) + np.log(hazard).sum(axis=1)
        return logs, slopes + np.einsum("ijk,jk->i", drifts, counts) + (
            turns[:, :-1].sum(axis=2) / hazard
        ).sum(axis=1)
