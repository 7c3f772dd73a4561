"""Fit a generalised Pareto distribution to the largest importance weights."""

import math

import numpy as np
from scipy import special

from ..arrays import Floats


def pareto_fit(excess: Floats) -> tuple[Floats, Floats]:
    """Zhang and Stephens's (2009) shape and scale for each row of rising values, with loo's weak prior."""
    count = excess.shape[1]
    nodes = 30 + int(count**0.5)
    quartile, largest = excess[:, [int(count / 4 + 0.5) - 1]], excess[:, -1:]
    thetas = 1 / largest + (1 - np.sqrt(nodes / (np.arange(nodes) + 0.5))) / (3 * quartile)
    terms = -thetas[:, :, None] * excess[:, None]
    shapes = np.log1p(terms, out=terms) @ np.full(count, 1 / count)
    theta = np.sum(thetas * special.softmax(count * (np.log(-thetas / shapes) - shapes - 1), axis=1), axis=1)
    shape = np.log1p(-theta[:, None] * excess).mean(axis=1)
    return (count * shape + 5) / (count + 10), -shape / theta


def pareto_k(weights: Floats) -> float:
    """The shape of the weights' tail. Above 0.7, averages with them are unreliable."""
    count = min(len(weights) // 5, int(3 * math.sqrt(len(weights))))
    tail = np.sort(weights)[-count - 1 :]
    with np.errstate(all="ignore"):
        return float(np.nan_to_num(pareto_fit((tail[1:] - tail[0])[None])[0][0]))
