"""Find where the posterior's mass lies before sampling, and shape the program for that place."""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..backends.compiled.program import Program
from ..errors import PriorError
from .averaging import Density, averaged, typical_shifts
from .laplace_approximation import unwhitened
from .lbfgs import climb
from .level_modes import find_better_modes
from .nuts import run_nuts
from .precondition import corrected_by_draws, shape_at, shape_for_draws, without_kinks

_ROUNDS = 12
_SEARCHES = 4
_MANY_SPREADS = 30
_SETTLED = 0.2  # a gain in log density
_RUNAWAY = 5.0  # in log SDs, and logits of correlations
_PAIRS = 4  # of shifts to average over. With fewer, their noise costs more steps than they save
_NEAR, _FAR = 1.0, 3.0  # in posterior SDs


def initialise(program: Program, start: Floats | None = None) -> Program:
    """The program, whitened and preconditioned around the mass nearest `start`."""
    point = np.zeros(program.size) if start is None else start
    if not np.isfinite(program(point)[0]):
        raise PriorError(
            "the data are impossible where sampling starts. Check that fixed values, bounds and "
            "priors allow every response, and that a parameter with an identity link can stay in its range."
        )
    if program.is_nonlinear and program.blocks:
        return _sample_towards_bulk(program, point)
    at_mode = _find_mode(program, point)
    if not program.blocks:
        return at_mode
    mass, distance = _appraise(at_mode)
    if distance < _FAR:
        return at_mode
    in_bulk = _find_bulk(program, point)
    return in_bulk if _appraise(in_bulk)[0] > mass else at_mode


def with_measured_widths(shaped: Program) -> Program:
    """With many correlations and few trials a level, the curvature misses the widest directions."""
    shape, draws = shaped.preconditioner, list[Floats]()
    assert shape
    is_worthwhile = shape.is_averaged and not shaped.is_nonlinear and (~shaped.drives).sum() > _MANY_SPREADS
    for seed in range(4 if is_worthwhile else 0):
        starts = draws[-1][-1:] if draws else None
        run = run_nuts(
            shaped,
            chains=1,
            draws=170,
            warmup=30,
            target_accept=0.8,
            cores=1,
            seed=seed,
            starts=starts,
            depth=5,
        )
        draws.append(run.positions[0])
        shaped = corrected_by_draws(shaped, np.vstack(draws))
    return shaped


def log_mass(shaped: Program) -> float:
    """Laplace's approximation at the centre of a shape, up to a constant."""
    assert shaped.preconditioner
    return shaped(np.zeros(shaped.size))[0] + shaped.preconditioner.log_determinant


def _appraise(shaped: Program) -> tuple[float, float]:
    """A lower bound on the log of the mass that a shape describes, and how far the bulk seems to lie."""
    shape = shaped.preconditioner
    assert shape
    whitened = replace(shaped, preconditioner=None)
    if not np.isfinite(whitened.log_densities(shape.centre + typical_shifts(shaped, _PAIRS))).any():
        return -np.inf, np.inf  # it leans on a wall, as where each person's shift meets their fastest time
    height, slope = _averaged(shaped)(np.zeros(shaped.size))
    # A normal shape drops by half its size. Far more means a wall that contaminants have only softened.
    is_cliff = shaped(np.zeros(shaped.size))[0] - height > 2 * shaped.size
    return height + shape.log_determinant, np.inf if is_cliff else _distance(shaped, slope)


def _find_mode(program: Program, point: Floats) -> Program:
    """The heaviest of the modes nearest `point` and the program's other starts."""
    others = (point + np.pad(start, (0, program.size - len(start))) for start in program.starts)
    starts = [point, *(other for other in others if np.isfinite(program(other)[0]))]
    shaped = max((_settle(program, start) for start in starts), key=log_mass)
    for _ in range(_SEARCHES):
        assert shaped.preconditioner
        whitened = replace(shaped, preconditioner=None)
        better = find_better_modes(whitened, shaped.preconditioner.centre)
        if better is None:
            break
        shaped = _settle(program, unwhitened(whitened, better[None])[0])
    return shaped


def _settle(program: Program, point: Floats) -> Program:
    """Climb and reshape in turn, until the mode nearest `point` is reached."""
    shaped, spreads = shape_at(program, point), np.flatnonzero(~program.drives)
    for _ in range(_ROUNDS):
        shape = shaped.preconditioner
        assert shape
        x, gain = climb(without_kinks(shaped))
        if np.abs(shape.apply(x) - shape.centre)[spreads].max(initial=0) > _RUNAWAY:
            # Far from the mode the whitening is stale, and absurd SDs become a way to move the effects.
            shape = replace(shape, scale=np.where(np.isin(np.arange(program.size), spreads), 0, shape.scale))
            shaped = replace(shaped, preconditioner=shape)
            x, held = climb(without_kinks(shaped))
            if held < _SETTLED:  # the SDs themselves are far off
                shaped = shape_at(program, point)
                x = climb(without_kinks(shaped))[0]
        point = unwhitened(shaped, x[None])[0]
        assert shaped.preconditioner
        point[: len(program.scalars)] = shaped.preconditioner.apply(x)[: len(program.scalars)]
        shaped = shape_at(program, point)
        if gain < _SETTLED:
            break
    return shaped


def _find_bulk(program: Program, point: Floats) -> Program:
    """Climb the density averaged over the effects, which is variational inference with fixed draws.

    With few trials a person the mode misleads: it shrinks a logit model's SDs, and it can be a spike
    where an ex-Gaussian's sigma vanishes. So this climb starts afresh.
    """
    shaped, shifts = shape_at(program, point), typical_shifts(program, _PAIRS)
    for _ in range(_ROUNDS):
        assert shaped.preconditioner
        x = climb(shaped, _averaged(shaped))[0]
        has_arrived = _distance(shaped, x) < _NEAR
        cloud = unwhitened(replace(shaped, preconditioner=None), shaped.preconditioner.apply(x) + shifts)
        if not np.isfinite(program(cloud.mean(axis=0))[0]):
            break
        shaped = shape_at(program, cloud.mean(axis=0), cloud, _PAIRS if has_arrived else 1)
        if has_arrived:
            break
    return shaped


def _sample_towards_bulk(program: Program, point: Floats) -> Program:
    """Where loadings multiply group effects, the joint mode has huge loadings, far from all the mass."""
    # A loading's curvature grows with the effects that it multiplies, and those are too small at z = 0.
    shaped = shape_at(program, point, pairs=1)
    for seed, warmup in enumerate((40, 60), 1):
        run = run_nuts(
            shaped, chains=1, draws=30, warmup=warmup, target_accept=0.7, cores=1, seed=seed, depth=6
        )
        shaped = shape_for_draws(shaped, run.positions[0])
    return shaped


def _averaged(shaped: Program) -> Density:
    shape = shaped.preconditioner
    assert shape
    shifts = shape.invert(shape.centre + typical_shifts(shaped, _PAIRS))
    return averaged(without_kinks(shaped), np.zeros(shaped.size), shifts)


def _distance(shaped: Program, x: Floats) -> float:
    """The most SDs by which `x` moves a scalar."""
    shape, count = shaped.preconditioner, len(shaped.scalars)
    assert shape
    return float(np.abs((shape.apply(x) - shape.centre)[:count] / shape.sds(count)).max(initial=0))
