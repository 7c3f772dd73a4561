"""Compiled sweeps of slice steps and Hamiltonian steps, for `sampling.slicing`."""

# ruff: noqa: NPY002 (a C function cannot be given a Generator)

import math
from typing import Any

import numpy as np

from ...arrays import Floats
from ...numerics.machine import call_density, inlined

_WIDTH = 6.0  # of a slice's first interval, in the direction's own units
_TRAJECTORIES, _LONGEST = 6, 60
_LARGEST_STEP, _DURATION = 0.25, 2.5
_LOST = 100.0  # a range of energies at which a trajectory is abandoned


@inlined
def _height(density: Any, x: Floats, gradient: Floats, cell: Floats) -> float:
    """`cell` receives the log density, and counts the calls."""
    cell[1] += 1
    status = call_density(
        density[0], len(x), x.ctypes.data, gradient.ctypes.data, cell.ctypes.data, density[1]
    )
    return -math.inf if status else cell[0]


@inlined
def _slice(density: Any, x: Floats, height: float, direction: Floats, work: Floats, cell: Floats) -> float:
    """Shrink a random interval until a point lies above a random level (Neal, 2003)."""
    level, width = height + math.log(np.random.random()), _WIDTH * math.exp(2.4 * np.random.random() - 1.2)
    low = -width * np.random.random()
    high, trial = low + width, work[0]
    while high - low > 1e-12:
        distance = low + (high - low) * np.random.random()
        for i in range(len(x)):
            trial[i] = x[i] + distance * direction[i]
        found = _height(density, trial, work[1], cell)
        if found > level:
            for i in range(len(x)):
                x[i] = trial[i]
            return found
        low, high = (distance, high) if distance < 0 else (low, distance)
    return height


@inlined
def _glide(density: Any, x: Floats, scale: Floats, work: Floats, cell: Floats) -> float:
    """One Hamiltonian trajectory with a random step size, accepted by Metropolis's rule."""
    trial, gradient, momentum = work[0], work[1], work[2]
    step, kinetic = _LARGEST_STEP * math.exp(-2 * np.random.random() ** 2), 0.0
    for i in range(len(x)):
        trial[i], momentum[i] = x[i], np.random.standard_normal()
        kinetic += momentum[i] * momentum[i] / 2
    height = found = _height(density, trial, gradient, cell)
    first = last = lowest = highest = height - kinetic
    for _ in range(min(_LONGEST, int(_DURATION * np.random.random() / step)) + 1):
        for i in range(len(x)):
            momentum[i] += step / 2 * scale[i] * gradient[i]
            trial[i] += step * scale[i] * momentum[i]
        last = found = _height(density, trial, gradient, cell)
        for i in range(len(x)):
            momentum[i] += step / 2 * scale[i] * gradient[i]
            last -= momentum[i] * momentum[i] / 2
        lowest, highest = min(lowest, last), max(highest, last)
        if not (highest - lowest < _LOST and math.isfinite(last)):
            return height
    if math.log(np.random.random()) > last - first:
        return height
    for i in range(len(x)):
        x[i] = trial[i]
    return found


@inlined
def sweep(
    addresses: Any, x: Floats, directions: Floats, scale: Floats, seed: int, out: Floats, work: Floats
) -> None:
    """Fill each row of `out` with a position, its log density and the calls it took. `x` moves along.

    The `addresses` are of the log density, of the program, and of its twin without a gradient.
    """
    np.random.seed(seed)  # numba's own generator, of which each thread has one
    cell, density, heights = work[3], (addresses[0], addresses[1]), (addresses[0], addresses[2])
    height = _height(density, x, work[1], cell)
    for row in range(len(out)):
        cell[1] = 0.0
        for k in range(len(directions)):
            height = _slice(heights, x, height, directions[k], work, cell)
        for _ in range(_TRAJECTORIES):
            height = _glide(density, x, scale, work, cell)
        for i in range(len(x)):
            out[row, i] = x[i]
        out[row, -2], out[row, -1] = height, cell[1]
