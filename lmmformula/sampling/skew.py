"""Measure how lopsided each SD's and correlation's posterior is, so that the sampler can even it out.

The log of an SD that may be zero has a long left tail and a wall on the right. Steps that suit the bulk
crawl through the tail and now and then diverge at the wall.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..backends.compiled.program import Program
from .averaging import Density, averaged, typical_shifts

_DROP = 3.0  # in log density, at which the two sides are compared
_DISTANCES = 0.7 * 1.3 ** np.arange(12)  # in the pilot's SDs
_SLIGHT, _STRONGEST = 0.15, 0.7


def with_skews(shaped: Program) -> Program:
    """The program with `engine.density.bend` set for each scalar that needs it."""
    shape, count = shaped.preconditioner, len(shaped.scalars)
    assert shape
    whitened, bends = replace(shaped, preconditioner=None), np.tile([[0.0], [1.0]], count)
    # Away from the mode, the density at z = 0 slopes, which would pass for a skew.
    density = averaged(whitened, shape.centre, typical_shifts(shaped, 2)) if shape.is_averaged else whitened
    peak = density(shape.centre)[0]
    for k in np.flatnonzero(~shaped.drives | shaped.weighs):
        covariance = shape.covariance_with(np.eye(1, shaped.size, k))[0]
        width = np.sqrt(covariance[k])
        left, right = (_reach(density, shape.centre, side * covariance / width, peak) for side in (-1, 1))
        skew = (left - right) / 2 / (np.hypot(1, (left + right) / 2) - 1)
        if abs(skew) > _SLIGHT:
            bends[:, k] = np.clip(skew, -_STRONGEST, _STRONGEST), width
    return replace(shaped, bends=bends) if bends[0].any() else shaped


def _reach(density: Density, centre: Floats, step: Floats, peak: float) -> float:
    """How many steps it takes for the log density to fall by `_DROP`."""
    near, fallen = 0.0, 0.0
    for distance in _DISTANCES:
        drop = min(peak - density(centre + distance * step)[0], 100.0)
        if drop > _DROP:
            return float(np.interp(_DROP**0.5, np.sqrt([fallen, drop]), [near, distance]))
        near, fallen = distance, max(drop, 0.0)
    return near
