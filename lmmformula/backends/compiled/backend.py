"""The backend whose numbers are slots in the workspace of a `Program`."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from itertools import combinations

import numpy as np
import pytensor.tensor as pt

from ...arrays import Floats
from ...families.base.family import Array
from ...families.base.links import SYMBOLIC, Namespace
from ...model.backend import NormalEffects, Number
from ...model.cells import distinct
from ...model.declaration import Reader
from ...numerics.special import Tensor
from ...numerics.symbols import Symbols
from ...priors.distribution import Distribution
from ...priors.joint import log_chance_of_order, partial_correlation_prior
from ...priors.matching import ResolvedPrior
from ...priors.standard import STANDARD
from .builder import Bounds, Builder
from .kernel import Kernel, compile_kernel
from .memory_layout import Slots

_SYMBOLIC = Namespace(pt, xlogy=lambda a, z: a * pt.log(z))


def _any_prior(s: Symbols) -> Tensor:
    x, kind = s.input("x"), s.data("kind")
    z = (x - s.data("location")) / s.data("scale")
    forms = [form.log_kernel(_SYMBOLIC, z, s.data("a"), s.data("b")) for form in STANDARD.values()]
    logp = reduce(lambda rest, k: pt.switch(pt.eq(kind, k), forms[k], rest), range(1, len(forms)), forms[0])
    return pt.switch((x >= s.data("lower")) & (x <= s.data("upper")), logp + s.data("constant"), -np.inf)


@cache
def prior_kernel() -> Kernel:
    """One kernel for every distribution, so that a change of prior compiles nothing."""
    return compile_kernel(_any_prior)


@dataclass(frozen=True)
class EffectSlots:
    """The effects as they are sampled, which `basis` turns into those of the model."""

    values: Slots  # (effect, level)
    sds: Slots
    partials: Slots
    basis: Floats


@dataclass(frozen=True)
class Potential:
    """A log prior that is no standard distribution, written for arrays and tensors alike."""

    density: Callable[[Namespace, Reader, Reader], Tensor]  # given readers of its inputs and of its data
    inputs: Mapping[str, int]  # slots
    data: Mapping[str, float]

    def kernel(self) -> Kernel:
        return compile_kernel(lambda s: self.density(SYMBOLIC, s.input, s.data))


class CompiledBackend:
    def __init__(self) -> None:
        self.builder = Builder()
        self.zero = int(self.builder.constants(0.0)[0])
        self.priors: list[tuple[int, Distribution]] = []
        self.potentials: list[Potential] = []

    def add_prior(self, slot: int, distribution: Distribution) -> None:
        self.priors.append((slot, distribution))

    def finish_priors(self) -> None:
        """Add the potentials, and the standard distributions as one sum."""
        for potential in self.potentials:
            self.builder.add(potential.kernel(), {**potential.inputs, **potential.data})
        if self.priors:
            slots, distributions = zip(*self.priors, strict=True)
            rows = [distribution.kernel_data for distribution in distributions]
            self.builder.add(prior_kernel(), {"x": slots} | {k: [row[k] for row in rows] for k in rows[0]})

    def scalar(self, prior: ResolvedPrior) -> int:
        parameter, distribution = prior.parameter, prior.distribution
        if distribution.fixed is not None:
            return self.builder.fixed(distribution.fixed, parameter.domain)
        start, unit, bounds = parameter.start, parameter.unit, (distribution.lower, distribution.upper)
        if not prior.is_default:
            low, middle, high = distribution.quartiles
            unit = min(unit, high - low) or unit
            start = start if bounds[0] < start < bounds[1] else middle
        slot = self.builder.scalar(
            start,
            unit,
            bounds,
            domain=parameter.domain,
            drives=not parameter.is_scale,
            starts=parameter.starts,
        )
        self.add_prior(slot, distribution)
        return slot

    def ordered(self, name: str, priors: Sequence[ResolvedPrior]) -> Slots:
        """The middle one, and positive steps outwards, since the data may leave the outer ones loose."""
        starts, unit = [row.parameter.start for row in priors], priors[0].parameter.unit
        middle = int(np.argmin(np.abs(starts)))
        steps = [self.builder.scalar(starts[middle], unit)]
        steps += [self.builder.scalar(step, unit, (0.0, math.inf)) for step in np.diff(starts)]
        weights = np.tri(len(priors))
        weights[:, 1:] -= weights[middle, 1:].copy()
        slots = self.builder.linear(steps, weights)
        self.priors += [(slot, row.distribution) for slot, row in zip(slots, priors, strict=True)]
        self.builder.constant -= log_chance_of_order([row.distribution for row in priors])
        return slots

    def effects(self, prior: NormalEffects) -> tuple[EffectSlots, EffectSlots]:
        sds, partials = self.stack(prior.sds), np.full((len(prior.sds),) * 2, self.zero)
        for members, eta in prior.correlated:
            for first, second in combinations(members, 2):
                if (first, second) in prior.given:
                    partials[second, first] = prior.given[first, second]
                else:
                    partials[second, first] = self.builder.scalar(0.0, 0.5, (-1.0, 1.0), drives=False)
                    self.add_prior(
                        partials[second, first],
                        partial_correlation_prior(eta, len(members), members.index(first)),
                    )
        values = np.empty((0, len(prior.levels)), np.intp)
        if len(sds):
            values = self.builder.effects(sds, partials, prior.units, prior.codes, len(prior.levels))
        if prior.mixing is not None and len(sds):
            values = np.array([self.builder.linear(own, prior.mixing) for own in values])
        return (EffectSlots(values, sds, partials, prior.basis),) * 2

    def stack(self, numbers: Sequence[Number]) -> Slots:
        return np.array([self.slot(number) for number in numbers], np.intp)

    def slot(self, number: Number) -> Number:
        if isinstance(number, float):
            return self.builder.fixed(number) if number else self.zero
        return number

    def dot(self, matrix: Floats, vector: Slots, rows: Array | None = None) -> Slots:
        slots = self.builder.linear(vector, matrix)
        return slots if rows is None else slots[rows]

    def add(
        self, base: Slots, offset: Floats | None, varying: Sequence[tuple[EffectSlots, Array, Floats]]
    ) -> Slots:
        """Rows that agree in all of it share one slot."""
        if offset is None and not varying:
            return base
        keys = [base, *([] if offset is None else [offset])]
        keys += [x for _, codes, weights in varying for x in (codes, *weights.T)]
        cell, first = distinct(keys, len(base))
        slots = [base[first], *(effects.values.T[codes[first]] for effects, codes, _ in varying)]
        factors = [np.ones(len(first)), *(weights[first] @ effects.basis for effects, _, weights in varying)]
        return self.builder.linear(
            np.column_stack(slots), np.column_stack(factors), 0.0 if offset is None else offset[first]
        )[cell]

    def on_link(self, number: int, domain: Bounds) -> int:
        return number + 1  # the engine keeps it beside the value
