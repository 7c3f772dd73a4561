"""The models of a test, in which the tested quantity is fixed or confined to a range."""

from dataclasses import dataclass, replace

import numpy as np

from ..backends.compiled.backend import CompiledBackend
from ..backends.compiled.builder import Bounds
from ..model.response_scale import constant_on_link
from ..model.specification import Specification
from ..model.structure import Structure
from ..model.term import Declaration
from ..terms.coefficients import coefficients_of
from .default_priors import StandardisedCauchy
from .hypotheses import ContrastHypothesis, Draws, Hypothesis, Region, ScalarHypothesis
from .induced_prior import Induced


def restrict(
    specification: Specification, hypothesis: Hypothesis, region: Region, draws: Draws
) -> Specification:
    """A model like any other. The fit's `draws` tell where sampling should start."""
    return replace(
        specification, restrictions=(_Tested(hypothesis, region, draws), *specification.restrictions)
    )


@dataclass(frozen=True)
class _Tested:
    """Declares the tested effect with the test's prior, and so takes the place of the model's own."""

    hypothesis: Hypothesis
    region: Region
    draws: Draws

    def declare(self, declared: Declaration) -> None:
        hypothesis, backend = self.hypothesis, declared.backend
        assert isinstance(backend, CompiledBackend)
        if isinstance(hypothesis, ContrastHypothesis):
            structure, effect = hypothesis.space.structure, self._coefficients(hypothesis, declared, backend)
        else:
            structure, effect = hypothesis.structure, [self._scalar(hypothesis, declared, backend)]
        if self.region.point is None:
            reads = hypothesis.prior.unit.reads if isinstance(hypothesis.prior, StandardisedCauchy) else ()
            typical = {name: _typical(structure, declared, backend, name) for name in reads}
            hypothesis.prior.declare(backend, np.array(effect), typical, self.region.ranges)

    def _number(
        self,
        backend: CompiledBackend,
        index: int,
        bounds: Bounds,
        domain: Bounds | None = None,
        drives: bool = True,
    ) -> int:
        """One of the effect's numbers: fixed, or free and started near where the fit has seen it."""
        if self.region.point is not None:
            return backend.builder.fixed(self.region.point, domain)
        seen, part = self.hypothesis.effect(self.draws)[:, index], bounds if index else self.region.part
        low, high = max(bounds[0], part[0]), min(bounds[1], part[1])
        unit = min(float(seen.std()), (high - low) / 2)
        start = float(np.clip(seen.mean(), low + unit / 2, high - unit / 2))
        return backend.builder.scalar(start, 10 * unit, (low, high), domain=domain, drives=drives)

    def _coefficients(
        self, hypothesis: ContrastHypothesis, declared: Declaration, backend: CompiledBackend
    ) -> list[int]:
        """The coefficients are linear in the effect and in nuisances that keep their priors."""
        builder, space = backend.builder, hypothesis.space
        effect = [self._number(backend, k, bounds) for k, bounds in enumerate(hypothesis.prior.bounds)]
        if self.region.point is not None:
            builder.constant += hypothesis.log_null_constant(self.region.point)
        inverse = np.linalg.inv(hypothesis.coordinates)
        coordinates = [*effect, *map(backend.scalar, hypothesis.nuisance)]
        free = builder.linear(coordinates, inverse, -inverse[:, : len(effect)] @ hypothesis.offsets)
        if isinstance(hypothesis.prior, Induced):
            builder.constant += np.linalg.slogdet(inverse)[1]
            for k in hypothesis.prior.solved:
                backend.add_prior(free[k], space.priors[k].distribution)
        declared.sampled |= {row.parameter.name: slot for row, slot in zip(space.priors, free, strict=True)}
        return effect

    def _scalar(self, hypothesis: ScalarHypothesis, declared: Declaration, backend: CompiledBackend) -> int:
        name, structure = hypothesis.name, hypothesis.structure
        row = structure.parameters[name]
        domain = row.bounds if name in structure.wiring.links else None
        slot = self._number(backend, 0, hypothesis.bounds, domain, drives=bool(row.input))
        declared.zeros |= {name} if self.region.point == 0 else set()
        term = next(term for term in structure.terms if row in term.parameters())
        term.declare_around(declared, name, slot, {key: x.mean() for key, x in self.draws.items()})
        return slot


def _typical(structure: Structure, declared: Declaration, backend: CompiledBackend, name: str) -> int:
    """A parameter's linear predictor at the mean of the predictors."""
    if name in structure.matrices.predictors:
        term = coefficients_of(structure, name)
        return backend.builder.linear(term.centred(declared), *term.mean_row())[0]
    scalars = {} if name in structure.fixed else {name: declared.scalar(name)}
    return backend.slot(constant_on_link(structure, scalars, name, backend.on_link))
