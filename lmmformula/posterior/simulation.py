"""Draw parameters from a model's priors, or take assumed ones, and simulate data from them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..backends.numpy.evaluation import Evaluation
from ..backends.numpy.parameters import Parameters
from ..backends.numpy.response_scale import response_scale_draws
from ..errors import Error, PriorError, did_you_mean, list_some, warn
from ..families.base.family import Array
from ..model import names, special
from ..model.declaration import partial_correlation_prior
from ..model.groups import Grouping
from ..model.specification import Specification
from ..model.unknowns import coefficient_unknowns
from ..priors.distribution import Distribution
from ..sampling.laplace import covariance_factor
from .prediction import prediction_draws
from .simulated_tables import table_with

_BATCH = 20_000
_MOST_BATCHES = 200


def draw_prior(specification: Specification, rng: np.random.Generator, count: int = 1) -> Parameters:
    """Draws of every scalar and group effect from exactly the priors that a fit samples."""
    return _completed(specification, rng, count, prior_scalars(specification, rng, count))


def assume(
    specification: Specification, rng: np.random.Generator, values: Mapping[str, Any], count: int = 1
) -> Parameters:
    """Take a number, or one for each draw, for every scalar, and draw the group effects that follow.

    A correlation that is left out is zero, and a parameter with a constant prior has that value.
    """
    structure = specification.structure
    if not hasattr(values, "items"):
        raise Error('values maps the names in the summary to numbers, as in {"b_Intercept": 0, "sigma": 1}.')
    examples = prior_scalars(specification, np.random.default_rng(0), 2)
    scalars = {name: np.zeros(count) for name in examples if name.startswith("cor_")}
    scalars |= {name: np.full(count, x[0]) for name, x in examples.items() if x[0] == x[1]}
    derived = response_scale_draws(structure, examples)
    for name, value in values.items():
        if name in examples:
            scalars[name] = _checked(specification, name, value, count)
        elif name not in derived:  # so that a whole column of a summary may be given
            hint = did_you_mean(str(name), examples) or f" It has {list_some(examples, 20)}."
            raise Error(f"the model has no parameter '{name}'.{hint}")
    if lacking := [name for name in examples if name not in scalars]:
        raise Error(f"values lacks {list_some(lacking, 20)}. Give every parameter but the correlations.")
    thresholds = [scalars[f"b_{name}"] for name in names.threshold_names(structure.outcome.thresholds)]
    if thresholds and (np.diff(thresholds, axis=0) <= 0).any():
        raise Error("the thresholds b_Intercept[1], b_Intercept[2] and so on must rise.")
    for shares in special.simplexes(structure.matrices).values():
        if not np.allclose(sum(scalars[name] for name in shares), 1):
            raise Error(f"the shares {list_some(shares)} must add up to 1.")
    return _completed(specification, rng, count, {name: scalars[name] for name in examples})


def simulate_responses(parameters: Parameters, rng: np.random.Generator) -> dict[str, Array]:
    """The outcome's columns for the model's rows. Those of a draw that cannot be simulated are missing."""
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


def simulate_data(
    specification: Specification, rng: np.random.Generator, values: Mapping[str, Any] | None = None
) -> tuple[pd.DataFrame, Parameters]:
    """The model's table with new responses, and the one draw of true values behind them.

    The values come from the priors unless they are given.
    """
    truth = draw_prior(specification, rng) if values is None else assume(specification, rng, values)
    columns = simulate_responses(truth, rng)
    return table_with(specification.structure, {name: x[0] for name, x in columns.items()}), truth


def _completed(
    specification: Specification, rng: np.random.Generator, count: int, scalars: dict[str, Floats]
) -> Parameters:
    structure = specification.structure
    parameters = Parameters(structure, count, scalars | response_scale_draws(structure, scalars))
    effects = {
        g.name: parameters.covariance_root(g) @ rng.standard_normal((count, len(g.effects), len(g.levels)))
        for g in structure.groupings
    }
    if imputed := structure.design.formulas.imputed:
        incomplete = special.incomplete_rows(structure.matrices, imputed)
        effects[special.RESIDUALS] = rng.standard_normal((count, len(imputed), len(incomplete)))
    return replace(parameters, effects=effects)


def prior_scalars(specification: Specification, rng: np.random.Generator, count: int) -> dict[str, Floats]:
    structure, priors = specification.structure, specification.priors
    cuts = names.threshold_names(structure.outcome.thresholds)
    thresholds = _in_order([priors[name].distribution for name in cuts], rng, count)
    scalars = {f"b_{name}": x for name, x in zip(cuts, thresholds, strict=True)}
    for parameter, predictor in structure.matrices.predictors.items():
        unknowns = coefficient_unknowns(structure, parameter)
        drawn = np.reshape(
            [priors[name].distribution.draw(rng, count) if name else np.zeros(count) for name in unknowns],
            (-1, count),
        )
        if structure.is_centred(parameter):
            # The prior is for the intercept, or the thresholds, at the mean of the predictors.
            shift = structure.geometries[parameter].means[1:] @ drawn[1:]
            drawn[0] -= shift
            scalars |= {f"b_{name}": scalars[f"b_{name}"] + shift for name in cuts if parameter == "mu"}
        for column, unknown, draws in zip(predictor.matrix.names, unknowns, drawn, strict=True):
            scalars |= {names.coefficient_name(parameter, column): draws} if unknown else {}
    for grouping in structure.groupings:
        scalars |= _spreads(specification, grouping, rng, count)
    shares = [name for simplex in special.simplexes(structure.matrices).values() for name in simplex]
    for name in (*shares, *(parameter.name for parameter in structure.constants)):
        scalars[name] = priors[name].distribution.draw(rng, count)
    return scalars | special.normalised_simplexes(structure.matrices, scalars)


def _in_order(distributions: Sequence[Distribution], rng: np.random.Generator, count: int) -> Floats:
    """Independent draws, given that they rise, shaped (distribution, draw)."""
    if len(set(distributions)) <= 1:
        return np.sort(np.reshape([d.draw(rng, count) for d in distributions], (-1, count)), axis=0)
    kept = np.empty((len(distributions), 0))
    for _ in range(_MOST_BATCHES):
        batch = np.array([d.draw(rng, _BATCH) for d in distributions])
        kept = np.hstack([kept, batch[:, (np.diff(batch, axis=0) > 0).all(axis=0)]])
        if kept.shape[1] >= count:
            return kept[:, :count]
    raise PriorError(
        "the thresholds' priors almost never put them in rising order. Give them all one prior, "
        "or priors whose centres rise."
    )


def _spreads(
    specification: Specification, grouping: Grouping, rng: np.random.Generator, count: int
) -> dict[str, Floats]:
    """A grouping factor's SDs and correlations."""
    priors, effects = specification.priors, grouping.effects
    sds = [priors[names.sd_name(grouping.name, x.name)].distribution.draw(rng, count) for x in effects]
    partials = np.zeros((count, len(effects), len(effects)))
    for first, second in grouping.correlated_pairs:
        eta = priors[names.correlation_name(grouping.name)].distribution.spelling.arguments[0]
        members = [
            k
            for k, effect in enumerate(effects)
            if effect.covariance_block == effects[first].covariance_block
        ]
        prior = partial_correlation_prior(eta, len(members), members.index(first))
        partials[:, second, first] = prior.draw(rng, count)
    root = covariance_factor(np.column_stack(sds), partials.clip(-1 + 1e-15, 1 - 1e-15))
    return grouping.spreads(specification.structure.basis_of(grouping) @ root)


def _checked(specification: Specification, name: str, value: Any, count: int) -> Floats:
    try:
        numbers = np.broadcast_to(np.asarray(value, dtype=float), count).copy()
    except (TypeError, ValueError):
        raise Error(f"'{name}' must be a number, or one for each of the {count} draws.") from None
    domains = {parameter.name: parameter.domain for parameter in specification.structure.constants}
    low, high = domains.get(name) or {"sd": (0, np.inf), "cor": (-1, 1), "simo": (0, 1)}.get(
        name.split("_")[0], (-np.inf, np.inf)
    )
    if not (is_valid := np.isfinite(numbers) & (numbers >= low) & (numbers <= high)).all():
        raise Error(
            f"'{name}' must be a finite number from {low:g} to {high:g}, not {numbers[~is_valid][0]:g}."
        )
    return numbers
