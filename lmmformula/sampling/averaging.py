"""Average a log density over the group effects' spread, so that no one point's slope or curvature rules."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from ..arrays import Floats
from ..backends.compiled.program import Program

Density = Callable[[Floats], tuple[float, Floats]]


def typical_shifts(program: Program, pairs: int) -> Floats:
    """Rows of z and their mirror images, in which each z runs through the same normal quantiles."""
    rng = np.random.default_rng(0)
    quantiles = np.array([NormalDist().inv_cdf(0.5 + (k + 0.5) / (2 * pairs)) for k in range(pairs)])
    quantiles /= np.sqrt(np.mean(quantiles**2))
    shifts = rng.permuted(np.tile(quantiles[:, None], program.size), axis=0)
    shifts *= rng.choice([-1.0, 1.0], shifts.shape)
    shifts[:, : len(program.scalars)] = 0.0
    return np.vstack([shifts, -shifts])


def averaged(program: Program, centre: Floats, shifts: Floats) -> Density:
    """The log density and its gradient, averaged over those `shifts` that are valid at `centre`."""
    valid = shifts[np.isfinite(program.log_densities(centre + shifts))]

    def density(x: Floats) -> tuple[float, Floats]:
        heights, gradients = zip(*(program(x + shift) for shift in valid), strict=True)
        return sum(heights) / len(valid), np.mean(gradients, axis=0)

    return density if len(valid) else program
