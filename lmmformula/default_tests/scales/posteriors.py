"""The posteriors of Cronbach's α and McDonald's ω, from the items' cross-products alone.

References
----------
Pfadt, van den Bergh, Sijtsma, Moshagen and Wagenmakers (2022), Multivariate Behavioral Research 57, 620-641.
"""

import math
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats

_MOST_DRAWS, _FEWEST_DRAWS = 10_000, 400
_CHAINS, _WARMUP = 200, 60
# The priors of the one-factor model, for standardised items: a normal loading, and an inverse gamma unique
# variance.
_LOADING_VARIANCE, _SHAPE, _SCALE = 1.0, 1.0, 0.25


@dataclass(frozen=True)
class Draws:
    """A coefficient's draws in independent batches, and its posterior mean without each item."""

    values: Floats  # (batch, draw)
    if_dropped: Floats


def draw_alpha(root: Floats, n: int) -> Draws:
    """`root.T @ root` is the items' cross-products about their means. Their covariance is inverse Wishart."""
    rng, (rank, count) = np.random.default_rng(0), root.shape
    batches = 20
    each = int(np.clip(4e7 / (count**3 + 200 * count), _FEWEST_DRAWS, _MOST_DRAWS)) // batches
    values, if_dropped, diagonal = [], np.zeros(count), np.arange(rank)
    for _ in range(batches):
        # Bartlett's factor of a Wishart matrix, in the space that the data span.
        factor = np.tril(rng.normal(size=(each, rank, rank)), -1)
        factor[:, diagonal, diagonal] = np.sqrt(rng.chisquare(n + rank - diagonal, (each, rank)))
        own = np.linalg.solve(factor, root[None])
        variances, sums = (own**2).sum(axis=1), own.sum(axis=2, keepdims=True)
        values.append(_alpha(count, variances.sum(axis=1), (sums**2).sum(axis=(1, 2))))
        rest = variances.sum(axis=1, keepdims=True) - variances
        if_dropped += _alpha(count - 1, rest, ((sums - own) ** 2).sum(axis=1)).mean(axis=0) / batches
    return Draws(np.array(values), if_dropped)


def _alpha(count: int, variances: Floats, total: Floats) -> Floats:
    return (count / (count - 1) if count > 1 else math.nan) * (1 - variances / total)


def draw_omega(root: Floats, n: int) -> tuple[Draws, Floats]:
    """Run many Gibbs samplers of the one-factor model side by side. Also give the mean standardised loadings.

    The factor scores enter only through their products with the items and with themselves, which are drawn
    directly. So a step takes no longer with more people.
    """
    rng, (rank, count), df = np.random.default_rng(0), root.shape, n - 1
    sds = np.linalg.norm(root, axis=0) / math.sqrt(df)
    root = root / sds
    _, lengths, axes = np.linalg.svd(root, full_matrices=False)
    loadings = np.tile(0.9 * lengths[0] / math.sqrt(df) * axes[0], (_CHAINS, 1))
    uniques = 1 - loadings**2
    kept = int(np.clip(800 / count, 30, 100))
    values, if_dropped, standardised = [], np.zeros(count), np.zeros(count)
    for step in range(_WARMUP + kept):
        variance = 1 / (1 + (loadings**2 / uniques).sum(axis=1, keepdims=True))
        scores = variance * (loadings / uniques) @ root.T + np.sqrt(variance) * rng.normal(
            size=(_CHAINS, rank)
        )
        squares = (scores**2).sum(axis=1, keepdims=True) + variance * 2 * rng.gamma(
            (df - rank) / 2, size=(_CHAINS, 1)
        )
        # Scores and loadings trade their scale slowly, so one move stretches both.
        if df > count:
            stretch = squares / rng.chisquare(df - count, (_CHAINS, 1))
            cost = (stretch - 1) * (loadings**2).sum(axis=1, keepdims=True) / (2 * _LOADING_VARIANCE)
            stretch = np.where(rng.exponential(size=(_CHAINS, 1)) > cost, stretch, 1)
            scores, squares = scores / np.sqrt(stretch), squares / stretch
        products, precision = scores @ root, squares / uniques + 1 / _LOADING_VARIANCE
        loadings = (products / uniques + np.sqrt(precision) * rng.normal(size=uniques.shape)) / precision
        left = df - 2 * loadings * products + loadings**2 * squares
        uniques = (_SCALE + left / 2) / rng.gamma(_SHAPE + df / 2, size=uniques.shape)
        if step >= _WARMUP:
            own, noise = loadings * sds, uniques * sds**2
            common, error = own.sum(axis=1, keepdims=True), noise.sum(axis=1, keepdims=True)
            values.append((common**2 / (common**2 + error))[:, 0])
            if_dropped += ((common - own) ** 2 / ((common - own) ** 2 + error - noise)).mean(axis=0) / kept
            signs = np.sign(loadings @ axes[0])[:, None]
            standardised += (signs * loadings / np.sqrt(loadings**2 + uniques)).mean(axis=0) / kept
    return Draws(np.transpose(values), if_dropped), standardised * np.sign(standardised.sum())
