"""A tested quantity, and the family of models that differ only in where they let it lie.

Each model is available in two ways: as weights on the fit's draws, which is cheap, and as a declaration
that can be sampled (`restricted_models`), for when the weights fail.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..backends.compiled.builder import REAL_LINE, Bounds
from ..backends.numpy.backend import NumpyBackend
from ..backends.numpy.parameters import Parameters
from ..model.response_scale import constant_on_link
from ..model.structure import Structure
from ..model.term import Declaration
from ..priors.distribution import Distribution
from ..priors.matching import ResolvedPrior
from ..terms.coefficients import coefficients_of
from .coefficient_space import Space
from .default_priors import EffectPrior, Ranges, StandardisedCauchy, Typical
from .induced_prior import Induced

type Draws = Mapping[str, Floats]


@dataclass(frozen=True)
class Region:
    """One model: the effect is at `point`, or lies in `part` under a prior renormalised to `ranges`."""

    point: float | None = None
    part: Bounds = REAL_LINE
    ranges: Ranges = (REAL_LINE,)


@dataclass(frozen=True)
class Wording:
    symbol: str
    effect: str
    terms: tuple[tuple[str, str], ...] = ()  # those that it involves, by parameter and label


def _typical_draws(structure: Structure, draws: Draws, prior: EffectPrior) -> Typical:
    """Of the parameters with which the prior scales."""
    typical = {}
    for name in prior.unit.reads if isinstance(prior, StandardisedCauchy) else ():
        if name in structure.matrices.predictors:
            row, offset = coefficients_of(structure, name).mean_row()
            typical[name] = coefficients_of(structure, name).centred_draws(draws) @ row + offset
        else:
            typical[name] = np.ravel(constant_on_link(structure, draws, name))
    return typical


@dataclass(frozen=True)
class ContrastHypothesis:
    """Linear functions of regression coefficients."""

    space: Space
    contrasts: Floats  # (number, free coefficient)
    offsets: Floats
    prior: EffectPrior
    # The functions of the coefficients that are not tested, and their priors under every hypothesis.
    nuisance_rows: Floats
    nuisance: tuple[ResolvedPrior, ...]
    wording: Wording
    keeps_priors: bool  # the alternative is the fitted model itself

    def allows(self, point: float) -> bool:
        if isinstance(self.prior, Induced):
            return math.isfinite(self.log_null_constant(point))
        return True

    @property
    def bounds(self) -> Bounds:
        """Of the effect's first number."""
        return self.prior.bounds[0]

    @cached_property
    def coordinates(self) -> Floats:
        """The effect's numbers, then the nuisances, as functions of the free coefficients."""
        return np.vstack([self.contrasts, self.nuisance_rows])

    def effect(self, draws: Draws) -> Floats:
        return self.space.draws(draws) @ self.contrasts.T + self.offsets

    def log_nuisance_ratio(self, coefficients: Floats) -> Floats:
        """The test's prior without the effect's own, over the fit's prior."""
        if isinstance(self.prior, Induced):
            return np.zeros(len(coefficients))
        ratio = np.full(len(coefficients), np.linalg.slogdet(self.coordinates)[1])
        for row, values in zip(self.nuisance, self.nuisance_rows @ coefficients.T, strict=True):
            ratio += row.distribution.logpdf(values)
        for row, values in zip(self.space.priors, coefficients.T, strict=True):
            ratio -= row.distribution.logpdf(values)
        return ratio

    def log_null_constant(self, point: float) -> float:
        """What turns the nuisance prior on the null's slice into a proper prior."""
        if not isinstance(self.prior, Induced):
            return 0.0
        return -float(self.prior.log_marginal(np.full((1, len(self.offsets)), point))[0])

    def log_ratio(self, draws: Draws) -> Floats:
        return self.log_nuisance_ratio(self.space.draws(draws))

    def typical(self, draws: Draws) -> Typical:
        return _typical_draws(self.space.structure, draws, self.prior)

    @property
    def is_covered_by_fit(self) -> bool:
        """Whether the fit's prior allows everything that the test's does, which reweighting needs."""
        involved = [
            row for row, used in zip(self.space.priors, self.contrasts.any(axis=0), strict=True) if used
        ]
        unbounded = all((row.distribution.lower, row.distribution.upper) == REAL_LINE for row in involved)
        return unbounded or self.keeps_priors

    def with_coordinates(self, draw: Draws, effect: Floats, others: Floats) -> dict[str, Floats]:
        """One draw, with the coefficients that give this effect and these nuisances."""
        specification, values = self.space.parts[0].specification, self.space.fixed.copy()
        values[self.space.free] = np.linalg.solve(self.coordinates, np.r_[effect - self.offsets, others])
        terms = [term for term in specification.structure.terms if not term.levels]
        before = Parameters(specification.structure, 1, draw)
        sampled = {name: x for term in terms for name, x in term.sampled_values(before).items()}
        named = [name for part in self.space.parts for name in part.term.sampled_names]
        sampled |= {name: x for name, x in zip(named, values[:, None], strict=True) if name}
        declared = Declaration(NumpyBackend(1), specification.priors, sampled)
        for term in terms:
            term.declare(declared)
        return {**draw, **declared.scalars}


@dataclass(frozen=True)
class ScalarHypothesis:
    """An SD, a correlation, a threshold, or a family's parameter that has no formula."""

    structure: Structure
    name: str
    bounds: Bounds
    prior: EffectPrior
    fitted_prior: Distribution | None  # None where the fit's prior ties it to other parameters
    wording: Wording

    def allows(self, point: float) -> bool:
        row = self.structure.parameters[self.name]
        return row.bounds[0] < point < row.bounds[1] or (row.is_scale and point == 0)

    def effect(self, draws: Draws) -> Floats:
        return draws[self.name].reshape(-1, 1)

    def log_ratio(self, draws: Draws) -> Floats:
        assert self.fitted_prior
        return -self.fitted_prior.logpdf(draws[self.name].ravel())

    def typical(self, draws: Draws) -> Typical:
        return _typical_draws(self.structure, draws, self.prior)

    @property
    def is_covered_by_fit(self) -> bool:
        fitted = self.fitted_prior
        return fitted is not None and fitted.lower <= self.bounds[0] and self.bounds[1] <= fitted.upper


type Hypothesis = ContrastHypothesis | ScalarHypothesis


def log_weights(hypothesis: Hypothesis, draws: Draws, region: Region) -> Floats:
    """The restricted model's prior over the fit's, at each of the fit's draws."""
    effect = hypothesis.effect(draws)
    inside = (effect[:, 0] > region.part[0]) & (effect[:, 0] < region.part[1])
    logp = hypothesis.prior.log_density(effect, hypothesis.typical(draws), region.ranges)
    return np.where(inside, logp + hypothesis.log_ratio(draws), -math.inf)
