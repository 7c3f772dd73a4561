"""Sample a small posterior whose scale varies too much for any one step size.

Where few trials leave a parameter free to vanish, its density has walls and funnels, at which NUTS diverges.
A slice step finds its own size, so it enters them without bias. Each sweep takes one along every coordinate
and along the strongest correlations. Hamiltonian trajectories between the sweeps cross the smooth parts.
"""

import ctypes
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..backends.compiled.cache import compiled_addresses
from ..backends.compiled.program import LaplaceApproximation, Preconditioner, Program, entries
from .diagnostics import effective_size
from .nuts import Chains

_MODULE = """\
import numba

from lmmformula.backends.compiled import slice_kernel
from lmmformula.backends.compiled.memory_layout import floats, table


@numba.cfunc(numba.void(*[numba.int64] * 12))
def sweep(logp, program, twin, size, count, directions, scale, seed, x, rows, out, work):
    arrays = floats(x, size), table(directions, count, size), floats(scale, size)
    tables = table(out, rows, size + 2), table(work, 4, size + 1)
    slice_kernel.sweep((logp, program, twin), *arrays, seed, *tables)
"""
_SOURCES = ("backends/compiled/slice_kernel.py", "backends/compiled/memory_layout.py")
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
    sweep = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * 12)(compiled_addresses(_MODULE, _SOURCES)["sweep"])
    twin = replace(whitened, has_gradient=False)
    states, directions, scale = (np.array(x, float, order="C") for x in (starts, directions, shape.scale))
    density = entries()["logp"], whitened.address, twin.address
    fixed = *density, size, len(directions), directions.ctypes.data, scale.ctypes.data
    out, rngs = np.empty((len(starts), draws, size + 2)), np.random.default_rng(seed).spawn(len(starts))

    def advance(first: int, chain: int) -> None:
        rows, work, own_seed = (
            out[chain, first : first + _CHUNK],
            np.zeros((4, size + 1)),
            rngs[chain].integers(2**32),
        )
        sweep(*fixed, int(own_seed), states[chain].ctypes.data, len(rows), rows.ctypes.data, work.ctypes.data)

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
