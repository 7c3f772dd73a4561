"""Fit a generalised Pareto distribution to the largest importance weights."""

import math

import numpy as np
from scipy import special

from ..arrays import Floats


def pareto_fit(excess: Floats, counts: np.ndarray) -> tuple[Floats, Floats]:
    """Zhang and Stephens's (2009) shape and scale for each row of rising values, with loo's weak prior.

    A row's last `counts` values are its tail, and those before them are zero.
    """
    count = counts[:, None]
    nodes, place = 30 + np.sqrt(count).astype(int), np.arange(30 + math.isqrt(counts.max())) + 0.5
    quartile = np.take_along_axis(excess, (count / 4 + 0.5).astype(int) - 1 - count, axis=1)
    thetas = 1 / excess[:, -1:] + (1 - np.sqrt(nodes / np.minimum(place, nodes - 0.5))) / (3 * quartile)
    terms = -thetas[:, :, None] * excess[:, None]
    shapes = np.log1p(terms, out=terms) @ np.ones(excess.shape[1]) / count
    profile = np.where(place < nodes, count * (np.log(-thetas / shapes) - shapes - 1), -np.inf)
    theta = np.sum(thetas * special.softmax(profile, axis=1), axis=1)
    shape = np.log1p(-theta[:, None] * excess).sum(axis=1) / counts
    return (counts * shape + 5) / (counts + 10), -shape / theta


def pareto_k(weights: Floats) -> float:
    """The shape of the weights' tail. Above 0.7, averages with them are unreliable."""
    count = min(len(weights) // 5, int(3 * math.sqrt(len(weights))))
    tail = np.sort(weights)[-count - 1 :]
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(pareto_fit((tail[1:] - tail[0])[None], np.array([count]))[0][0]))
