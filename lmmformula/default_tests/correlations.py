"""Bayesian tests of Pearson's and Kendall's correlations."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from ..apa import format_number, join_words
from ..arrays import Floats
from ..bayes_factors.result import BayesFactor, check_alternative
from ..errors import DataError, Error
from ..io.recording import recorded
from .array_inputs import (
    as_counts,
    as_numbers,
    as_pairs,
    as_scale,
    broadcast,
    measure,
    note_missing,
    refuse_table_options,
    require,
    unit_of,
)
from .batches import run_tests
from .correlation_models import KendallModel, PearsonModel, log_pearson_closed_form
from .correlation_result import Correlation
from .one_effect import follow_evidence

if TYPE_CHECKING:
    from .controls import Controls

# Each method's model, name, and symbols for the sample's and the population's value.
METHODS = {"pearson": (PearsonModel, "Pearson", "r", "ρ"), "kendall": (KendallModel, "Kendall", "τb", "τ")}
_FEWEST_PAIRS = 3
_WIDEST_PRIOR = 100
_COUNT_DIRECTLY = 150  # up to this n, comparing every two pairs beats SciPy's overhead


@recorded(table_at=0)
def correlation(
    x: Any,
    y: Any = None,
    *,
    data: Any = None,
    method: str = "pearson",
    prior: float = 1,
    alternative: str = "two-sided",
    control: str | Sequence[str] = (),
    exclude: Mapping[str, str] | None = None,
) -> Any:
    """Weigh the evidence that two variables are correlated, or test every pair in a table.

    Parameters
    ----------
    x, y
        Arrays; or, with `data`, column names, or `x` alone as ``"a ~ b"``. For a matrix, `x` is a
        table or a path, of which the numeric columns are used, or a list of columns of `data`.
    method : {"pearson", "kendall"}
    prior
        The width of a stretched beta prior. 1 is uniform on ρ, as in JASP; BayesFactor uses 1/3.
    alternative : {"two-sided", "greater", "less"}
    control
        Columns to hold constant, which makes this Pearson's partial correlation. They may be factors.
    exclude
        Maps a reason to a condition on the rows to leave out.

    Returns
    -------
    BayesFactor or CorrelationMatrix
        Missing values are dropped pair by pair.

    References
    ----------
    Ly, Marsman and Wagenmakers (2018), Statistica Neerlandica 72, 4-13.
    van Doorn, Ly, Marsman and Wagenmakers (2018), The American Statistician 72, 303-308.
    Kucharský, Wagenmakers, van den Bergh and Ly (2023), Analytic posterior distribution and Bayes factor for
    Pearson partial correlations.
    """
    settings = _check_settings(method, prior, alternative)
    control = () if control is None else [control] if isinstance(control, str) else control
    if len(control) and method != "pearson":
        raise Error("control= is for Pearson's correlation, so leave out method=.")
    if data is not None or y is None:
        from .correlation_matrix import correlate_table

        return correlate_table(x, y, data, exclude, control, partial(_test_pair, settings))
    refuse_table_options(exclude=exclude, control=len(control))
    names = [name if isinstance(name := getattr(v, "name", ""), str) else "" for v in (x, y)]
    return _test_pair(settings, x, y, (names[0] or "x", names[1] or "y"))


@recorded()
def correlation_from_stats(
    r: Any, n: Any, *, method: str = "pearson", prior: float = 1, alternative: str = "two-sided"
) -> Any:
    """Run `correlation` from a coefficient and the number of pairs. For "kendall", `r` is tau.

    Returns
    -------
    BayesFactor or BayesFactors
        Arrays give a separate test for each element.
    """
    settings = _check_settings(method, prior, alternative)
    r, n = broadcast(r=as_numbers(r, "r"), n=as_counts(n, "n", _FEWEST_PAIRS))
    require(np.abs(r) != 1, r, "a perfect correlation cannot be tested: |r| must be below 1")
    require(np.abs(r) < 1, r, "r must lie between -1 and 1")
    has_closed_form = method == "pearson" and alternative == "two-sided"
    run_all = partial(log_pearson_closed_form, width=settings.width) if has_closed_form else None
    return run_tests(partial(_test_statistic, settings), {"r": r, "n": n}, run_all)


@dataclass(frozen=True)
class _Settings:
    method: str
    width: float
    alternative: str

    def model(self, r: float, n: float) -> PearsonModel:
        return METHODS[self.method][0](r=r, n=n, width=self.width, alternative=self.alternative)

    def fields(self, r: float, n: float, variables: str, controls: int | None = None) -> dict[str, Any]:
        _, name, statistic, symbol = METHODS[self.method]
        on_rho = " on sin(πτ/2)" if self.method == "kendall" else ""
        name = name if controls is None else "partial"
        return self.model(r, n - (controls or 0)).fields(symbol) | {
            "has_default_prior": self.width == 1,
            "test": f"{name} correlation test",
            "effect": f"the population {name} correlation{variables}",
            "prior": f"a stretched beta of width {self.width:.3g}{on_rho}",
            "method": "quadrature on a normal approximation" if on_rho else "exact likelihood",
            "sample": f"{statistic} = {format_number(r, 3, bounded=True)}, n = {int(n):,}",
            "statistics": {"tau" if on_rho else "r": r, "n": int(n)},
            "bounded": True,
        }


def _check_settings(method: str, prior: float, alternative: str) -> _Settings:
    check_alternative(alternative)
    if method not in METHODS:
        raise Error(f"method must be 'pearson' or 'kendall', not {method!r}. For ranks, use 'kendall'.")
    return _Settings(method, as_scale(prior, most=_WIDEST_PRIOR), alternative)


def _test_statistic(settings: _Settings, r: float, n: float) -> BayesFactor:
    return BayesFactor(**settings.fields(r, n, ""))


def _test_partial(
    settings: _Settings, x: Floats, y: Floats, names: tuple[str, str], controls: "Controls"
) -> Correlation:
    """The likelihood is that of the residuals' correlation, with a row fewer for each control."""
    pair = np.column_stack([x, y])
    is_complete = ~np.isnan(np.column_stack([pair, controls.columns])).any(axis=1)
    if (n := int(is_complete.sum())) < _FEWEST_PAIRS:
        raise DataError(f"too few values: {n} rows have '{names[0]}', '{names[1]}' and every control.")
    residuals, used = controls.remove_from(pair[is_complete], is_complete, names)
    r = _coefficient(residuals[:, 0], residuals[:, 1], names, "pearson")
    # In the data's units, and about the variables' means, so that they can be drawn.
    shown = pair[is_complete].mean(axis=0) + residuals * pair[is_complete].std(axis=0) * math.sqrt(n)
    return Correlation(
        **settings.fields(
            r, n, f" between {names[0]} and {names[1]}, controlling for {join_words(controls.names)}", used
        ),
        notes=tuple(note_missing(is_complete, "rows")),
        pairs=((f"{names[0]}, adjusted", shown[:, 0]), (f"{names[1]}, adjusted", shown[:, 1])),
    )


