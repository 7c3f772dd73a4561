"""Bayesian linear regression with the Jeffreys-Zellner-Siow prior."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...errors import DataError, name_rows
from ...io.recording import recorded
from ..array_inputs import as_scale, note_missing
from ..outcomes import for_each_outcome
from ..r_squared import DEFAULT_SCALE, describe_prior, is_default
from ..table_inputs import numbers, open_table, read_formula
from .comparison import ModelComparison
from .least_squares import Regressions
from .linear_functions import regression_coefficients
from .linear_terms import encode_terms, read_terms
from .model_space import list_models, read_model_options, with_null_terms

_MOST_MODELS = 2**16


@recorded(table_at=1)
@for_each_outcome
def regression(
    formula: str,
    data: Any,
    *,
    prior: float = DEFAULT_SCALE,
    null: str | Sequence[str] | None = None,
    inclusion: str = "matched",
    model_prior: str = "uniform",
    weights: str | None = None,
    exclude: Mapping[str, str] | None = None,
) -> Any:
    """Compare the regressions on every subset of a formula's terms, and average their estimates.

    Parameters
    ----------
    formula
        Such as ``"y ~ x1 + x2"``. A factor's columns enter together, and an interaction enters
        only with its lower-order terms. All models use the rows that are complete for the whole formula.
    data
        A table or a path.
    prior
        The scale of the multivariate Cauchy prior on the standardised slopes.
    null
        Terms that every model keeps, such as ``"age + gender"``. They need not be in the formula.
    inclusion : {"matched", "all"}
        Whether a term's Bayes factor compares matched models or, as JASP does by default, all of them.
    model_prior
        "uniform", or ``"beta_binomial(1, 1)"`` on the number of terms, which is JASP's default for
        regression.
    weights
        A column of precisions for weighted least squares: a row's residual variance is divided by its weight.
    exclude
        Maps a reason to a condition on the rows to leave out.

    Returns
    -------
    ModelComparison or Outcomes

    References
    ----------
    Rouder and Morey (2012), Multivariate Behavioral Research 47, 877-903.
    """
    scale, options = as_scale(prior), read_model_options(null, inclusion, model_prior)
    table, notes = open_table(data, exclude)
    advice = "Use anova with covariates=, or lmm.fit."
    formula = with_null_terms(formula, read_formula(formula, table.columns, groups=advice), options)
    simple, precisions = read_formula(formula, table.columns), None
    space = list_models(read_terms(simple), options, _MOST_MODELS)
    if weights is not None:
        table, precisions, own = _read_weights(table, weights)
        notes += own
    encoded = encode_terms(simple, table, weights=precisions).standardised(space.terms)
    if encoded.response.nunique() == 2:
        raise DataError(
            f"'{simple.response}' has only two values, which a linear regression cannot model. For a "
            "logistic "
            f'regression, use lmm.fit("{formula}", data, family="bernoulli").'
        )
    submodels = Regressions(encoded, space.models, scale)
    return ModelComparison(
        test="linear regression",
        formula=formula,
        prior=describe_prior(scale),
        has_default_prior=is_default(scale),
        method="quadrature",
        sample=f"N = {len(encoded.y):,}",
        notes=(*notes, *encoded.notes),
        space=space,
        submodels=submodels,
        evidence=submodels.weigh(1),
        sample_r2=submodels.odds / (1 + submodels.odds),
        scales=dict.fromkeys(space.terms, scale),
        encoded=encoded,
        find_coefficients=regression_coefficients,
    )


def _read_weights(table: pd.DataFrame, name: str) -> tuple[pd.DataFrame, Floats, list[str]]:
    """Give the rows that have a weight, their weights, and sentences on both."""
    weights = numbers(table, name).to_numpy()
    if (is_bad := (weights <= 0) | np.isinf(weights)).any():
        raise DataError(
            f"weights must be positive, but '{name}' is not in {name_rows(table.index, is_bad)}. "
            "To leave those rows out, use exclude=."
        )
    is_present = ~np.isnan(weights)
    notes = [f"Observations were weighted by {name}.", *note_missing(is_present, "weights")]
    return table[is_present], weights[is_present] / np.nanmax(weights, initial=1e-300), notes
