"""Tell from a model's description whether its posterior can have several modes, and where to look."""

import math
from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..backends.compiled.assembly import Assembly
from ..backends.compiled.backend import CompiledBackend
from ..model.specification import Specification
from ..sampling.mode_search import Search
from ..terms.coefficients import coefficients_of

_MONOTONE_LINKS = {"identity", "log", "logm1", "softplus", "logit", "probit", "cloglog"}
_LOG_CONCAVE = {"normal", "logistic", "double_exponential", "exponential", "uniform"}


def can_have_several_modes(specification: Specification) -> bool:
    structure, wiring = specification.structure, specification.structure.wiring
    is_concave = structure.family.has_one_mode and set(wiring.links.values()) <= _MONOTONE_LINKS
    return (
        bool(wiring.nonlinear)
        or not is_concave
        or _may_be_contradicted(specification)
        or _has_rival_spreads(specification)
    )


def _may_be_contradicted(specification: Specification) -> bool:
    """Whether a coefficient's prior is narrow, and its heavy tail or the family's spread can give way."""
    has_spread = (
        bool(specification.structure.constants) or len(specification.structure.matrices.predictors) > 1
    )
    for row in specification.priors.values():
        prior, parameter = row.distribution, row.parameter
        if not row.is_default and parameter.class_ in ("b", "Intercept") and prior.fixed is None:
            is_narrow = prior.quartiles[2] - prior.quartiles[0] < 2 * parameter.unit
            if is_narrow and (has_spread or prior.spelling.name not in _LOG_CONCAVE):
                return True
    return False


def _has_rival_spreads(specification: Specification) -> bool:
    """Where conditions share a mean but not a spread, the mean may side with either."""
    if parts := specification.structure.parts.values():
        return any(_has_rival_spreads(replace(specification, structure=part.structure)) for part in parts)
    predictors = specification.structure.matrices.predictors
    shared = (
        set(predictors["mu"].matrix.names) if "mu" in predictors and not specification.restrictions else set()
    )
    return any(
        set(x.matrix.names) - shared - {"Intercept"}
        for name, x in predictors.items()
        if not name.startswith("mu")
    )


def plan_search(specification: Specification, assembly: Assembly) -> Search | None:
    structure, program, backend = specification.structure, assembly.program, assembly.declared.backend
    if not can_have_several_modes(specification) or not program.drives.any():
        return None
    assert isinstance(backend, CompiledBackend)
    places = {int(slot): place for place, slot in enumerate(program.scalars["slot"])}
    mirrors = []
    for name in structure.matrices.predictors if structure.wiring.nonlinear else ():
        slots = [
            assembly.declared.sampled.get(x or "") for x in coefficients_of(structure, name).sampled_names
        ]
        mirrors.append(np.array([places[slot] for slot in slots if slot in places], np.intp))

    def is_alias(first: Floats, second: Floats) -> bool:
        if assembly.angles is None:
            return False
        points = np.pad([first, second], ((0, 0), (0, program.size - len(first))))
        turned = np.diff(program.values(points, assembly.angles), axis=0)
        return bool(np.abs(turned).max() > math.pi and np.cos(turned).mean() > 0.9)

    priors = {places[slot]: prior for slot, prior in backend.priors if slot in places}
    return Search(
        priors,
        [x for x in mirrors if len(x)],
        is_alias,
        structure.matrices.rows,
        bool(program.blocks),
        len(backend.potentials) + bool(backend.priors),
    )
