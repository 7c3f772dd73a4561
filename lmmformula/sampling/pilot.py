"""Find the posterior's mode and shape before sampling, so that NUTS sees a near-standard normal."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..engine.layout import Floats
from ..engine.program import Preconditioner, Program
from ..errors import PriorError
from .level_modes import find_better_modes
from .nuts import run_nuts
from .stand_in import anchor, effects_point

_ROUNDS = 12
_SEARCHES = 4
_ITERATIONS = 60
_MEMORY = 8
_STEP = 1e-5
_WIDEST = 1.5  # no direction is taken to be wider than this many of the scalars' units
_WORTH_STRETCHING = 1.25
_MOST_DIRECTIONS = 100


def run_pilot(program: Program, start: Floats | None = None) -> Program:
    """The program, whitened and preconditioned around the mode nearest `start`."""
    point = np.zeros(program.size) if start is None else start
    if not np.isfinite(program(point)[0]):
        raise PriorError(
            "the data are impossible where sampling starts. Check that fixed values, bounds and "
            "priors allow every response, and that a parameter with an identity link can stay in its range."
        )
    if program.is_nonlinear and program.blocks:
        return _sample_towards_bulk(program, point)
    shaped = _settle(program, point)
    for _ in range(_SEARCHES):
        assert shaped.preconditioner
        whitened = replace(shaped, preconditioner=None)
        better = find_better_modes(whitened, shaped.preconditioner.centre, _climb)
        if better is None:
            break
        shaped = _settle(program, effects_point(whitened, better[None]))
    return shaped


def _settle(program: Program, point: Floats) -> Program:
    """Climb and reshape in turn, until the mode nearest `point` is reached."""
    shaped = reshape(program, point)
    for _ in range(_ROUNDS):
        x, gain = _climb(_without_kinks(shaped))
        point = effects_point(shaped, x[None])
        assert shaped.preconditioner
        point[: len(program.scalars)] = shaped.preconditioner.apply(x)[: len(program.scalars)]
        shaped = reshape(program, point)
        if gain < 0.2:
            break
    return shaped


def _sample_towards_bulk(program: Program, point: Floats) -> Program:
    """Where loadings multiply group effects, the joint mode has huge loadings, far from all the mass."""
    for seed, warmup in enumerate((40, 60), 1):
        shaped = reshape(program, point)
        run = run_nuts(
            shaped, chains=1, draws=30, warmup=warmup, thin=1, target_accept=0.7, cores=1, seed=seed
        )
        point = effects_point(replace(shaped, preconditioner=None), run.positions[0])
    return reshape(program, point)


def reshape(program: Program, point: Floats) -> Program:
    """Whiten and precondition around `point`: the scalars' position, then the effects themselves."""
    whitened = anchor(_without_kinks(program), point)
    centre = np.where(np.arange(program.size) < len(program.scalars), point, 0.0)
    return replace(whitened, terms=program.terms, preconditioner=_precondition(whitened, centre))


def _without_kinks(program: Program) -> Program:
    """A Laplace density has no curvature to measure, so its rounded twin stands in."""
    if not any(term.kernel.rounded for term in program.terms):
        return program
    terms = tuple(replace(term, kernel=term.kernel.rounded or term.kernel) for term in program.terms)
    return replace(program, terms=terms)


def _smoothed(program: Program) -> Callable[[Floats], tuple[float, Floats]]:
    """The log density and its gradient, averaged over a typical z and its mirror image where that matters.

    A loading's curvature grows with the effects that it multiplies, and those are too small at z = 0.
    """
    if not (program.is_nonlinear and program.blocks):
        return program
    shift = np.random.default_rng(0).choice(np.array([-1.0, 1.0]), program.size)
    shift[: len(program.scalars)] = 0.0
    if shape := program.preconditioner:
        shift = shape.invert(shape.centre + shift)

    def averaged(x: Floats) -> tuple[float, Floats]:
        (above, rising), (below, falling) = program(x + shift), program(x - shift)
        return (above + below) / 2, (rising + falling) / 2

    return averaged if np.isfinite(averaged(np.zeros(program.size))[0]) else program


def _curvature(program: Program, centre: Floats, steps: Floats) -> Floats:
    """Minus the Hessian times each row of `steps`."""
    products, density = np.zeros_like(steps), _smoothed(program)
    for row, step in enumerate(steps):
        (below, before), (above, after) = density(centre - _STEP * step), density(centre + _STEP * step)
        if np.isfinite(below + above):
            products[row] = (before - after) / (2 * _STEP)
    return products


def _precondition(program: Program, centre: Floats) -> Preconditioner:
    """Even out the curvature in the scalars and in the few directions of z that they pull on.

    Whitening leaves the rest of z with a curvature near one. The directions come from block Lanczos
    steps that start on the scalars' axes.
    """
    count, size = len(program.scalars), program.size
    basis = np.eye(count, size)
    products = _curvature(program, centre, basis)
    scale = np.ones(size)
    scale[:count] = np.maximum(np.abs(np.diag(products)), _WIDEST**-2) ** -0.5
    products = newest = products * scale * scale[:count, None]
    for _ in range(min(len(program.blocks), 2) if count else 0):
        _, sizes, axes = np.linalg.svd(newest - newest @ basis.T @ basis, full_matrices=False)
        axes = axes[sizes > 0.02]
        if not len(axes):
            break
        newest = _curvature(program, centre, axes * scale) * scale
        basis, products = np.vstack([basis, axes]), np.vstack([products, newest])
    projected = products @ basis.T
    curvatures, rotation = np.linalg.eigh((projected + projected.T) / 2)
    directions = rotation.T @ basis
    reach = np.linalg.norm((directions * scale)[:, :count], axis=1)
    widths = np.maximum(np.abs(curvatures), np.maximum((reach / _WIDEST) ** 2, 1e-3 * (reach < 1e-9))) ** -0.5
    departure = np.abs(np.log(widths))
    kept = np.argsort(-departure)[: min(_MOST_DIRECTIONS, np.sum(departure > np.log(_WORTH_STRETCHING)))]
    return Preconditioner(centre, scale, np.ascontiguousarray(directions[kept]), widths[kept] - 1)


def _climb(program: Program) -> tuple[Floats, float]:
    """L-BFGS from zero; gives the point reached and the gain in log density.

    SciPy's line search gives up at a log density of minus infinity, which a non-decision time past
    the fastest response has. This one backs away.
    """
    x = np.zeros(program.size)
    first, gradient = program(x)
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
        while (trial := program(x + length * direction))[0] < logp + 1e-4 * length * slope:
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
