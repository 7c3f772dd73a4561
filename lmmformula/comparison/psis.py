"""Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry, 2024), as R's loo does it.

ArviZ smooths one observation a call and holds every draw of every observation, which a million rows
do not allow.
"""

import math

import numpy as np

from ..arrays import Floats
from ..numerics.pareto import pareto_fit

_FEWEST_IN_TAIL = 5


def leave_one_out(loglik: Floats, chains: int) -> tuple[Floats, Floats]:
    """Each row's elpd and Pareto k. The draws of each chain lie together, and are reordered."""
    draws = loglik.shape[1]
    likelihood = loglik - loglik.max(axis=1, keepdims=True)
    efficiency = relative_efficiency(np.exp(likelihood, out=likelihood).reshape(len(loglik), chains, -1))
    counts = (
        np.ceil(np.minimum(0.2 * draws, 3 * np.sqrt(draws / efficiency))).astype(int).clip(_FEWEST_IN_TAIL)
    )
    most = int(counts.max())
    loglik.partition(most, axis=1)
    loglik[:, : most + 1].sort(axis=1)
    lowest = loglik[:, 0]
    weights = np.subtract(lowest[:, None], loglik, out=likelihood)
    np.exp(weights, out=weights)
    # Each tail rises to the last column. A shorter one leaves the first columns as they are.
    tail, cutoff = weights[:, most - 1 :: -1], weights[np.arange(len(counts)), counts, None]
    ranks = np.arange(most) - (most - counts[:, None])
    with np.errstate(all="ignore"):
        k, scale = pareto_fit((tail - cutoff).clip(0), counts)
        growth = np.expm1(-k[:, None] * np.log1p(-(ranks + 0.5) / counts[:, None]))
        smoothed = np.minimum(cutoff + (scale / k)[:, None] * growth, 1.0)
        # A likelihood that hardly varies has no tail to smooth.
        smoothed = np.where(np.isfinite(smoothed) & (ranks >= 0), smoothed, tail)
        total = weights[:, most:].sum(axis=1) + smoothed.sum(axis=1)
        elpd = lowest + np.log(draws - most + np.sum(smoothed / tail.clip(1e-300), axis=1)) - np.log(total)
    return elpd, np.where(np.isfinite(k), k, np.where(cutoff[:, 0] > 0.5, 0.0, np.inf))


def relative_efficiency(values: Floats) -> Floats:
    """The effective share of the draws for a mean, from values shaped (row, chain, draw), which it centres.

    This is Geyer's initial monotone sequence on split chains. It mostly ends within a few lags, so they are
    taken pair by pair, for the rows that still need them, and not all at once by a Fourier transform.
    """
    rows, chains, draws = values.shape
    half = draws // 2
    if half < 6:
        return np.ones(rows)
    x = (np.delete(values, half, axis=2) if draws % 2 else values).reshape(rows, 2 * chains, half)
    means = x.mean(axis=2)
    x -= means[..., None]

    def covariance(own: Floats, lag: int) -> Floats:
        return np.vecdot(own[..., : half - lag], own[..., lag:]).mean(axis=1) / half

    within = covariance(x, 0)
    within, pooled = within * half / (half - 1), within + means.var(axis=1, ddof=1)
    is_constant = ~(pooled > 1e-30)
    time, active = np.full(rows, -1.0), np.flatnonzero(~is_constant)
    least, x = np.full(len(active), np.inf), x[active] if is_constant.any() else x
    for lag in range(0, half, 2):
        even, odd = (1 - (within[active] - covariance(x, lag + k)) / pooled[active] for k in (0, 1))
        even = even if lag else np.ones(len(active))
        goes_on = (even + odd > 0) & (lag < half - 5)
        least = np.minimum(least, even + odd)
        time[active] += np.where(goes_on, 2 * least, np.where(even + odd >= 0, even, even.clip(0)))
        if not goes_on.all():
            active, least, x = active[goes_on], least[goes_on], x[goes_on]
        if not len(active):
            break
    used = 2 * chains * half
    return np.where(is_constant, 1.0, used / (chains * draws) / np.maximum(time, 1 / math.log10(used)))