def _test_pair(
    settings: _Settings, x: Any, y: Any, names: tuple[str, str], controls: "Controls | None" = None
) -> Correlation:
    if controls:
        return _test_partial(settings, x, y, names, controls)
    first, second, notes = as_pairs(x, y)
    r = _coefficient(first, second, names, settings.method)
    model_of_first = partial(_model_of_first, settings, first, second, names)
    return Correlation(
        **settings.fields(r, len(first), f" between {names[0]} and {names[1]}"),
        notes=tuple(notes),
        pairs=((names[0], first), (names[1], second)),
        find_sequential=partial(follow_evidence, model_of_first, len(first), "Number of pairs"),
    )


def _model_of_first(
    settings: _Settings, x: Floats, y: Floats, names: tuple[str, str], n: int
) -> PearsonModel:
    return settings.model(_coefficient(x[:n], y[:n], names, settings.method), n)


def _coefficient(x: Floats, y: Floats, names: tuple[str, str], method: str) -> float:
    standardised = []
    for values, name in zip((x, y), names, strict=True):
        scaled = values / unit_of(values)
        mean, squares = measure(scaled, f"'{name}', in complete pairs,", _FEWEST_PAIRS)
        if not squares:
            raise DataError(
                f"'{name}' has zero variance: every value is {values[0]:g}, so it has no correlation."
            )
        standardised.append((scaled - mean) / math.sqrt(squares))
    r = float(standardised[0] @ standardised[1]) if method == "pearson" else _kendall_tau(x, y)
    if abs(r) > 1 - 1e-14:
        raise DataError(
            f"'{names[0]}' and '{names[1]}' are perfectly correlated (|r| = 1), which cannot be tested. "
            "Check whether one was computed from the other."
        )
    return r


def _kendall_tau(x: Floats, y: Floats) -> float:
    if len(x) > _COUNT_DIRECTLY:
        from scipy.stats import kendalltau

        return float(kendalltau(x, y, method="asymptotic").statistic)
    first, second = (np.sign(values[:, None] - values).ravel() for values in (x, y))
    return float(first @ second / math.sqrt((first @ first) * (second @ second)))
