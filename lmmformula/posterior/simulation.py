"""Draw parameters from a model's priors, or take assumed ones, and simulate data from them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..backends.numpy.backend import NumpyBackend
from ..backends.numpy.evaluation import Evaluation
from ..backends.numpy.parameters import Parameters
from ..backends.numpy.responses import simulate
from ..errors import Error, did_you_mean, list_some, warn
from ..families.base.family import Array
from ..families.base.links import NUMERIC
from ..formula import names_in
from ..model.declaration import declare, reported
from ..model.response_scale import response_scale_draws
from ..model.specification import Specification
from ..model.term import Declaration
from .one_response import own_parameters
from .prediction import prediction_draws
from .simulated_tables import table_with


def draw_prior(specification: Specification, rng: np.random.Generator, count: int = 1) -> Parameters:
    """Draws of every scalar and group effect from exactly the priors that a fit samples."""
    return _with_effects(specification, rng, count, prior_scalars(specification, rng, count))


def assume(
    specification: Specification, rng: np.random.Generator, values: Mapping[str, Any], count: int = 1
) -> Parameters:
    """Take a number, or one for each draw, for every scalar, and draw the group effects that follow.

    A correlation that is left out is zero, and a parameter with a constant prior has that value.
    """
    structure = specification.structure
    if not hasattr(values, "items"):
        raise Error('values maps the names in the summary to numbers, as in {"b_Intercept": 0, "sigma": 1}.')
    every = prior_scalars(specification, np.random.default_rng(0), 2)
    examples = {name: x for name, x in every.items() if name in structure.parameters}
    scalars = {name: np.zeros(count) for name in examples if structure.class_of(name) == "cor"}
    scalars |= {name: np.full(count, x[0]) for name, x in examples.items() if x[0] == x[1]}
    for name, value in values.items():
        if name in examples:
            scalars[name] = _checked(specification, name, value, count)
        elif name not in every:  # so that a whole column of a summary may be given
            hint = did_you_mean(str(name), examples) or f" It has {list_some(examples, 20)}."
            raise Error(f"the model has no parameter '{name}'.{hint}")
    if lacking := [name for name in examples if name not in scalars]:
        raise Error(f"values lacks {list_some(lacking, 20)}. Give every parameter but the correlations.")
    for term in structure.terms:
        term.check_values(scalars)
    scalars = {name: scalars[name] for name in examples}
    return _with_effects(specification, rng, count, scalars | response_scale_draws(structure, scalars))


def simulate_responses(parameters: Parameters, rng: np.random.Generator) -> dict[str, Array]:
    """The outcome's columns for the model's rows. Those of a draw that cannot be simulated are missing."""
    if parameters.structure.parts:
        return _simulate_several(parameters, rng)
    failed: list[ValueError] = []

    def attempt(part: Parameters) -> list[dict[str, Array]]:
        try:
            with np.errstate(all="ignore"):
                return [prediction_draws(Evaluation(part, rng=rng), "response", rng)]
        except ValueError as error:
            # NumPy refuses a whole array for one impossible value, such as a rate of 1e30.
            if part.count == 1:
                failed.append(error)
                return [{}]
        half = part.count // 2
        return attempt(part.take(slice(half))) + attempt(part.take(slice(half, None)))

    parts = attempt(parameters)
    remedy = "Their parameters are too extreme for the family: choose narrower priors or other values."
    if len(failed) == parameters.count:
        raise Error(f"no responses can be simulated ({failed[0]}). {remedy}")
    columns = next(filter(None, parts))
    if failed:
        gap = {name: np.full_like(x[:1], np.nan) for name, x in columns.items()}
        columns = {name: np.concatenate([(part or gap)[name] for part in parts]) for name in gap}
    if lacking := np.count_nonzero(~np.isfinite(columns["y"]).reshape(parameters.count, -1).all(axis=1)):
        warn(f"{lacking} of {parameters.count} draws give missing or infinite responses. {remedy}")
    return columns


def _simulate_several(parameters: Parameters, rng: np.random.Generator) -> dict[str, Array]:
    """A response that predicts another is drawn first, and the other is drawn from its new values."""
    structure = parameters.structure
    reads = {
        name: [
            other.name
            for right in part.structure.design.formulas.linear.values()
            for other in structure.parts.values()
            if other is not part and set(other.columns) & set(names_in(right))
        ]
        for name, part in structure.parts.items()
    }
    if not any(reads.values()):
        return simulate(structure, rng, Evaluation(parameters).values())
    try:
        order = [structure.parts[name] for name in TopologicalSorter(reads).static_order()]
    except CycleError:
        order = []
    if not order or structure.outcome.correlation_matrix:
        raise Error(
            "responses that predict each other, or have correlated residuals too, cannot be simulated."
        )
    own, found = {part.name: own_parameters(parameters, part) for part in order}, defaultdict(list)
    for draw in range(parameters.count):
        table = structure.design.table
        for part in order:
            columns = prediction_draws(Evaluation(own[part.name].take([draw]), table), "response", rng)
            written = table_with(part.structure, {name: x[0] for name, x in columns.items()})
            table = table.assign(**{name: written[name].array for name in part.columns if name in written})
            for name, x in columns.items():
                found[part.column(name)].append(x[0])
    return {name: np.array(x) for name, x in found.items()}


def simulate_data(
    specification: Specification, rng: np.random.Generator, values: Mapping[str, Any] | None = None
) -> tuple[pd.DataFrame, Parameters]:
    """The model's table with new responses, and the one draw of true values behind them.

    The values come from the priors unless they are given.
    """
    truth = draw_prior(specification, rng) if values is None else assume(specification, rng, values)
    structure, true, observed = specification.structure, dict[str, Floats](), dict[str, Floats]()

    def evaluation(columns: Mapping[str, Floats]) -> Evaluation:
        changed = true | dict(columns)
        return Evaluation(truth, structure.design.table.assign(**changed) if changed else None)

    for term in structure.terms:
        drawn, seen = term.draw_predictors(rng, lambda columns: evaluation(columns).values())
        true, observed = true | dict(drawn), observed | dict(seen)
    columns = (
        prediction_draws(evaluation({}), "response", rng)
        if true and not structure.parts
        else simulate_responses(truth, rng)
    )
    return table_with(structure, {name: x[0] for name, x in columns.items()}).assign(**observed), truth


def prior_scalars(specification: Specification, rng: np.random.Generator, count: int) -> dict[str, Floats]:
    return reported(specification.structure, NUMERIC, declare(specification, NumpyBackend(count, rng)))


def _with_effects(
    specification: Specification, rng: np.random.Generator, count: int, scalars: dict[str, Floats]
) -> Parameters:
    """Draw the effects of every level, given the scalars."""
    structure = specification.structure
    parameters = Parameters(structure, count, scalars)
    declared = Declaration(NumpyBackend(count, np.random.default_rng(0)), specification.priors, dict(scalars))
    for term in (term for term in structure.terms if term.levels):
        term.declare(declared)
    roots = declared.roots | {x.name: parameters.covariance_root(x) for x in structure.groupings}
    effects = {
        name: root @ rng.standard_normal((count, root.shape[2], declared.effects[name]))
        for name, root in roots.items()
    }
    effects |= {x.name: effects[x.name] @ x.mixing.T for x in structure.groupings if x.mixing is not None}
    return replace(parameters, effects=effects)


def log_priors(specification: Specification, parameters: Parameters) -> dict[str, Floats]:
    """The log density of each prior, at some draws."""
    terms = specification.structure.terms
    return {name: x for term in terms for name, x in term.log_prior(specification.priors, parameters).items()}


def _checked(specification: Specification, name: str, value: Any, count: int) -> Floats:
    try:
        numbers = np.broadcast_to(np.asarray(value, dtype=float), count).copy()
    except (TypeError, ValueError):
        raise Error(f"'{name}' must be a number, or one for each of the {count} draws.") from None
    low, high = specification.structure.parameters[name].bounds
    if not (is_valid := np.isfinite(numbers) & (numbers >= low) & (numbers <= high)).all():
        raise Error(
            f"'{name}' must be a finite number from {low:g} to {high:g}, not {numbers[~is_valid][0]:g}."
        )
    return numbers
