"""Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry, 2024), over arrays.

ArviZ smooths one observation a call and holds every draw of every observation, which a million rows
do not allow.
"""

import math

import numpy as np
from scipy import special

from ..arrays import Floats


def _pareto_fit(excess: Floats) -> tuple[Floats, Floats]:
    """Zhang and Stephens's (2009) shape and scale for each row of rising values, with loo's weak prior."""
    count = excess.shape[1]
    nodes = 30 + int(count**0.5)
    quartile, largest = excess[:, [int(count / 4 + 0.5) - 1]], excess[:, -1:]
    thetas = 1 / largest + (1 - np.sqrt(nodes / (np.arange(nodes) + 0.5))) / (3 * quartile)
    shapes = np.column_stack([np.log1p(-theta[:, None] * excess).mean(axis=1) for theta in thetas.T])
    theta = np.sum(thetas * special.softmax(count * (np.log(-thetas / shapes) - shapes - 1), axis=1), axis=1)
    shape = np.log1p(-theta[:, None] * excess).mean(axis=1)
    return (count * shape + 5) / (count + 10), -shape / theta


def leave_one_out(loglik: Floats, relative_ess: float) -> tuple[Floats, Floats]:
    """Each row's elpd and Pareto k."""
    draws = loglik.shape[1]
    count = min(draws // 5, int(3 * math.sqrt(draws / relative_ess)))
    loglik.partition(count, axis=1)
    loglik[:, : count + 1].sort(axis=1)
    lowest = loglik[:, 0]
    weights = np.exp(lowest[:, None] - loglik)
    tail, cutoff = weights[:, count - 1 :: -1], weights[:, count, None]
    with np.errstate(all="ignore"):
        k, scale = _pareto_fit(tail - cutoff)
        growth = np.expm1(-k[:, None] * np.log1p(-(np.arange(count) + 0.5) / count))
        smoothed = np.minimum(cutoff + (scale / k)[:, None] * growth, 1.0)
        # A likelihood that hardly varies has no tail to smooth.
        smoothed = np.where(np.isfinite(smoothed), smoothed, tail)
        total = weights[:, count:].sum(axis=1) + smoothed.sum(axis=1)
        elpd = lowest + np.log(draws - count + np.sum(smoothed / tail.clip(1e-300), axis=1)) - np.log(total)
    return elpd, np.where(np.isfinite(k), k, np.where(cutoff[:, 0] > 0.5, 0.0, np.inf))
