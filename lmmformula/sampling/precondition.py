"""Whiten and precondition a program around a point, so that NUTS sees a near-standard normal there."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..backends.compiled.program import Preconditioner, Program
from .averaging import Density, averaged, typical_shifts
from .laplace_approximation import anchor, unwhitened

_MOST_DRAWS, _PRIOR_DRAWS = 400, 30
_STEP = 1e-5
_WIDEST = 1.5  # no direction is taken to be wider than this many of the scalars' units
_WORTH_STRETCHING = 1.25
_MOST_DIRECTIONS = 100


def shape_at(program: Program, point: Floats, cloud: Floats | None = None, pairs: int = 0) -> Program:
    """`point` holds the scalars' position, then the effects themselves.

    The whitening is averaged over the points of `cloud`, and the preconditioner over `pairs` of shifts.
    """
    whitened = anchor(without_kinks(program), point, cloud)
    centre = np.where(np.arange(program.size) < len(program.scalars), point, 0.0)
    is_averaged = bool(pairs and program.blocks)
    density = averaged(whitened, centre, typical_shifts(program, pairs)) if is_averaged else whitened
    shape = replace(_precondition(whitened, density, centre), is_averaged=is_averaged)
    return replace(whitened, terms=program.terms, preconditioner=shape)


def shape_for_draws(shaped: Program, positions: Floats) -> Program:
    """Shape at the mean of `positions`, which are draws of `shaped`."""
    program = replace(shaped, laplace=None, preconditioner=None)
    taken = positions[:: max(1, len(positions) // _MOST_DRAWS)]
    whitened = replace(shaped, preconditioner=None)
    point = unwhitened(whitened, _with_control_variates(whitened, taken)).mean(axis=0)
    # A cloud around this point could graze a wall, whose curvature would swamp the average.
    return shape_at(program, point, pairs=1) if np.isfinite(program(point)[0]) else shaped


def _with_control_variates(whitened: Program, positions: Floats) -> Floats:
    """Move each effect along its gradient, whose mean is zero, so that the draws' mean loses its noise.

    The whitening would take that noise for information in the data. Where the data say little about the
    effects, it would then tie them to their SD in a funnel.
    """
    moved, slopes = positions.copy(), np.array([whitened(x)[1] for x in positions])
    for at in (row for block in whitened.blocks for row in block.positions):
        moved[:, at] += slopes[:, at] / np.mean(slopes[:, at] ** 2)
    return moved


def corrected_by_draws(shaped: Program, positions: Floats) -> Program:
    """Measure the scalars and the directions that they pull on again, from draws and their gradients.

    A small error in the curvature is a large one in a wide direction. The geometric mean of the draws'
    covariance and the inverse of their gradients' is exact for a normal posterior, even from chains that have
    not crossed it, and is a compromise for a bent one.
    """
    shape, count = shaped.preconditioner, len(shaped.scalars)
    assert shape
    basis, taken = shape.span(count), positions[:: max(1, len(positions) // (2 * _MOST_DRAWS))]
    root = np.eye(len(basis)) + (basis @ shape.directions.T * shape.stretches) @ shape.directions @ basis.T
    slopes = replace(shaped, preconditioner=None).slopes_along(taken, root @ basis * shape.scale)[1]
    # Both are shrunk towards the shape so far, as if by a few more draws.
    spread, steepness = (
        (len(taken) * np.cov(x.T) + _PRIOR_DRAWS * np.eye(len(basis))) / (len(taken) + _PRIOR_DRAWS)
        for x in (shape.invert(taken) @ basis.T, slopes)
    )
    half = _power(steepness, 0.5)
    inner = root @ np.linalg.inv(half)
    variances, rotation = np.linalg.eigh(inner @ _power(half @ spread @ half, 0.5) @ inner.T)
    return replace(shaped, preconditioner=_stretched(shape, rotation.T @ basis, np.sqrt(variances)))


def _power(matrix: Floats, exponent: float) -> Floats:
    sizes, axes = np.linalg.eigh(matrix)
    return axes * sizes.clip(1e-12) ** exponent @ axes.T


def _stretched(shape: Preconditioner, directions: Floats, widths: Floats) -> Preconditioner:
    """Along those directions that are worth their cost."""
    departure = np.abs(np.log(widths))
    kept = np.argsort(-departure)[: min(_MOST_DIRECTIONS, np.sum(departure > np.log(_WORTH_STRETCHING)))]
    return replace(shape, directions=directions[kept], stretches=widths[kept] - 1)


def without_kinks(program: Program) -> Program:
    """A Laplace density has no curvature to measure, so its rounded twin stands in."""
    if not any(term.kernel.rounded for term in program.terms):
        return program
    terms = tuple(replace(term, kernel=term.kernel.rounded or term.kernel) for term in program.terms)
    return replace(program, terms=terms)


def _curvature(density: Density, centre: Floats, steps: Floats) -> Floats:
    """Minus the Hessian times each row of `steps`."""
    products = np.zeros_like(steps)
    for row, step in enumerate(steps):
        (below, before), (above, after) = density(centre - _STEP * step), density(centre + _STEP * step)
        if np.isfinite(below + above):
            products[row] = (before - after) / (2 * _STEP)
    return products


def _precondition(program: Program, density: Density, centre: Floats) -> Preconditioner:
    """Even out the curvature in the scalars and in the few directions of z that they pull on.

    Whitening leaves the rest of z with a curvature near one. The directions come from block Lanczos
    steps that start on the scalars' axes.
    """
    count, size = len(program.scalars), program.size
    basis = np.eye(count, size)
    products = _curvature(density, centre, basis)
    scale = np.ones(size)
    scale[:count] = np.maximum(np.abs(np.diag(products)), _WIDEST**-2) ** -0.5
    products = newest = products * scale * scale[:count, None]
    for _ in range(min(len(program.blocks), 2) if count else 0):
        _, sizes, axes = np.linalg.svd(newest - newest @ basis.T @ basis, full_matrices=False)
        axes = axes[sizes > 0.02]
        if not len(axes):
            break
        newest = _curvature(density, centre, axes * scale) * scale
        basis, products = np.vstack([basis, axes]), np.vstack([products, newest])
    projected = products @ basis.T
    curvatures, rotation = np.linalg.eigh((projected + projected.T) / 2)
    directions = rotation.T @ basis
    reach = np.linalg.norm((directions * scale)[:, :count], axis=1)
    widths = np.maximum(np.abs(curvatures), np.maximum((reach / _WIDEST) ** 2, 1e-3 * (reach < 1e-9))) ** -0.5
    return _stretched(Preconditioner(centre, scale, np.empty((0, size)), np.empty(0)), directions, widths)


_DROP = 3.0  # in log density, at which the two sides are compared
_DISTANCES = 0.7 * 1.3 ** np.arange(12)  # in the pilot's SDs
_SLIGHT, _STRONGEST = 0.15, 0.7


def with_skews(shaped: Program) -> Program:
    """The program with `density.bend` set for each scalar that needs it."""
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
