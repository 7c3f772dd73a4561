"""A tested quantity, and the family of models that differ only in where they let it lie.

Each model is available in two ways: as weights on the fit's draws, which is cheap, and as a declaration
that can be sampled, for when the weights fail.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..engine.builder import REAL_LINE, Bounds
from ..engine.layout import Floats, Slots
from ..model.declaration import Declarer, mean_row
from ..model.specification import Specification
from ..model.structure import Structure
from ..posterior.natural import constant_on_link
from ..priors.distribution import Distribution
from ..priors.matching import Assigned
from .coefficient_space import CoefficientSpace
from .effect_priors import EffectPrior, Induced, Ranges, Typical

type Draws = Mapping[str, Floats]


@dataclass(frozen=True)
class Restriction:
    """One model: the effect is at `point`, or lies in `part` under a prior renormalised to `ranges`."""

    point: float | None = None
    part: Bounds = REAL_LINE
    ranges: Ranges = (REAL_LINE,)


@dataclass(frozen=True)
class Wording:
    symbol: str
    effect: str
    notes: tuple[str, ...] = ()


def typical_draws(structure: Structure, draws: Draws, names: tuple[str, ...]) -> Typical:
    typical = {}
    for name in names:
        if name in structure.matrices.predictors:
            row, offset = mean_row(structure, name)
            typical[name] = CoefficientSpace.centred_draws(structure, name, draws) @ row + offset
        else:
            typical[name] = np.ravel(constant_on_link(structure, draws, name))
    return typical


def _reads(prior: EffectPrior) -> tuple[str, ...]:
    return prior.unit.reads if hasattr(prior, "unit") else ()


def _declare_effect(
    declarer: Declarer, restriction: Restriction, bounds: Bounds, seen: Floats, **role: object
) -> int:
    """One free number of the effect, started near where the fit has `seen` it."""
    low, high = max(bounds[0], restriction.part[0]), min(bounds[1], restriction.part[1])
    unit = min(float(seen.std()), (high - low) / 2)
    start = float(np.clip(seen.mean(), low + unit / 2, high - unit / 2))
    return declarer.builder.scalar(start, 10 * unit, (low, high), **role)  # type: ignore[arg-type]


@dataclass(frozen=True)
class ContrastQuestion:
    """Linear functions of one formula's coefficients."""

    space: CoefficientSpace
    contrasts: Floats  # (number, free coefficient)
    offsets: Floats
    prior: EffectPrior
    # The functions of the coefficients that are not tested, and their priors under every hypothesis.
    nuisance_rows: Floats
    nuisance: tuple[Assigned, ...]
    wording: Wording
    keeps_priors: bool  # the alternative is the fitted model itself

    def allows(self, point: float) -> bool:
        if isinstance(self.prior, Induced):
            return math.isfinite(self.log_null_constant(point))
        return True

    @property
    def bounds(self) -> Bounds:
        priors = getattr(self.prior, "distributions", ())
        return (
            REAL_LINE if isinstance(self.prior, Induced) or not priors else (priors[0].lower, priors[0].upper)
        )

    @cached_property
    def _coordinates(self) -> Floats:
        return np.vstack([self.contrasts, self.nuisance_rows])

    def effect(self, draws: Draws) -> Floats:
        return self.space.draws(draws) @ self.contrasts.T + self.offsets

    def log_nuisance_ratio(self, coefficients: Floats) -> Floats:
        """The test's prior without the effect's own, over the fit's prior."""
        if isinstance(self.prior, Induced):
            return np.zeros(len(coefficients))
        ratio = np.full(len(coefficients), np.linalg.slogdet(self._coordinates)[1])
        for row, values in zip(self.nuisance, self.nuisance_rows @ coefficients.T, strict=True):
            ratio += row.distribution.logpdf(values)
        for row, values in zip(self.space.priors, coefficients.T, strict=True):
            ratio -= row.distribution.logpdf(values)
        return ratio

    def log_null_constant(self, point: float) -> float:
        """What turns the nuisance prior on the null's slice into a proper prior."""
        return (
            -self.prior.log_marginal(np.full(len(self.offsets), point))
            if isinstance(self.prior, Induced)
            else 0.0
        )

    def log_ratio(self, draws: Draws) -> Floats:
        return self.log_nuisance_ratio(self.space.draws(draws))

    def typical(self, draws: Draws) -> Typical:
        return typical_draws(self.space.structure, draws, _reads(self.prior))

    @property
    def is_covered_by_fit(self) -> bool:
        """Whether the fit's prior allows everything that the test's does, which reweighting needs."""
        involved = [
            row for row, used in zip(self.space.priors, self.contrasts.any(axis=0), strict=True) if used
        ]
        unbounded = all((row.distribution.lower, row.distribution.upper) == REAL_LINE for row in involved)
        return unbounded or self.keeps_priors

    def declarer(self, specification: Specification, restriction: Restriction, draws: Draws) -> Declarer:
        return _ContrastDeclarer(specification, self, restriction, self.effect(draws))


