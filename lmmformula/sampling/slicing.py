"""Sample a small posterior whose scale varies too much for any one step size.

Where few trials leave a parameter free to vanish, its density has walls and funnels, at which NUTS diverges.
A slice step finds its own size, so it enters them without bias. Each sweep takes one along every coordinate
and along the strongest correlations. Hamiltonian trajectories between the sweeps cross the smooth parts.
"""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..backends.compiled.cache import compile_module
from ..backends.compiled.program import LaplaceApproximation, Preconditioner, Program, entries
from .diagnostics import effective_size
from .nuts import Chains

_MODULE = """\
import numba

from lmmformula.backends.compiled import slice_kernel


@numba.njit(cache=True, nogil=True)
def sweep(addresses, x, directions, scale, rng, out, work):
    slice_kernel.sweep(addresses, x, directions, scale, rng, out, work)
"""
_CHUNK = 100  # sweeps, after which Ctrl-C and the progress bar have a turn
_TRIALS = (40, 120)  # sweeps of each round of adapting
_CORRELATIONS = 6


def run_slices(
    shaped: Program,
    starts: Floats,
    draws: int,
    seed: int,
    cores: int,
    report: Callable[[float], None] | None = None,
) -> Chains:
    """A chain from each of the `starts`."""
    shape, whitened, size = shaped.preconditioner, replace(shaped, preconditioner=None), shaped.size
    assert shape
    axes = np.diag(shape.scale)
    # The scalars, which matter most and mix worst, have two turns.
    directions = np.vstack(
        [axes, axes[: len(shaped.scalars)], shape.directions * np.outer(1 + shape.stretches, shape.scale)]
    )
    sweep = compile_module(_MODULE, ("backends/compiled/slice_kernel.py", "numerics/machine.py")).sweep
    twin = replace(whitened, has_gradient=False)
    addresses, states = (entries().logp.address, whitened.address, twin.address), np.array(starts)
    out, rngs = np.empty((len(starts), draws, size + 2)), np.random.default_rng(seed).spawn(len(starts))

    def advance(first: int, chain: int) -> None:
        rows = out[chain, first : first + _CHUNK]
        sweep(
            addresses, states[chain], directions, shape.scale, rngs[chain], rows, np.zeros((4, max(2, size)))
        )

    with ThreadPoolExecutor(cores) as pool:
        for first in range(0, draws, _CHUNK):
            list(pool.map(partial(advance, first), range(len(starts))))
            if report:
                report(min(1.0, (first + _CHUNK) / draws))
    statistics = {
        "diverging": np.zeros(out.shape[:2], bool),
        "logp": out[..., -2],
        "n_steps": out[..., -1].astype(int),
    }
    return Chains(out[..., :size], statistics)


def prepare_slices(shaped: Program, chains: Chains, seed: int, cores: int) -> tuple[Program, Floats]:
    """From NUTS's `chains`: a program that is shaped for slices, and where its chains start.

    Effects that the data hardly inform mix best when they are plainly non-centred, so that is tried too.
    """
    count, positions = len(shaped.scalars), chains.positions
    candidates = [(_shaped_by(shaped, positions), positions[:, -1])]
    if shaped.laplace:
        plain, unit = _non_centred(shaped, shaped.laplace), positions.copy()
        unit[..., count:] = np.random.default_rng(seed).standard_normal(unit[..., count:].shape)
        starts = positions[:, -1] * (np.arange(shaped.size) < count)
        if np.isfinite(plain.log_densities(starts)).all():
            candidates.append((_shaped_by(plain, unit), starts))
    tried = []
    for program, starts in candidates:
        for turn, sweeps in enumerate(_TRIALS):
            trial = run_slices(program, starts, sweeps, seed + turn, cores)
            program, starts = _shaped_by(program, trial.positions[:, sweeps // 4 :]), trial.positions[:, -1]
        sizes = sorted(effective_size(trial.positions[..., k]) for k in range(count))
        tried.append((math.prod(sizes[:3]) ** (1 / 3) / trial.statistics["n_steps"].mean(), program, starts))
    return max(tried, key=lambda x: x[0])[1:]


def _non_centred(shaped: Program, laplace: LaplaceApproximation) -> Program:
    nothing = LaplaceApproximation(
        tuple(0 * x for x in laplace.precisions), 0 * laplace.rows, 0 * laplace.offsets
    )
    return replace(shaped, laplace=nothing, preconditioner=None)


def _shaped_by(program: Program, positions: Floats) -> Program:
    flat = positions.reshape(-1, program.size)
    centre, sds = flat.mean(axis=0), flat.std(axis=0).clip(1e-6)
    _, sizes, axes = np.linalg.svd((flat - centre) / sds / len(flat) ** 0.5, full_matrices=False)
    stretches = sizes[:_CORRELATIONS].clip(1) - 1
    return replace(program, preconditioner=Preconditioner(centre, sds, axes[:_CORRELATIONS], stretches, True))
