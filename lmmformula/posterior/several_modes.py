"""Tell from a model's description whether its posterior can have several modes, and where to look."""

import math

import numpy as np

from ..arrays import Floats
from ..backends.compiled.assembly import Assembly
from ..backends.compiled.backend import CompiledBackend
from ..model.specification import Specification
from ..sampling.mode_search import Search
from ..terms.coefficients import coefficients_of

_MONOTONE_LINKS = {"identity", "log", "logm1", "softplus", "logit", "probit", "cloglog"}
_LOG_CONCAVE = {"normal", "logistic", "double_exponential", "exponential", "uniform", "lkj", "constant"}


def can_have_several_modes(specification: Specification) -> bool:
    """A log-concave likelihood has one, unless a user's heavy-tailed prior contradicts it.

    The default priors are too wide for that.
    """
    structure, wiring = specification.structure, specification.structure.wiring
    own = [row for row in specification.priors.values() if not row.is_default and not row.parameter.is_scale]
    return bool(
        wiring.nonlinear
        or not structure.family.has_one_mode
        or not set(wiring.links.values()) <= _MONOTONE_LINKS
        or any(row.distribution.spelling.name not in _LOG_CONCAVE for row in own)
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
    return Search(priors, [x for x in mirrors if len(x)], is_alias, structure.matrices.rows)