class _ContrastDeclarer(Declarer):
    def __init__(
        self, specification: Specification, question: ContrastQuestion, restriction: Restriction, seen: Floats
    ) -> None:
        super().__init__(specification)
        self.question, self.restriction, self.seen = question, restriction, seen

    def coefficients(self, parameter: str) -> Slots:
        question, builder, point = self.question, self.builder, self.restriction.point
        space = question.space
        if parameter != space.parameter:
            return super().coefficients(parameter)
        if point is None:
            effect = [_declare_effect(self, self.restriction, question.bounds, seen) for seen in self.seen.T]
        else:
            effect = [builder.fixed(point) for _ in question.offsets]
            builder.constant += question.log_null_constant(point)
        self.effect = np.array(effect)
        inverse = np.linalg.inv(question._coordinates)
        coordinates = [*effect, *(self.scalar(row) for row in question.nuisance)]
        free = builder.linear(coordinates, inverse, -inverse[:, : len(effect)] @ question.offsets)
        if isinstance(question.prior, Induced):
            builder.constant += np.linalg.slogdet(inverse)[1]
            for k in question.prior.solved:
                self.add_prior(free[k], space.priors[k].distribution)
        slots = builder.constants(space.fixed)
        slots[space.free] = free
        return slots

    def add_test_prior(self, typical: Typical) -> None:
        if self.restriction.point is None:
            self.question.prior.declare(self, self.effect, typical, self.restriction.ranges)


@dataclass(frozen=True)
class ScalarQuestion:
    """An SD, a correlation, or a family's parameter that has no formula."""

    structure: Structure
    name: str
    bounds: Bounds
    prior: EffectPrior
    fitted_prior: Distribution
    wording: Wording

    def allows(self, point: float) -> bool:
        if self.name.startswith("sd_"):
            return point >= 0
        low, high = next((p.domain for p in self.structure.constants if p.name == self.name), (-1, 1))
        return low < point < high

    def effect(self, draws: Draws) -> Floats:
        return draws[self.name].reshape(-1, 1)

    def log_ratio(self, draws: Draws) -> Floats:
        return -self.fitted_prior.logpdf(draws[self.name].ravel())

    def typical(self, draws: Draws) -> Typical:
        return typical_draws(self.structure, draws, _reads(self.prior))

    @property
    def is_covered_by_fit(self) -> bool:
        return self.fitted_prior.lower <= self.bounds[0] and self.bounds[1] <= self.fitted_prior.upper

    def declarer(self, specification: Specification, restriction: Restriction, draws: Draws) -> Declarer:
        return _ScalarDeclarer(specification, self, restriction, draws[self.name])


class _ScalarDeclarer(Declarer):
    def __init__(
        self, specification: Specification, question: ScalarQuestion, restriction: Restriction, seen: Floats
    ) -> None:
        super().__init__(specification)
        self.question, self.restriction, self.seen = question, restriction, seen
        self.tested, self.tested_value = question.name, restriction.point

    def tested_scalar(self, domain: Bounds | None, drives: bool) -> int:
        if self.tested_value is not None:
            return self.builder.fixed(self.tested_value, domain)
        self.effect = _declare_effect(
            self, self.restriction, self.question.bounds, self.seen, domain=domain, drives=drives
        )
        return self.effect

    def add_test_prior(self, typical: Typical) -> None:
        if self.restriction.point is None:
            self.question.prior.declare(self, np.array([self.effect]), typical, self.restriction.ranges)


type Question = ContrastQuestion | ScalarQuestion


def log_weights(question: Question, draws: Draws, restriction: Restriction) -> Floats:
    """The restricted model's prior over the fit's, at each of the fit's draws."""
    effect = question.effect(draws)
    inside = (effect[:, 0] > restriction.part[0]) & (effect[:, 0] < restriction.part[1])
    logp = question.prior.log_density(effect, question.typical(draws), restriction.ranges)
    return np.where(inside, logp + question.log_ratio(draws), -math.inf)
