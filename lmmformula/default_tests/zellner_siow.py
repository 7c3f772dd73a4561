"""The Jeffreys-Zellner-Siow Bayes factor of a t-test or a regression, for many tests at once.

A Cauchy prior is a normal one whose variance g has an inverse gamma prior. Given g the Bayes factor
has a closed form, and the trapezoid rule in log g converges geometrically.

References
----------
Liang, Paulo, Molina, Clyde and Berger (2008), Journal of the American Statistical Association 103, 410-423.
Rouder, Speckman, Sun, Morey and Iverson (2009), Psychonomic Bulletin & Review 16, 225-237.
"""

import math

import numpy as np

from ..arrays import Floats
from .quadrature import log_sum_exp

_ROWS_AT_ONCE = 256  # keeps the working arrays in the processor's cache
_SMALLEST_TAIL = 1e-290


def log_jzs(odds: Floats, df: Floats, columns: int, spread: Floats, side: Floats | None = None) -> Floats:
    """Give log BF10 for each element of the arrays, which have one length.

    Parameters
    ----------
    odds : array
        Explained over unexplained variation: R² / (1 - R²), or t² / df.
    df : array
        Residual degrees of freedom under the null.
    columns : int
        The number of coefficients tested.
    spread : array
        The squared prior scale times the effective sample size.
    side : array, optional
        For a one-sided t-test, 1 where t has the predicted sign and -1 elsewhere. The result is NaN
        where t is so far on the wrong side that its tail area underflows.
    """
    result = np.empty(len(odds))
    for start in range(0, len(odds), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        sides = None if side is None else side[rows, None]
        result[rows] = _integrate(odds[rows, None], df[rows, None], columns, spread[rows, None], sides)
    return result


def weigh_inflations(odds: float, df: float, columns: int, spread: float) -> tuple[Floats, Floats]:
    """Give the likely values of 1 + g for one regression, and their posterior probabilities."""
    if not columns:
        return np.ones(1), np.ones(1)
    inflation, logs = _tabulate(np.array([odds]), np.array([df]), columns, np.array([spread]))
    weights = np.exp(logs - log_sum_exp(logs))
    return inflation[weights > 1e-12], weights[weights > 1e-12]


def _tabulate(odds: Floats, df: Floats, columns: int, spread: Floats) -> tuple[Floats, Floats]:
    """Give 1 + g at the nodes, and the logs of the terms to be summed."""
    # The integrand is no narrower than 1 / sqrt(columns + 1), and falls as g^-(columns + 1)/2 once g
    # exceeds both the prior's scale and the observed effect; with one residual df it starts later.
    step = 0.65 / math.sqrt(columns + 1)
    last = math.log1p(((1 + odds * df) / spread).max()) + 3 + 36 / (columns + 1)
    log_g = np.arange(-math.log(columns + 60) - 0.5, last, step)  # in units of `spread`
    log_prior = math.log(step / math.sqrt(2 * math.pi)) - 0.5 * (log_g + np.exp(-log_g))
    inflation = 1 + spread * np.exp(log_g)
    return inflation, log_prior - 0.5 * (columns * np.log(inflation) + df * np.log1p(odds / inflation))


def _integrate(odds: Floats, df: Floats, columns: int, spread: Floats, side: Floats | None) -> Floats:
    inflation, logs = _tabulate(odds, df, columns, spread)
    if side is not None:
        from scipy.special import stdtr

        odds_left = odds / inflation
        tail = stdtr(df, side * np.sqrt(df * (odds - odds_left) / (1 + odds_left)))
        logs += np.log(2 * np.where(tail < _SMALLEST_TAIL, np.nan, tail))
    return log_sum_exp(logs) + 0.5 * (df * np.log1p(odds))[:, 0]
