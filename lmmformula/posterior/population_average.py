"""Means on the response's own scale: over the population of people and items, and with log(y) undone.

Under a curved link, the typical person's mean is not the mean over people: a logit of 2.1 with an SD of 1.4
is .89 for the first and .83 for the second.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from itertools import product

import numpy as np

from ..arrays import Floats
from ..backends.numpy.evaluation import Evaluation
from ..backends.numpy.responses import expectation, is_truncated
from ..families.base.family import Array
from ..families.base.links import NUMERIC
from ..families.base.values import Values
from ..formula import Call
from ..formula.syntax import unbracket
from ..model.structure import Structure

_NODES = {1: 64, 2: 12, 3: 6}  # along each axis, by the number of parameters that vary
_QUASI_RANDOM = 256  # nodes in all, for more


def average_over_groups(
    evaluation: Evaluation,
    varying: Sequence[str],
    rows: Array,
    measure: Callable[[Values], Floats],
    column: Callable[[str], Array],
) -> Floats:
    """The mean of `measure` in some rows of an evaluation without group effects.

    In each row, the linear predictors of the `varying` parameters are jointly normal over the groups.
    """
    typical, root = evaluation.values(rows), _covariance_root(evaluation, varying, rows)
    total: Floats | float = 0.0
    for node, weight in zip(*_rule(len(varying)), strict=True):
        shifts = dict(zip(varying, np.moveaxis(root @ node, -1, 0), strict=True))

        def linear(name: str, shifts: dict[str, Floats] = shifts) -> Floats:
            return typical._predictor(name) + shifts.get(name, 0.0)

        total = total + weight * measure(Values(evaluation.structure.wiring, NUMERIC, linear, column))
    return np.asarray(total)


def _covariance_root(evaluation: Evaluation, varying: Sequence[str], rows: Array) -> Floats:
    """Shaped (draw, row, parameter, parameter)."""
    parameters, terms, loadings = evaluation.parameters, evaluation.group_terms, []
    for grouping in evaluation.structure.groupings:
        columns = np.zeros((len(rows), len(varying), len(grouping.effects)))
        for k, effect in enumerate(grouping.effects):
            if effect.parameter in varying:
                matrix = terms[effect.term].matrix
                columns[:, varying.index(effect.parameter), k] = matrix.values[
                    matrix.index[rows], effect.column
                ]
        loadings.append(columns @ parameters.covariance_root(grouping)[:, None])
    joined = np.concatenate(loadings, axis=-1)
    if len(varying) == 1:
        return np.linalg.norm(joined, axis=-1, keepdims=True)
    return np.linalg.qr(joined.swapaxes(-1, -2), mode="r").swapaxes(-1, -2)


@cache
def _rule(dimensions: int) -> tuple[Floats, Floats]:
    """Nodes and weights for a standard normal distribution."""
    if dimensions in _NODES:
        nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES[dimensions])
        grids = (np.array(list(product(x, repeat=dimensions))) for x in (nodes, weights / weights.sum()))
        return next(grids), next(grids).prod(axis=1)
    from scipy.stats import qmc

    half = qmc.MultivariateNormalQMC(np.zeros(dimensions), rng=0).random(_QUASI_RANDOM // 2)
    half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / len(half))).T
    return np.vstack([half, -half]), np.full(_QUASI_RANDOM, 1 / _QUASI_RANDOM)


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


def untransformed(structure: Structure, values: Floats) -> Floats:
    """Values of the response, with any log(y) undone."""
    call = transformation(structure)
    return _INVERSES[call.function](values, 0.0) if call else values
