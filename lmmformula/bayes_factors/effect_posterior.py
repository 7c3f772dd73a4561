"""The tested effect's posterior under the alternative: quantiles, curves and robustness."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..pickling import HoldsClosures
from ..results import Curves, Robustness
from ..sampling.log_estimate import usable_share
from .default_priors import MeasuredUnit, Ranges, StandardisedCauchy
from .estimators import BayesFactorEstimate, Integral
from .hypotheses import Hypothesis
from .induced_prior import Induced
from .overlap import predict_overlap

_GRID = 301
_MOST_UNCOVERED = 0.1
_LEAST_DRAWS = 100  # in effect, for a point of the robustness curve


@dataclass(frozen=True)
class EffectPosterior(HoldsClosures):
    hypothesis: Hypothesis
    estimated: BayesFactorEstimate
    ranges: Ranges
    null: tuple[float, float]

    @cached_property
    def _draws(self) -> tuple[Floats, Floats]:
        """The effect's first number in rising order, with weights that sum to one."""
        parts = self.estimated.first
        effect = np.concatenate([self.hypothesis.effect(part.draws)[:, 0] for _, part in parts])
        weights = np.concatenate([share * part.weights.ravel() / part.weights.size for share, part in parts])
        order = np.argsort(effect)
        order = order[weights[order] > 0]
        return effect[order], weights[order]

    def quantiles(self, shares: Floats) -> Floats:
        effect, weights = self._draws
        return np.interp(shares, np.cumsum(weights) - weights / 2, effect)

    def _prior(self, grid: Floats) -> Floats:
        """Where the prior scales with another parameter, that is taken at its posterior mean."""
        prior = self.hypothesis.prior
        if isinstance(prior, Induced):
            return np.exp([prior.log_marginal(x)[0] for x in grid[:, None, None]]) / prior.mass(self.ranges)
        typical = self.hypothesis.typical(self.estimated.first[0][1].draws)
        return np.exp(
            prior.log_density(grid[:, None], {name: x.mean() for name, x in typical.items()}, self.ranges)
        )

    def curves(self) -> Curves:
        effect, weights = self._draws
        low, lower_quartile, upper_quartile, high = self.quantiles(np.array([0.001, 0.25, 0.75, 0.999]))
        ends = min(low, self.null[0]), max(high, self.null[1])
        margin, bounds = 0.25 * (ends[1] - ends[0]), self.hypothesis.bounds
        wide = np.linspace(max(ends[0] - margin, bounds[0]), min(ends[1] + margin, bounds[1]), _GRID)
        grid = np.unique(np.concatenate([wide, np.linspace(low, high, _GRID // 3), self.null]))
        width = (upper_quartile - lower_quartile) * 0.8 * np.sum(weights**2) ** 0.2
        counts, edges = np.histogram(effect, 500, weights=weights)
        centres = (edges[1:] + edges[:-1]) / 2
        posterior, inside = np.zeros(len(grid)), np.zeros(len(grid), bool)
        for start, end in self.ranges:
            here, own = (grid >= start) & (grid <= end), counts * ((centres > start) & (centres < end))
            # Reflection keeps the density right at the edge of a one-sided hypothesis.
            for points in (centres, *(2 * edge - centres for edge in (start, end) if np.isfinite(edge))):
                posterior[here] += np.exp(-0.5 * ((grid[here, None] - points) / width) ** 2) @ own
            inside |= here
        posterior /= width * np.sqrt(2 * np.pi)
        with np.errstate(all="ignore"):
            prior = np.where(inside, np.nan_to_num(self._prior(grid), posinf=0.0), 0.0)
        if self.null[0] == self.null[1]:
            # Smoothing is least exact in the tail, where the Bayes factor gives the height itself.
            at = np.searchsorted(grid, self.null[0])
            height = np.exp(np.log(prior[at] + 1e-300) - self.estimated.log_ratio.value)
            blend = np.exp(-0.5 * ((grid - grid[at]) / (2 * width)) ** 2)
            posterior *= (
                ((height + 1e-300) / (posterior[at] + 1e-300)) ** blend
                if posterior[at] > 1e-4 * posterior.max()
                else 1
            )
            posterior[at] = height
        return Curves(grid, prior, posterior, self.null)

    def robustness(self) -> Robustness:
        """Over the scales to which the draws can be reweighted with some precision."""
        prior, used = self.hypothesis.prior, self.hypothesis.prior.scale
        assert used
        scales = np.unique(np.r_[np.linspace(0.1, 3, 30), 1.0].round(9)) * used
        weights = np.hstack([share * self._reweighted(part, scales) for share, part in self.estimated.first])
        totals, first = weights.sum(axis=1), self.estimated.first[0][1]

        def is_reliable(scale: float, row: Floats) -> bool:
            if scale == used:
                return True
            if not row.sum() > 0 or usable_share(row / row.mean()) * len(row) < _LEAST_DRAWS:
                return False
            hypothesis = replace(self.hypothesis, prior=prior.rescaled(scale))
            return (
                not first.is_reweighted
                or predict_overlap(hypothesis, first.draws, self.ranges).uncovered < _MOST_UNCOVERED
            )

        kept = [is_reliable(scale, row) for scale, row in zip(scales, weights, strict=True)]
        label = (
            "Width of the prior, as a multiple of its own" if isinstance(prior, Induced) else "Prior scale"
        )
        return Robustness(label, scales[kept], self.estimated.log_ratio.value + np.log(totals[kept]), used)

    def error_from_unit(self) -> float:
        """What the Monte Carlo error of a measured unit adds to that of the log Bayes factor."""
        prior = self.hypothesis.prior
        if not (isinstance(prior, StandardisedCauchy) and isinstance(prior.unit, MeasuredUnit)):
            return 0.0
        scale = np.exp([prior.unit.error]) * prior.scale
        return abs(
            float(
                np.log(
                    sum(share * self._reweighted(part, scale).sum() for share, part in self.estimated.first)
                )
            )
        )

    def _reweighted(self, part: Integral, scales: Floats) -> Floats:
        """Shaped (scale, draw); at the scale that was used, the weights sum to one."""
        prior = self.hypothesis.prior
        arguments = (self.hypothesis.effect(part.draws), self.hypothesis.typical(part.draws), self.ranges)
        with np.errstate(invalid="ignore"):
            changes = np.array([prior.rescaled(scale).log_density(*arguments) for scale in scales])
            changes -= prior.log_density(*arguments)
        return np.exp(np.nan_to_num(changes).clip(max=600)) * part.weights.ravel() / part.weights.size
