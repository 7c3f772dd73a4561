"""Market shares and willingness to pay, from a fit of choices among alternatives."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..arguments import whole_number
from ..arrays import Floats
from ..backends.numpy.evaluation import Evaluation, Groups
from ..errors import Error, did_you_mean, list_some, warn
from ..families.base.values import SET
from ..io.reshaping import require_columns, require_complete
from ..io.sources import as_table
from ..model.structure import Structure
from ..posterior.quantity import Quantity
from .fit import fitted_rows

if TYPE_CHECKING:
    from .fit import Fit


def _structure(fit: "Fit") -> Structure:
    structure = fit._posterior.structure
    if structure.family.name not in ("multinomial_logit", "multinomial_probit"):
        raise Error(f"this needs a multinomial_logit or multinomial_probit fit, not {structure.family.name}.")
    return structure


def _weights(structure: Structure) -> Floats:
    """Each fitted row's share of all the sets."""
    weights = structure.observations.weights
    return (weights / weights.sum())[structure.observations.columns[SET]]


def choice_shares(
    fit: "Fit",
    newdata: Any = None,
    *,
    by: str = "alternative",
    groups: Groups = True,
    draws: int = 500,
    level: float = 0.95,
) -> Quantity:
    """The expected share of the choices that goes to each level of the column `by`.

    `newdata` has a row for each alternative of each set, such as the fitted rows at other prices. Known
    households keep their own tastes, and new ones are drawn from the population. With `groups=False`,
    everybody has the average tastes. `draws` are taken evenly from the posterior.
    """
    structure, posterior = _structure(fit), fit._posterior
    table = fitted_rows(fit, by) if newdata is None else as_table(newdata)
    require_columns(table, [by])
    require_complete(table, [by])
    parameters = posterior.parameters.thinned(whole_number("draws", draws, 2))
    rng = posterior.rng("new levels")
    evaluation = Evaluation(parameters, None if newdata is None else table, groups=groups, rng=rng)
    sets = evaluation.columns[SET]
    weights = _weights(structure) if newdata is None else np.full(len(sets), 1 / len(np.unique(sets)))
    codes, labels = pd.factorize(table[by], sort=True)
    totals = np.zeros((len(labels), parameters.count))
    for rows, values in evaluation.chunks():
        np.add.at(totals, codes[rows], (structure.family.mean(values) * weights[rows]).T)
    return Quantity("Share of the choices", totals.T, pd.Index(list(labels), name=by), level)


def observed_shares(fit: "Fit", by: str = "alternative") -> pd.Series:
    structure = _structure(fit)
    chosen = pd.Series(structure.outcome.columns["y"] * _weights(structure))
    return chosen.groupby(fitted_rows(fit, by)[by].to_numpy()).sum()


def willingness_to_pay(fit: "Fit", price: str = "price", *, level: float = 0.95) -> Quantity:
    """What the average household would pay for each attribute, in the units of `price`.

    It is the utility of one more unit of a number, or of a level against its factor's first, over the
    utility lost for each unit of price. Both are averaged over the fitted rows, and so over any covariates.
    """
    structure = _structure(fit)
    design, sets = structure.design, structure.observations.columns[SET]
    table, variables = design.table, design.variables()
    if "mu" not in structure.matrices.predictors:
        raise Error("the utility is not linear, so compute the ratio that you need with fit.derive.")
    if variables.get(price, ()) is not None:
        numbers = [name for name, levels in variables.items() if levels is None]
        hint = did_you_mean(price, numbers) or f" It has {list_some(numbers) or 'none'}."
        raise Error(f"the model has no numeric predictor '{price}'.{hint}")
    coefficients = Evaluation(fit._posterior.parameters, groups=False).coefficients("mu")

    def utility(name: str, values: Any) -> Floats:
        matrix = design.encode(table.assign(**{name: values}), groups=False).predictors["mu"].matrix
        return (
            np.bincount(matrix.index, minlength=len(matrix.values))
            @ matrix.values
            @ coefficients
            / len(table)
        )

    def slope(name: str) -> Floats:
        values = table[name].astype(float)
        step = 1e-4 * values.std()
        return (utility(name, values + step) - utility(name, values - step)) / (2 * step)

    cost, worth = -slope(price), {}
    if np.mean(cost <= 0) > 0.001:
        warn(
            f"a higher '{price}' does not lower the utility in {np.mean(cost <= 0):.1%} of the draws, so "
            "willingness to pay is unstable or has the wrong sign. Report the coefficients instead."
        )
    for name, levels in variables.items():
        if name == price or table[name].groupby(sets).nunique().max() < 2:
            continue
        if levels is None:
            worth[name] = slope(name)
        else:
            first = utility(name, levels[0])
            worth |= {f"{name} {x} - {levels[0]}": utility(name, x) - first for x in levels[1:]}
    if not worth:
        raise Error(f"the alternatives differ in nothing but '{price}', so there is nothing to pay for.")
    ratios = np.column_stack(list(worth.values())) / cost[:, None]
    return Quantity("Willingness to pay", ratios, pd.Index(list(worth)), level, f"In the units of {price}.")
