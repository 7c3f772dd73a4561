"""Bayesian linear regression with the Jeffreys-Zellner-Siow prior."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..apa import format_number
from ..arrays import Floats
from ..bayes_factors.result import BayesFactor
from ..errors import DataError
from ..io.recording import recorded
from ..results import Robustness
from .array_inputs import as_counts, as_numbers, as_scale, broadcast, require
from .batches import run_tests
from .one_effect import FIXED_RULE_ERROR, spread_settings
from .zellner_siow import log_jzs

if TYPE_CHECKING:
    from .linear_terms import LinearTerms
    from .model_tables import Evidence, ModelComparison

DEFAULT_SCALE = 2**0.5 / 4
_MOST_MODELS = 2**16
_MOST_PREDICTORS = 1e6
_PERFECT_ODDS = 1e20  # of explained to unexplained variation; the rest is rounding error


@recorded(table_at=1)
def regression(
    formula: str, data: Any, *, prior: float = DEFAULT_SCALE, exclude: Mapping[str, str] | None = None
) -> "ModelComparison":
    """Compare the regressions on every subset of a formula's terms.

    Parameters
    ----------
    formula
        Such as ``"y ~ x1 + x2"``. A factor's columns enter together, and an interaction enters
        only with its lower-order terms. All models use the rows that are complete for the whole formula.
    data
        A table or a path.
    prior
        The scale of the multivariate Cauchy prior on the standardised slopes.
    exclude
        Maps a reason to a condition on the rows to leave out.

    References
    ----------
    Rouder and Morey (2012), Multivariate Behavioral Research 47, 877-903.
    """
    from .linear_terms import encode_terms
    from .model_tables import ModelComparison
    from .table_inputs import open_table, read_formula

    scale = as_scale(prior)
    table, notes = open_table(data, exclude)
    simple = read_formula(formula, table.columns, groups="Use anova with covariates=, or lmm.fit.")
    encoded = encode_terms(simple, table, _MOST_MODELS)
    odds, predictors = _fit_submodels(encoded)
    find_evidence = partial(_weigh_submodels, odds, len(encoded.y), predictors)
    return ModelComparison(
        test="linear regression",
        formula=formula,
        prior=_describe_prior(scale),
        method="quadrature",
        sample=f"N = {len(encoded.y):,}",
        notes=(*notes, *encoded.notes),
        terms=encoded.terms,
        submodels=encoded.submodels,
        evidence=find_evidence(scale),
        r2=odds / (1 + odds),
        scale=scale,
        find_evidence=find_evidence,
    )


@recorded()
def regression_from_stats(r2: Any, n: Any, predictors: Any, *, prior: float = DEFAULT_SCALE) -> Any:
    """Test a regression against the intercept alone, from its unadjusted R², rows and slopes.

    Returns
    -------
    BayesFactor or BayesFactors
        Arrays give a separate test for each element.
    """
    scale = as_scale(prior)
    r2, n, predictors = broadcast(
        r2=as_numbers(r2, "r2"), n=as_counts(n, "n", 3), predictors=as_counts(predictors, "predictors", 1)
    )
    require((r2 >= 0) & (r2 < 1), r2, "r2 must be at least 0 and below 1")
    require(n >= predictors + 2, n, "too few values: n must exceed the number of predictors by at least 2")
    require(predictors <= _MOST_PREDICTORS, predictors, f"predictors must be at most {_MOST_PREDICTORS:g}")
    statistics = {"r2": r2, "n": n, "predictors": predictors}
    return run_tests(partial(_test_statistic, scale), statistics, partial(_log_bf_of_r2, scale))


def _describe_prior(scale: float) -> str:
    return f"a JZS prior of scale {scale:.3g} on the standardised slopes"


def _log_bf(odds: Floats, n: Any, predictors: Any, scale: Any) -> Floats:
    odds, n, predictors, scale = np.broadcast_arrays(np.atleast_1d(odds), n, predictors, scale)
    result = np.zeros(len(odds))
    for count in np.unique(predictors[predictors > 0]):
        rows = predictors == count
        result[rows] = log_jzs(odds[rows], n[rows] - 1.0, int(count), n[rows] * scale[rows] ** 2)
    return result


def _log_bf_of_r2(scale: Any, r2: Any, n: Any, predictors: Any) -> Floats:
    return _log_bf(r2 / (1 - r2), n, predictors, scale)


def _robustness(scale: float, **statistics: float) -> Robustness:
    settings = spread_settings(scale, 1.5)
    return Robustness("JZS prior scale", settings, _log_bf_of_r2(settings, **statistics), scale)


def _test_statistic(scale: float, r2: float, n: float, predictors: float) -> BayesFactor:
    statistics = {"r2": r2, "n": int(n), "predictors": int(predictors)}
    return BayesFactor(
        log_bf10=_log_bf_of_r2(scale, r2, n, predictors).item(),
        log_bf10_se=FIXED_RULE_ERROR,
        test="linear regression",
        effect="the vector of slopes",
        symbol="β",
        h1="β ≠ 0",
        h0="β = 0",
        prior=_describe_prior(scale),
        method="quadrature",
        sample=f"R² = {format_number(r2, 3, bounded=True)}, N = {int(n):,}, k = {int(predictors)}",
        statistics=statistics,
        find_robustness=partial(_robustness, scale, **statistics),
    )


def _fit_submodels(encoded: "LinearTerms") -> tuple[Floats, Floats]:
    """Give each submodel's ratio of explained to unexplained variation, and its number of slopes."""
    from .linear_terms import standardise

    rows, slopes = len(encoded.y), encoded.matrix.shape[1] - 1
    if rows < slopes + 2:
        raise DataError(
            f"too few values: {slopes} slopes need at least {slopes + 2} complete rows, not {rows}."
        )
    # The triangle stands in for the rows, and unlike their cross-products keeps all their precision.
    triangle = np.linalg.qr(np.column_stack([standardise(encoded.matrix[:, 1:]), encoded.y]), mode="r")
    odds, counts = np.zeros((2, len(encoded.submodels)))
    for index, model in enumerate(encoded.submodels[1:], start=1):
        columns = np.concatenate([*(encoded.columns[term] - 1 for term in model), [-1]])
        squares = np.linalg.qr(triangle[:, columns], mode="r")[:, -1] ** 2
        if (explained := squares[:-1].sum()) > _PERFECT_ODDS * squares[-1]:
            raise DataError(
                f"{' + '.join(model)} predicts the response perfectly (R² = 1), which cannot be tested."
            )
        odds[index], counts[index] = explained / squares[-1], len(columns) - 1
    return odds, counts


def _weigh_submodels(odds: Floats, n: int, predictors: Floats, scale: float) -> "Evidence":
    from .model_tables import Evidence

    return Evidence(_log_bf(odds, n, predictors, scale), np.where(predictors > 0, FIXED_RULE_ERROR, 0))
