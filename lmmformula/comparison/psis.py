"""Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry, 2024), over arrays.

ArviZ smooths one observation a call and holds every draw of every observation, which a million rows
do not allow.
"""

import math

import numpy as np

from ..arrays import Floats
from ..numerics.pareto import pareto_fit


def leave_one_out(loglik: Floats, relative_ess: float) -> tuple[Floats, Floats]:
    """Each row's elpd and Pareto k."""
    draws = loglik.shape[1]
    count = min(draws // 5, int(3 * math.sqrt(draws / relative_ess)))
    loglik.partition(count, axis=1)
    loglik[:, : count + 1].sort(axis=1)
    lowest = loglik[:, 0]
    weights = np.subtract(lowest[:, None], loglik)
    np.exp(weights, out=weights)
    tail, cutoff = weights[:, count - 1 :: -1], weights[:, count, None]
    with np.errstate(all="ignore"):
        k, scale = pareto_fit(tail - cutoff)
        growth = np.expm1(-k[:, None] * np.log1p(-(np.arange(count) + 0.5) / count))
        smoothed = np.minimum(cutoff + (scale / k)[:, None] * growth, 1.0)
        # A likelihood that hardly varies has no tail to smooth.
        smoothed = np.where(np.isfinite(smoothed), smoothed, tail)
        total = weights[:, count:].sum(axis=1) + smoothed.sum(axis=1)
        elpd = lowest + np.log(draws - count + np.sum(smoothed / tail.clip(1e-300), axis=1)) - np.log(total)
    return elpd, np.where(np.isfinite(k), k, np.where(cutoff[:, 0] > 0.5, 0.0, np.inf))
