"""The mean finishing time of a race between linear ballistic accumulators with positive rates.

An accumulator's speed is its rate over its distance, and the race takes one over the highest speed. So
the mean time is the integral over w of P(every speed is below w) / w^2, which is finite for two or more.
"""

import numpy as np
from scipy import special

from lmmformula.numerics.special import LOG_SQRT_2PI

from ..base.family import Array

_NODES, _WEIGHTS = special.roots_sh_legendre(48)
_LEAST_RANGE = 1e-5  # of the gap; the mean over a narrower range of starts would lose its digits
_LOWEST_DRIFT = -30.0  # in SDs; further down, the chance of a positive rate rounds to zero


def mean_race_time(accumulators: Array) -> Array:
    """`accumulators` holds drift, SD, start range, gap and presence, shaped (5, slot, draw, set)."""
    # Trials of one person and condition are the same race in every draw.
    signature = np.concatenate([accumulators[:, :, 0], accumulators.mean(axis=2)])
    _, first, same = np.unique(signature, axis=2, return_index=True, return_inverse=True)
    drift, sd, start_range, gap, present = accumulators[..., first]
    lead, start_range = np.maximum(drift / sd, _LOWEST_DRIFT), np.maximum(start_range, _LEAST_RANGE * gap)
    positive = special.ndtr(lead)
    typical = (present * sd * _excess(-lead) / positive / (gap + start_range / 2)).max(axis=0)
    total = np.zeros_like(typical)
    for node, weight in zip(_NODES, _WEIGHTS, strict=True):
        speed = typical * node / (1 - node) / sd
        low, width = speed * gap - lead, speed * start_range
        faster = (_excess(low) - _excess(low + width)) / width / positive
        total += weight / node**2 * (1 - present * faster).prod(axis=0)
    return (total / typical)[:, same.ravel()]


def _excess(z: Array) -> Array:
    """The integral of the normal's upper tail from z on."""
    return np.exp(-0.5 * z * z - LOG_SQRT_2PI) - z * special.ndtr(-z)
