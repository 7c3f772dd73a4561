"""The test of a whole regression from its R², under the Jeffreys-Zellner-Siow prior."""

from functools import partial
from typing import Any

import numpy as np

from ..apa import format_number
from ..arrays import Floats
from ..bayes_factors.result import BayesFactor
from ..io.recording import recorded
from ..results import Robustness
from .array_inputs import as_counts, as_numbers, as_scale, broadcast, require
from .batches import run_tests
from .one_effect import FIXED_RULE_ERROR, spread_settings
from .zellner_siow import log_jzs

DEFAULT_SCALE = 2**0.5 / 4
_MOST_PREDICTORS = 1e6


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


def is_default(scale: float) -> bool:
    return abs(scale - DEFAULT_SCALE) < 5e-4


def describe_prior(scale: float) -> str:
    return f"a JZS prior of scale {scale:.3g} on the standardised slopes"


def log_bf_of_odds(odds: Floats, n: Any, predictors: Any, scale: Any) -> Floats:
    """Give regressions' log Bayes factors, from their ratios of explained to unexplained variation."""
    odds, n, predictors, scale = np.broadcast_arrays(np.atleast_1d(odds), n, predictors, scale)
    result = np.zeros(len(odds))
    for count in np.unique(predictors[predictors > 0]):
        rows = predictors == count
        result[rows] = log_jzs(odds[rows], n[rows] - 1.0, int(count), n[rows] * scale[rows] ** 2)
    return result


def _log_bf_of_r2(scale: Any, r2: Any, n: Any, predictors: Any) -> Floats:
    return log_bf_of_odds(r2 / (1 - r2), n, predictors, scale)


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
        prior=describe_prior(scale),
        has_default_prior=is_default(scale),
        method="quadrature",
        sample=f"R² = {format_number(r2, 3, bounded=True)}, N = {int(n):,}, k = {int(predictors)}",
        statistics=statistics,
        find_robustness=partial(_robustness, scale, **statistics),
    )
