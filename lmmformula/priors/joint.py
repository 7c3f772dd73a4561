"""Priors of several numbers: values in rising order, and correlation matrices."""

import math
from collections.abc import Sequence

import numpy as np

from ..arrays import Floats
from ..errors import PriorError
from .distribution import Distribution, truncated
from .syntax import NamedDistribution


def log_chance_of_order(distributions: Sequence[Distribution]) -> float:
    """The chance that independent draws come out in rising order, which normalises the thresholds' prior."""
    if len(set(distributions)) == 1:
        return -math.lgamma(len(distributions) + 1)
    grid = np.unique([d.quantile(np.linspace(0, 1, 2001)[1:-1]) for d in distributions])
    chance = distributions[0].cdf(grid)
    for distribution in distributions[1:]:
        middles = (chance + np.append(0, chance[:-1])) / 2
        chance = np.cumsum(middles * np.diff(distribution.cdf(grid), prepend=0))
    return math.log(chance[-1])


_BATCH = 20_000


_MOST_BATCHES = 200


def draw_in_order(distributions: Sequence[Distribution], rng: np.random.Generator, count: int) -> Floats:
    """Independent draws, given that they rise, shaped (distribution, draw)."""
    if len(set(distributions)) <= 1:
        return np.sort(np.reshape([d.draw(rng, count) for d in distributions], (-1, count)), axis=0)
    kept = np.empty((len(distributions), 0))
    for _ in range(_MOST_BATCHES):
        batch = np.array([d.draw(rng, _BATCH) for d in distributions])
        kept = np.hstack([kept, batch[:, (np.diff(batch, axis=0) > 0).all(axis=0)]])
        if kept.shape[1] >= count:
            return kept[:, :count]
    raise PriorError(
        "the thresholds' priors almost never put them in rising order. Give them all one prior, "
        "or priors whose centres rise."
    )


def partial_correlation_prior(eta: float, size: int, place: int = 0) -> Distribution:
    """Under LKJ, the partial correlations are independent. At place 0 they are plain correlations."""
    return truncated(NamedDistribution("lkj", (eta + (size - 2 - place) / 2,)))


def covariance_factor(sds: Floats, partials: Floats) -> Floats:
    """The covariance's Cholesky factor, from SDs and canonical partial correlations; both may be stacked."""
    below = np.tril(partials, -1)
    remaining = np.cumprod(np.sqrt(1 - below**2), axis=-1) / np.sqrt(1 - below**2)
    return sds[..., None] * (below + np.eye(sds.shape[-1])) * remaining
