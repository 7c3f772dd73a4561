"""The summary's extra rows: parameters brought back from their links, and a family's derived quantities."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Floats
from ..families.base.links import NUMERIC, Namespace, unconstrained
from ..families.base.values import Values
from ..formula import Name
from .cells import distinct
from .names import coefficient_name
from .structure import Structure

type Place = Mapping[str, Mapping[str, float]]  # for each parameter, the weights of its coefficients
type Places = dict[tuple[str, str], Place]  # by the summary's label, and by what a paper says
type Row = tuple[str, str, Floats]  # the summary's name, what a paper says, and the values

_MOST_CELLS = 12
_on_link = partial(unconstrained, NUMERIC)


def constant_on_link(
    structure: Structure,
    scalars: Mapping[str, Any],
    name: str,
    on_link: Callable[[Any, tuple[float, float]], Any] = _on_link,
) -> Any:
    """What a density reads of something that has no formula, such as a constant sigma."""
    if name in structure.fixed:
        return structure.fixed[name]
    row = structure.scalar_inputs[name]
    return on_link(scalars[row.name], row.bounds) if name in structure.wiring.links else scalars[row.name]


def response_scale_draws(
    structure: Structure, draws: Mapping[str, Any], xp: Namespace = NUMERIC
) -> dict[str, Floats]:
    """Values for the typical person: `bs` if nothing predicts it, and `bs[conda]` in each cell of factors.

    With a numeric predictor or many cells there is only `bs[Intercept]`, where every column is zero.
    """
    return {name: values for name, _, values in _rows(structure, draws, xp)}


def describe_response_scale(structure: Structure, draws: Mapping[str, Any]) -> dict[str, str]:
    """What a paper calls each of `response_scale_draws`."""
    return {name: words for name, words, _ in _rows(structure, draws, NUMERIC)}


def _rows(structure: Structure, draws: Mapping[str, Any], xp: Namespace) -> Iterator[Row]:
    quantities: dict[str, Callable[[Values], Floats]] = {
        parameter.name: lambda v, name=parameter.name: v[name]  # type: ignore[misc]
        for parameter in structure.family.parameters
        if parameter.name in structure.matrices.predictors and not parameter.follows
        if parameter.name not in structure.outcomes and structure.wiring.links[parameter.name] != "identity"
    }
    for name, quantity in (quantities | dict(structure.family.derived)).items():
        yield from _at_places(structure, draws, name, quantity, xp)


def _at_places(
    structure: Structure,
    draws: Mapping[str, Floats],
    name: str,
    quantity: Callable[[Values], Floats],
    xp: Namespace,
) -> list[Row]:
    predictors, read = structure.matrices.predictors, set()

    def evaluate(place: Place) -> Floats:
        def linear(parameter: str) -> Floats | float:
            if parameter not in predictors:
                return constant_on_link(structure, draws, parameter, partial(unconstrained, xp))
            read.add(parameter)
            weights = place.get(parameter, {"Intercept": 1.0})
            return sum(w * draws.get(coefficient_name(parameter, x), np.nan) for x, w in weights.items())

        with np.errstate(all="ignore"):
            return quantity(Values(structure.wiring, xp, linear, lambda _: np.nan))

    words = structure.family.word_for(name)
    rows = [(name, words, evaluate({}))]
    if with_terms := [x for x in predictors if x in read and predictors[x].terms]:
        places = _cells(structure, with_terms) or _baselines(structure, with_terms)
        rows = [(f"{name}[{label}]", f"{words} {where}", evaluate(x)) for (label, where), x in places.items()]
    if xp is not NUMERIC:
        return rows  # only numbers show which of them exist
    return [row for row in rows if np.ndim(row[2]) and np.isfinite(row[2]).all()]


def _cells(structure: Structure, parameters: list[str]) -> Places:
    """The combinations of levels in the data, if factors are all that predicts these parameters."""
    design, predictors = structure.design, structure.matrices.predictors
    variables = [item for x in parameters for item in design.variables(structure.formula_of(x)).items()]
    is_linear = not structure.matrices.calls and all(predictors[x].offset is None for x in parameters)
    if not (is_linear and variables and all(levels for _, levels in variables)):
        return {}
    frame, keep = design.encoder.frame, design.encoder.keep
    factors = {name: frame.labels(Name(name), checked=False).take(keep) for name, _ in variables}
    _, firsts = distinct((factor.codes for factor in factors.values()), structure.matrices.rows)
    if len(firsts) > _MOST_CELLS:
        return {}
    cells: Places = {}
    for row in sorted(firsts, key=lambda row: [factor.codes[row] for factor in factors.values()]):
        levels = [(name, factor.levels[factor.codes[row]]) for name, factor in factors.items()]
        cells[":".join(map("".join, levels)), f"at {', '.join(map(' = '.join, levels))}"] = {
            x: {name: w for name, w in zip(matrix.names, matrix.values[matrix.index[row]], strict=True) if w}
            for x, matrix in ((x, predictors[x].matrix) for x in parameters)
        }
    return cells


def _baselines(structure: Structure, parameters: list[str]) -> Places:
    """The coefficients that are a value of every one of these parameters, and not a difference."""
    offered = []
    for parameter in parameters:
        names, level = (
            structure.matrices.predictors[parameter].matrix.names,
            structure.geometries[parameter].level,
        )
        levels = [name for name, weight in zip(names, level, strict=True) if np.isclose(weight, 1)]
        offered.append(["Intercept"] if "Intercept" in names else levels)
    shared = [name for name in offered[0] if all(name in others for others in offered)]
    return {
        (name, "at the intercept" if name == "Intercept" else f"at {name}"): {
            x: {name: 1.0} for x in parameters
        }
        for name in shared
    }
