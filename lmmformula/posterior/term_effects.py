"""A term's direction and size in the data's units: marginal means, and the differences between them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from ..arrays import Floats
from ..errors import Error
from ..families.base.family import Array
from .conditions import Variable, read_variable
from .draws import Posterior
from .measures import Measure, count_combinations, estimated_measures, is_steady, steady_margins

_MOST_LEVELS, _MOST_STRATA = 8, 12
_MOST_COMBINATIONS = 1024
_FEW_VALUES = 12  # of a number, whose ends then belong to the design


@dataclass(frozen=True, eq=False)
class TermEffect:
    """One variable's effect, within each combination of any others that the term has."""

    measure: Measure
    variable: Variable
    values: Array  # of the variable: numbers, or positions among its levels
    strata: Sequence[str]  # "hand = left", or just "" for a main effect
    means: Floats  # shaped (draw, stratum, value)
    is_typical: bool  # the random effects are at zero, and their average would differ

    @property
    def labels(self) -> list[str]:
        return [self.variable.label(value, 6) for value in self.values]

    @property
    def is_numeric(self) -> bool:
        return self.variable.levels is None and len(self.variable.distinct) > 2

    @property
    def is_straight(self) -> bool:
        """Whether one slope holds for all values."""
        if not self.is_numeric or len(self.values) < 3:
            return False
        slopes = np.diff(self.means) / np.diff(self.values)
        return bool(np.allclose(slopes[..., 0], slopes[..., 1], rtol=0, atol=1e-6 * np.abs(slopes).max()))

    @property
    def differences(self) -> Mapping[str, Floats]:
        """A slope, a curve's change, or each level less the first. Shaped (draw, stratum)."""
        (first, *others), name = self.labels, self.variable.name
        changes = self.means[..., 1:] - self.means[..., :1]
        if self.is_straight:
            return {f"per unit of {name}": changes[..., -1] / np.ptp(self.values)}
        if self.is_numeric:
            return {f"from {name} = {first} to {others[-1]}": changes[..., -1]}
        return {f"{label} minus {first}": changes[..., k] for k, label in enumerate(others)}


def find_effects(posterior: Posterior, formula: str, columns: Sequence[str]) -> list[TermEffect]:
    """For the term that reads these `columns`, in a fit of one response. Empty if no few numbers tell it."""
    structure, parameters = posterior.structure, posterior.parameters
    variables = [read_variable(structure, name) for name in columns]
    # One number or one difference is easier to follow through an interaction than several are.
    focal, *others = sorted(variables, key=lambda x: (len(x.levels or ()) > 2, len(x.distinct) == 2))
    shown = {x: _ends(x) for x in others} | {focal: _values(focal)}
    sizes = [len(values) for values in shown.values()]
    is_small = 1 < sizes[-1] <= _MOST_LEVELS and math.prod(sizes[:-1]) <= _MOST_STRATA
    measures = estimated_measures(parameters, formula)
    if not (measures and is_small and count_combinations(structure) <= _MOST_COMBINATIONS):
        return []
    at = {x.name: x.as_given(values) for x, values in shown.items()}
    try:
        margins = steady_margins(parameters, list(at), measures[0].dpar, at)
        means = [measure.of(margins).reshape(posterior.count, -1, sizes[-1]) for measure in measures]
    except Error:  # as when levels have scales of different lengths
        return []
    if margins.grid.averaged and not np.all(margins.grid.occurs):
        return []  # beside an empty cell, the means would be averages over different conditions
    is_whole = margins.grid.is_present.reshape(-1, sizes[-1]).all(axis=1)
    cells = product(*([f"{x.name} = {x.label(value, 6)}" for value in shown[x]] for x in others))
    strata = [", ".join(cell) for cell, is_kept in zip(cells, is_whole, strict=True) if is_kept]
    return [
        TermEffect(measure, focal, shown[focal], strata, own[:, is_whole], margins.is_for_typical_group)
        for measure, own in zip(measures, means, strict=True)
        if strata and is_steady(own[:, is_whole])
    ]


def _values(variable: Variable) -> Array:
    """A factor's levels, or a low, a middle and a high value of a number."""
    distinct = variable.distinct
    if variable.levels is not None or len(distinct) <= 3:
        return distinct
    whole_range = distinct[[0, len(distinct) // 2, -1]]
    if len(distinct) <= _FEW_VALUES:
        return whole_range
    deciles = np.nanquantile(variable.values, [0.1, 0.5, 0.9], method="nearest")
    if not (np.diff(deciles) > 0).all():
        return whole_range
    rounded = deciles.round(1 - math.floor(math.log10(np.diff(deciles).min())))
    return rounded.clip(distinct[0], distinct[-1]) + 0.0  # no negative zero


def _ends(variable: Variable) -> Array:
    return _values(variable) if variable.levels is not None else _values(variable)[[0, -1]]
