"""Run nutpie's NUTS on a program. This is the only module that knows nutpie's compiled core.

nutpie's Python layer would compile a PyMC model afresh and import all of ArviZ, which takes longer than
most fits. Its core accepts C functions directly; the version is pinned because that is not public.
"""

import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..backends.compiled.density import bend
from ..backends.compiled.program import Program, entries
from .precondition import with_skews

_STATISTICS = ("diverging", "energy", "logp", "n_steps", "step_size", "depth", "mean_tree_accept")
_START_SPREAD = 1.5
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Chains:
    """Positions shaped (chain, draw, coordinate), and the sampler's statistics shaped (chain, draw)."""

    positions: Floats
    statistics: dict[str, NDArray[Any]]


def _core() -> ModuleType:
    name = "nutpie._lib"
    if name not in sys.modules:
        package = importlib.util.find_spec("nutpie")
        assert package
        spec = importlib.machinery.PathFinder.find_spec(name, package.submodule_search_locations)
        assert spec and spec.loader
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _start(program: Program, seed: int) -> Floats:
    """A random start, wider than the posterior, drawn in towards the mode until it is valid."""
    x = np.random.default_rng(seed).normal(0, _START_SPREAD, program.size)
    floor = program(np.zeros(program.size))[0] - 5 * program.size - 20
    while not program(x)[0] > floor and np.abs(x).max() > 1e-9:
        x /= 2
    return x


def run_nuts(
    program: Program,
    *,
    chains: int,
    draws: int,
    warmup: int,
    thin: int,
    target_accept: float,
    cores: int,
    seed: int,
    report: Callable[[float], None] | None = None,
) -> Chains:
    """Sample, calling `report` now and then with the share done. Ctrl-C stops every chain."""
    program = with_skews(program)
    core, compiled, size = _core(), entries(), program.size
    settings = core.PyNutsSettings.Diag(seed)
    settings.update(
        {"num_tune": warmup, "num_draws": draws * thin, "num_chains": chains, "target_accept": target_accept}
    )
    lengths: dict[str, int] = {}  # of the dimensions, filled in by new_variables
    model = core.PyMcModel(
        core.LogpFunc(compiled.logp.address, program.address, program),
        core.ExpandFunc(size, size, compiled.position.address, program.address, program),
        core.PyVariable.new_variables(["position"], ["float64"], [(size,)], lengths, {}),
        size,
        lengths,
        {},
        lambda chain_seed: _start(program, chain_seed),
        None,
    )
    done = [0.0]

    def note(states: list[Any]) -> None:
        done[0] = sum(state.finished_draws for state in states) / (chains * (warmup + draws * thin))

    quiet, storage = core.ProgressType.none(), core.PyStorage.arrow()
    sampler = core.PySampler.from_pymc(settings, cores, model, quiet, note if report else None, 100, storage)
    try:
        while not _has_finished(sampler):
            if report:
                report(done[0])
    except KeyboardInterrupt:
        sampler.abort()
        raise
    traces, statistics = sampler.take_results().get_arrow_trace()
    found = _collect(traces, statistics, warmup, thin, size)
    if program.bends is not None:
        # The positions and their log densities are handed on in the program's own coordinates.
        assert program.preconditioner
        scalars, centre = (
            found.positions[..., : len(program.scalars)],
            program.preconditioner.centre[: len(program.scalars)],
        )
        distances, slopes, _ = bend(scalars - centre, *program.bends)
        scalars[:] = centre + distances
        found.statistics["logp"] = found.statistics["logp"] - np.log(slopes).sum(axis=-1)
    return found


def _has_finished(sampler: Any) -> bool:
    try:
        sampler.wait(_POLL_SECONDS)
    except TimeoutError:
        return False
    return True


def _collect(traces: list[Any], statistics: list[Any], warmup: int, thin: int, size: int) -> Chains:
    import pyarrow

    def column(batches: list[Any], name: str) -> list[Any]:
        return [pyarrow.array(batch.column(name))[warmup:] for batch in batches]

    kept = slice(thin - 1, None, thin)
    positions = np.stack([c.flatten().to_numpy().reshape(-1, size)[kept] for c in column(traces, "position")])
    every = {
        n: np.stack([c.to_numpy(zero_copy_only=False) for c in column(statistics, n)]) for n in _STATISTICS
    }
    # A divergence in a draw that thinning drops still counts.
    diverging = every["diverging"].reshape(len(traces), -1, thin).any(axis=2)
    return Chains(
        positions, {name: values[:, kept] for name, values in every.items()} | {"diverging": diverging}
    )
