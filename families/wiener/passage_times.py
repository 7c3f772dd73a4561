"""Exact draws and means of a Wiener process's first passage, on arrays."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from ..base.family import Array

_DRIFT_NODES = np.linspace(-5.2, 5.2, 53)


def draw_passages(
    rng: np.random.Generator, drift: ArrayLike, bs: ArrayLike, ndt: ArrayLike, bias: ArrayLike
) -> tuple[Array, Array]:
    """Draw response times and boundaries (1 is the upper one), with no time steps.

    The process hops to the edge of the widest interval that is centred on it, until that edge is a
    boundary: two hops on average. The time and the direction of such a hop are independent.
    """
    arrays = np.broadcast_arrays(drift, bs, ndt, bias)
    drift, bs, time, position = (np.array(x, dtype=float).ravel() for x in arrays)
    # Parameters that are not numbers, as draws from a wide prior can be, would never finish.
    is_valid = np.isfinite(drift * bs) & (bs > 0) & (position >= 0) & (position <= 1)
    running = np.flatnonzero(is_valid)
    while running.size:
        here, width = position[running], bs[running]
        radius = np.minimum(here, 1 - here)
        pull = drift[running] * radius * width
        time[running] += (radius * width) ** 2 * _hop_times(rng, np.abs(pull))
        here += np.where(rng.random(running.size) < special.expit(2 * pull), radius, -radius)
        position[running] = here
        running = running[(here > 0) & (here < 1)]
    time[~is_valid] = position[~is_valid] = np.nan
    return time.reshape(arrays[0].shape), position.reshape(arrays[0].shape)


def _hop_times(rng: np.random.Generator, drift: Array) -> Array:
    """Times to leave (-1, 1): inverse Gaussian times to reach 1, kept if the path avoided -1."""
    times, waiting = np.empty(drift.size), np.arange(drift.size)
    while waiting.size:
        speed, half_square = drift[waiting], 0.5 * rng.standard_normal(waiting.size) ** 2
        # NumPy's own inverse Gaussian loses its digits as the drift nears zero.
        time = 1 / (speed + half_square + np.sqrt(half_square * (2 * speed + half_square)))
        is_late = rng.random(waiting.size) * (1 + speed * time) > 1
        time[is_late] = 1 / (speed[is_late] ** 2 * time[is_late])
        times[waiting] = time
        waiting = waiting[rng.random(waiting.size) >= _chance_of_avoiding(time)]
    return times


def _chance_of_avoiding(time: Array) -> Array:
    """The ratio of the passage densities with and without the opposite boundary."""
    is_short = time < 2 / math.pi
    step = np.exp(np.where(is_short, -4 / time, -(math.pi**2) * time))
    series = 1 - step * (3 - 5 * step * step)
    return series * np.where(
        is_short, 1, (math.pi * time / 2) ** 1.5 * step**0.125 * np.exp(0.5 / (time + is_short))
    )


def upper_probability(drift: Array, bs: Array, bias: Array) -> Array:
    """The probability of ending at the upper boundary."""
    pull = -2 * np.abs(drift * bs)
    start = np.where(drift > 0, bias, 1 - bias)
    towards = start * special.exprel(pull * start) / special.exprel(pull)
    return np.where(drift > 0, towards, 1 - towards)


def mean_decision_time(drift: Array, bs: Array, bias: Array) -> Array:
    """The mean time to reach either boundary, from Wald's identity or, near zero drift, its limit."""
    pull = drift * bs
    is_weak = np.abs(pull) < 1e-5
    limit = bias * (1 - bias) * (1 + pull * (1 - 2 * bias) / 3)
    identity = (upper_probability(drift, bs, bias) - bias) / np.where(is_weak, 1, pull)
    return bs * bs * np.where(is_weak, limit, identity)


def averaged_over_drifts(quantity: Callable[[Array], Array], drift: Array, sv: Array) -> Array:
    """The mean of a quantity over normal drifts, by the trapezoidal rule."""
    weights = special.softmax(-0.5 * _DRIFT_NODES**2)
    return np.asarray(sum(w * quantity(drift + sv * z) for z, w in zip(_DRIFT_NODES, weights, strict=True)))
