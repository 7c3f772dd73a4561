"""The mean of a response that the formula transforms, as in `log(rt) ~ x`, on its own scale."""

import math
from collections.abc import Callable

import numpy as np

from ..arrays import Floats
from ..backends.numpy.responses import expectation, is_truncated
from ..families.base.values import Values
from ..formula import Call
from ..formula.syntax import unbracket
from ..model.structure import Structure


def _power(base: float) -> Callable[[Floats, Floats | float], Floats]:
    return lambda mean, sd: np.exp(math.log(base) * mean + (math.log(base) * sd) ** 2 / 2)


# The mean of the inverse of a normal variable.
_INVERSES: dict[str, Callable[[Floats, Floats | float], Floats]] = {
    "log": _power(math.e),
    "log2": _power(2),
    "log10": _power(10),
    "log1p": lambda mean, sd: np.expm1(mean + sd**2 / 2),
    "sqrt": lambda mean, sd: mean**2 + sd**2,
}


def transformation(structure: Structure) -> Call | None:
    """The response, if it is a function that can be undone."""
    node, *others = map(unbracket, structure.design.formulas.response)
    is_known = isinstance(node, Call) and node.function in _INVERSES and len(node.arguments) == 1
    return node if is_known and isinstance(node, Call) and not (others or structure.outcome.labels) else None


def is_exact(structure: Structure) -> bool:
    """Elsewhere the untransformed response may have no mean, so its centre is transformed back."""
    return (
        structure.family.name == "gaussian"
        and structure.family.to_normal is not None
        and not is_truncated(structure)
    )


def mean_response(structure: Structure, v: Values) -> Floats:
    mean, call = expectation(structure, v), transformation(structure)
    return _INVERSES[call.function](mean, v.sigma if is_exact(structure) else 0.0) if call else mean
