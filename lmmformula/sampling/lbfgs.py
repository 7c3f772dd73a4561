"""Climb a preconditioned log density to its nearest maximum."""

import numpy as np

from ..arrays import Floats
from ..backends.compiled.program import Program
from .averaging import Density

_ITERATIONS = 60
_MEMORY = 8


def climb(program: Program, density: Density | None = None) -> tuple[Floats, float]:
    """L-BFGS from zero; gives the point reached and the gain in log density.

    SciPy's line search gives up at a log density of minus infinity, which a non-decision time past
    the fastest response has. This one backs away.
    """
    x, density = np.zeros(program.size), density or program
    first, gradient = density(x)
    logp = first
    history: list[tuple[Floats, Floats, float]] = []
    for _ in range(_ITERATIONS if np.isfinite(first) else 0):
        direction = _quasi_newton(gradient, history)
        slope = direction @ gradient
        if slope < 1e-3:
            break
        assert program.preconditioner
        moved = program.preconditioner.apply(direction) - program.preconditioner.centre
        length = 1 / max(1.0, np.abs(moved[: len(program.scalars)]).max(initial=0))
        while (trial := density(x + length * direction))[0] < logp + 1e-4 * length * slope:
            length /= 3
            if length < 1e-12:
                return x, logp - first
        step, change = length * direction, gradient - trial[1]
        if (overlap := float(step @ change)) > 0:
            history = [*history[-_MEMORY + 1 :], (step, change, overlap)]
        x, (logp, gradient) = x + step, trial
    return x, logp - first if np.isfinite(first) else 0.0


def _quasi_newton(gradient: Floats, history: list[tuple[Floats, Floats, float]]) -> Floats:
    direction, shares = gradient.copy(), []
    for step, change, overlap in reversed(history):
        shares.append(step @ direction / overlap)
        direction -= shares[-1] * change
    if history:
        direction *= history[-1][2] / (history[-1][1] @ history[-1][1])
    for (step, change, overlap), share in zip(history, reversed(shares), strict=True):
        direction += (share - change @ direction / overlap) * step
    return direction
