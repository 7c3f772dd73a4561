"""The summary's extra rows: parameters brought back from their links, and a family's derived quantities."""

from collections.abc import Callable, Mapping

import numpy as np

from ..engine.layout import Floats
from ..families.links import LINKS, NUMERIC
from ..families.values import Values
from ..model.names import coefficient_name
from ..model.structure import Structure


def constant_on_link(structure: Structure, draws: Mapping[str, Floats], name: str) -> Floats | float:
    """The linear predictor of something that has no formula: a constant, a fixed value or a threshold."""
    if name in structure.fixed:
        return structure.fixed[name]
    if name in structure.wiring.links:
        return LINKS[structure.wiring.links[name]].forward(draws[name])
    return draws[f"b_{name}"]


def natural_scale(structure: Structure, draws: Mapping[str, Floats]) -> dict[str, Floats]:
    """Values for the typical person where every predictor is zero, or in each level of `0 + a`."""
    quantities: dict[str, Callable[[Values], Floats]] = {
        parameter.name: lambda v, name=parameter.name: v[name]  # type: ignore[misc]
        for parameter in structure.family.parameters
        if parameter.name in structure.matrices.predictors and not parameter.follows
        if parameter.name != "mu" and structure.wiring.links[parameter.name] != "identity"
    }
    found: dict[str, Floats] = {}
    for name, quantity in (quantities | dict(structure.family.derived)).items():
        found |= _at_baselines(structure, draws, name, quantity)
    return found


def _baselines(structure: Structure, parameter: str) -> list[str]:
    """The coefficients that are a value of the parameter, and not a difference."""
    predictor = structure.matrices.predictors[parameter]
    if "Intercept" in predictor.matrix.names:
        return ["Intercept"]
    is_level = np.isclose(structure.geometries[parameter].level, 1)
    return [name for name, keep in zip(predictor.matrix.names, is_level, strict=True) if keep]


def _at_baselines(
    structure: Structure, draws: Mapping[str, Floats], name: str, quantity: Callable[[Values], Floats]
) -> dict[str, Floats]:
    predictors, read = structure.matrices.predictors, set()

    def evaluate(coefficient: str | None) -> Floats:
        def linear(parameter: str) -> Floats | float:
            if parameter not in predictors:
                return constant_on_link(structure, draws, parameter)
            read.add(parameter)
            at = "Intercept" if "Intercept" in predictors[parameter].matrix.names else coefficient or ""
            return draws.get(coefficient_name(parameter, at), np.nan)

        with np.errstate(all="ignore"):
            return quantity(Values(structure.wiring, NUMERIC, linear, lambda _: np.nan))

    evaluate(None)
    with_terms = [parameter for parameter in predictors if parameter in read and predictors[parameter].terms]
    choices = dict.fromkeys(at for parameter in with_terms for at in _baselines(structure, parameter))
    values = {f"{name}[{at}]": evaluate(at) for at in choices} if with_terms else {name: evaluate(None)}
    return {key: value for key, value in values.items() if np.ndim(value) and np.isfinite(value).all()}
