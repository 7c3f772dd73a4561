"""R-hat and effective sample sizes of one quantity's draws, shaped (chain, draw).

The values equal ArviZ's, which takes longer to import than a small model takes to fit.

References
----------
Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), Bayesian Analysis 16, 667-718.
"""

import math

import numpy as np
from scipy import special

from ..arrays import Floats

_FEWEST_DRAWS = 4
_TAILS = (0.05, 0.95)


def effective_size(draws: Floats) -> float:
    """How many independent draws would estimate the mean as well."""
    return _size(_halves(np.atleast_2d(draws)))


def measure_mixing(draws: Floats) -> tuple[float, float, float]:
    """The rank-normalised split R-hat, and the effective sizes of the bulk and of the tails."""
    if draws.shape[1] < _FEWEST_DRAWS or np.isnan(draws).any():
        return math.nan, math.nan, math.nan
    halves = _halves(draws)
    scores = _normal_scores(halves)
    tail = min(_size(1.0 * (halves <= cut)) for cut in np.quantile(draws, _TAILS))
    bulk = _size(scores)
    if len(draws) == 1:  # its halves stand for two chains
        half = halves.shape[1]
        halves = _halves(draws[0, : 2 * half].reshape(2, half))
        scores = _normal_scores(halves)
    spread = _normal_scores(np.abs(halves - np.median(halves)))
    return max(_rhat(scores), _rhat(spread)), bulk, tail


def _halves(draws: Floats) -> Floats:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, draws.shape[1] - half :]])


def _normal_scores(draws: Floats) -> Floats:
    _, place, ties = np.unique(draws, return_inverse=True, return_counts=True)
    ranks = ties.cumsum() - (ties - 1) / 2
    return special.ndtri((ranks - 3 / 8) / (draws.size + 1 / 4))[place].reshape(draws.shape)


def _rhat(chains: Floats) -> float:
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = chains.mean(axis=1).var(ddof=1) / chains.var(axis=1, ddof=1).mean()
    return math.sqrt(ratio + 1 - 1 / chains.shape[1])


def _size(chains: Floats) -> float:
    length = chains.shape[1]
    if length < _FEWEST_DRAWS // 2 or not np.isfinite(chains).all():
        return math.nan
    if np.ptp(chains) == 0:
        return float(chains.size)
    chains = (chains - chains.mean()) / np.ptp(chains)
    means, padded = chains.mean(axis=1), 1 << (2 * length - 1).bit_length()
    power = (np.abs(np.fft.rfft(chains - means[:, None], padded)) ** 2).mean(axis=0)
    covariances = np.fft.irfft(power, padded)[:length] / length
    within, total = covariances[0] * length / (length - 1), covariances[0] + means.var(ddof=1)
    correlations = 1 - (within - covariances) / total
    correlations[0] = 1
    # Geyer's rule: sums of neighbouring lags are positive and falling until noise takes over.
    pairs = correlations[: 2 * max(1, (length - 1) // 2)].reshape(-1, 2).sum(axis=1)
    end = int(np.argmax(pairs <= 0)) if (pairs <= 0).any() else len(pairs) - 1
    last = correlations[2 * end] if pairs[end] >= 0 else max(correlations[2 * end], 0)
    time = 2 * np.minimum.accumulate(pairs[:end]).sum() - 1 + last
    return float(chains.size / max(time, 1 / math.log10(chains.size)))
