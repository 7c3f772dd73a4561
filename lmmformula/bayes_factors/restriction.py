"""Declare the model in which a tested quantity is fixed, or confined to a range, for sampling."""

import math
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..backends.compiled.builder import Bounds
from ..backends.compiled.memory_layout import Slots
from ..model import names
from ..model.declaration import Declarer
from ..model.specification import Specification
from ..priors.defaults import COEFFICIENT_WIDTH, wide_prior
from ..priors.distribution import truncated
from .default_priors import Typical
from .hypotheses import ContrastHypothesis, Draws, Hypothesis, Restriction, ScalarHypothesis
from .induced_prior import Induced


def declarer_of(
    specification: Specification, hypothesis: Hypothesis, restriction: Restriction, draws: Draws
) -> Declarer:
    """The fit's `draws` tell where sampling should start."""
    if isinstance(hypothesis, ContrastHypothesis):
        return _ContrastDeclarer(specification, hypothesis, restriction, draws)
    return _ScalarDeclarer(specification, hypothesis, restriction, draws)


class _Restricted[Q: (ContrastHypothesis, ScalarHypothesis)](Declarer):
    def __init__(
        self, specification: Specification, hypothesis: Q, restriction: Restriction, draws: Draws
    ) -> None:
        super().__init__(specification)
        self.hypothesis: Q = hypothesis
        self.restriction, self.draws = restriction, draws
        self.effect: list[int] = []
        if isinstance(hypothesis, ScalarHypothesis):
            self.tested, self.tested_value = hypothesis.name, restriction.point

    def add_number(self, bounds: Bounds, domain: Bounds | None = None, drives: bool = True) -> int:
        """The effect's next number: fixed, or free and started near where the fit has seen it."""
        if self.restriction.point is not None:
            self.effect.append(self.builder.fixed(self.restriction.point, domain))
            return self.effect[-1]
        seen = self.hypothesis.effect(self.draws)[:, len(self.effect)]
        part = bounds if self.effect else self.restriction.part
        low, high = max(bounds[0], part[0]), min(bounds[1], part[1])
        unit = min(float(seen.std()), (high - low) / 2)
        start = float(np.clip(seen.mean(), low + unit / 2, high - unit / 2))
        self.effect.append(self.builder.scalar(start, 10 * unit, (low, high), domain=domain, drives=drives))
        return self.effect[-1]

    def add_test_prior(self, typical: Typical) -> None:
        if self.restriction.point is None:
            self.hypothesis.prior.declare(self, np.array(self.effect), typical, self.restriction.ranges)


class _ContrastDeclarer(_Restricted[ContrastHypothesis]):
    def coefficients(self, parameter: str) -> Slots:
        if any(part.parameter == parameter for part in self.hypothesis.space.parts):
            return self._tested_coefficients[parameter]
        return super().coefficients(parameter)

    @cached_property
    def _tested_coefficients(self) -> dict[str, Slots]:
        hypothesis, builder, space = self.hypothesis, self.builder, self.hypothesis.space
        effect = [self.add_number(bounds) for bounds in hypothesis.prior.bounds]
        if self.restriction.point is not None:
            builder.constant += hypothesis.log_null_constant(self.restriction.point)
        inverse = np.linalg.inv(hypothesis.coordinates)
        coordinates = [*effect, *(self.scalar(row) for row in hypothesis.nuisance)]
        free = builder.linear(coordinates, inverse, -inverse[:, : len(effect)] @ hypothesis.offsets)
        if isinstance(hypothesis.prior, Induced):
            builder.constant += np.linalg.slogdet(inverse)[1]
            for k in hypothesis.prior.solved:
                self.add_prior(free[k], space.priors[k].distribution)
        slots = builder.constants(space.fixed)
        slots[space.free] = free
        pieces = np.split(slots, np.cumsum([len(part.names) for part in space.parts[:-1]], dtype=int))
        return {part.parameter: piece for part, piece in zip(space.parts, pieces, strict=True)}


class _ScalarDeclarer(_Restricted[ScalarHypothesis]):
    _population: Slots = np.empty(0, np.intp)

    def tested_scalar(self, domain: Bounds | None, drives: bool) -> int:
        return self.add_number(self.hypothesis.bounds, domain, drives)

    def coefficients(self, parameter: str) -> Slots:
        slots = super().coefficients(parameter)
        self._population = slots if parameter == "mu" else self._population
        return slots

    def thresholds(self) -> Slots:
        """A tested threshold is declared as it is printed, and the others as steps away from it."""
        printed = [f"b_{name}" for name in names.threshold_names(self.structure.outcome.thresholds)]
        if self.tested not in printed:
            return super().thresholds()
        unit, count = self.structure.scales["mu"].unit, len(printed)
        gaps: Floats = np.diff([self.draws[name].mean() for name in printed])
        steps = [self.builder.scalar(gap, unit, (0.0, math.inf)) for gap in gaps]
        for step in steps:
            self.add_prior(step, truncated(wide_prior(0.0, COEFFICIENT_WIDTH * unit), 0.0))
        sums = np.tri(count, count - 1, -1)
        means = self.structure.geometries["mu"].means if len(self._population) else np.empty(0)
        weights = [np.ones((count, 1)), sums - sums[printed.index(self.tested)], np.tile(-means, (count, 1))]
        slots = [self.add_number(self.hypothesis.bounds), *steps, *self._population]
        return self.builder.linear(slots, np.hstack(weights))
