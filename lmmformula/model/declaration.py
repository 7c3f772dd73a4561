"""Declare a model's unknowns to the engine, with their priors."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..backends.compiled.builder import Bounds, Builder
from ..backends.compiled.memory_layout import Slots
from ..priors.distribution import Distribution, prior_kernel, truncated
from ..priors.matching import ResolvedPrior
from ..priors.syntax import NamedDistribution
from . import names
from .groups import Effect, Grouping
from .specification import Specification
from .structure import Structure
from .unknowns import coefficient_unknowns


@dataclass(frozen=True)
class GroupSlots:
    """Where one grouping factor's quantities lie. Effects whose SD is fixed at zero are left out."""

    effects: tuple[Effect, ...]
    sds: Slots
    partials: Slots
    values: Slots  # (effect, level)


class Declarer:
    """Declares the model as specified. The models of a Bayes factor override what they test."""

    def __init__(self, specification: Specification) -> None:
        self.specification = specification
        self.structure, self.priors = specification.structure, specification.priors
        self.builder = Builder()
        self.zero = int(self.builder.constants(0.0)[0])
        self.tested: str | None = None  # an SD, correlation or constant that `tested_scalar` declares
        self.tested_value: float | None = None
        self._typical: dict[str, int | Slots] = {}
        self._with_priors: list[tuple[int, Distribution]] = []

    def add_prior(self, slot: int, distribution: Distribution) -> None:
        self._with_priors.append((slot, distribution))

    def finish(self) -> None:
        """Add all the priors as one term."""
        self.add_test_prior(self._typical)
        if self._with_priors:
            slots, distributions = zip(*self._with_priors, strict=True)
            rows = [distribution.kernel_data for distribution in distributions]
            self.builder.add(prior_kernel(), {"x": slots} | {k: [row[k] for row in rows] for k in rows[0]})

    def scalar(self, row: ResolvedPrior, *, domain: Bounds | None = None, drives: bool = True) -> int:
        """The slot of one unknown, free or fixed."""
        unknown, distribution = row.parameter, row.distribution
        if unknown.name == self.tested:
            return self.tested_scalar(domain, drives)
        if distribution.fixed is not None:
            return self.builder.fixed(distribution.fixed, domain)
        start, unit, bounds = unknown.start, unknown.unit, (distribution.lower, distribution.upper)
        if not row.is_default:
            low, middle, high = distribution.quartiles
            unit = min(unit, high - low) or unit
            start = start if bounds[0] < start < bounds[1] else middle
        slot = self.builder.scalar(start, unit, bounds, domain=domain, drives=drives, starts=unknown.starts)
        self.add_prior(slot, distribution)
        return slot

    def all_coefficients(self, constants: Mapping[str, int | Slots]) -> dict[str, Slots]:
        """`coefficients` for each formula. A test prior may scale with the `constants`, such as sigma."""
        slots = {name: self.coefficients(name) for name in self.structure.matrices.predictors}
        means = {name: self.builder.linear(at, *mean_row(self.structure, name)) for name, at in slots.items()}
        self._typical = {**constants, **means}
        return slots

    def tested_scalar(self, domain: Bounds | None, drives: bool) -> int:
        raise NotImplementedError

    def add_test_prior(self, typical: dict[str, int | Slots]) -> None:
        """`typical` has each parameter's linear predictor at the mean of the predictors."""

    def coefficients(self, parameter: str) -> Slots:
        """A slot for each column of the population matrix, with the intercept at the predictors' mean."""
        unknowns = coefficient_unknowns(self.structure, parameter)
        return np.array([self.scalar(self.priors[name]) if name else self.zero for name in unknowns], np.intp)

    def thresholds(self) -> Slots:
        """Ordered values: the first, and positive steps from each to the next."""
        rows = [self.priors[name] for name in names.threshold_names(self.structure.outcome.thresholds)]
        if not rows:
            return np.empty(0, np.intp)
        starts, unit = [row.parameter.start for row in rows], rows[0].parameter.unit
        steps = [self.builder.scalar(starts[0], unit)]
        steps += [self.builder.scalar(step, unit, (0.0, math.inf)) for step in np.diff(starts)]
        slots = self.builder.linear(steps, np.tri(len(rows)))
        for slot, row in zip(slots, rows, strict=True):
            self.add_prior(slot, row.distribution)
        self.builder.constant -= _log_chance_of_order([row.distribution for row in rows])
        return slots

    def group_effects(self, grouping: Grouping) -> GroupSlots | None:
        rows = {effect: self.priors[names.sd_name(grouping.name, effect.name)] for effect in grouping.effects}
        values = {
            e: self.tested_value if x.parameter.name == self.tested else x.distribution.fixed
            for e, x in rows.items()
        }
        kept = [effect for effect, value in values.items() if value != 0]
        if not kept:
            return None
        # A correlation equals its partial correlation only if one of its effects comes first.
        pairs = [(grouping.effects[i], grouping.effects[k]) for i, k in grouping.correlated_pairs]
        pinned = [
            (a, b) for a, b in pairs if names.correlation_name(grouping.name, a.name, b.name) == self.tested
        ]
        kept.sort(key=lambda effect: all(effect != a for a, _ in pinned))

        sds = np.array([self.scalar(rows[effect], drives=False) for effect in kept])
        slots_of = {rows[effect].parameter.name: slot for effect, slot in zip(kept, sds, strict=True)}
        for shared in (x for x in self.priors.shared_scales if x.names[0] in slots_of):
            inputs = {str(k): slots_of[name] for k, name in enumerate(shared.names)}
            self.builder.add(
                shared.kernel(), inputs | {"scale": shared.scale, "covariance_block": shared.covariance_block}
            )
        partials = np.full((len(kept), len(kept)), self.zero)
        for i, k in zip(*np.tril_indices(len(kept), -1), strict=True):
            if (kept[k], kept[i]) in pinned:
                partials[i, k] = self.tested_scalar(None, False)
            elif kept[i].covariance_block == kept[k].covariance_block:
                size = sum(effect.covariance_block == kept[k].covariance_block for effect in grouping.effects)
                place = sum(effect.covariance_block == kept[k].covariance_block for effect in kept[:k])
                eta = self.priors[names.correlation_name(grouping.name)].distribution.spelling.arguments[0]
                partials[i, k] = self.builder.scalar(0.0, 0.5, (-1.0, 1.0), drives=False)
                self.add_prior(partials[i, k], partial_correlation_prior(eta, size, place))
        units = np.array([rows[effect].parameter.unit for effect in kept])
        slots = self.builder.effects(sds, partials, units, grouping.codes, len(grouping.levels))
        return GroupSlots(tuple(kept), sds, partials, slots)


def mean_row(structure: Structure, parameter: str) -> tuple[Floats, float]:
    """The weights on a formula's centred coefficients, and the offset, that give its predictor's mean."""
    predictor = structure.matrices.predictors[parameter]
    matrix, offset = predictor.matrix, 0.0 if predictor.offset is None else float(predictor.offset.mean())
    if structure.is_centred(parameter):
        return np.eye(1, len(matrix.names))[0], offset
    return np.bincount(matrix.index, minlength=len(matrix.values)) @ matrix.values / len(matrix.index), offset


def partial_correlation_prior(eta: float, size: int, place: int = 0) -> Distribution:
    """Under LKJ, the partial correlations are independent. At place 0 they are plain correlations."""
    return truncated(NamedDistribution("lkj", (eta + (size - 2 - place) / 2,)))


def _log_chance_of_order(distributions: Sequence[Distribution]) -> float:
    """The chance that independent draws come out in rising order, which normalises the thresholds' prior."""
    if len(set(distributions)) == 1:
        return -math.lgamma(len(distributions) + 1)
    grid = np.unique([d.quantile(np.linspace(0, 1, 2001)[1:-1]) for d in distributions])
    chance = distributions[0].cdf(grid)
    for distribution in distributions[1:]:
        middles = (chance + np.append(0, chance[:-1])) / 2
        chance = np.cumsum(middles * np.diff(distribution.cdf(grid), prepend=0))
    return math.log(chance[-1])
