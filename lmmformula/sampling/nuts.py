"""Run nutpie's NUTS on a program. This is the only module that knows nutpie's compiled core.

nutpie's Python layer would compile a PyMC model afresh and import all of ArviZ, which takes longer than
most fits. Its core accepts C functions directly; the version is pinned because that is not public.
"""

import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..backends.compiled.density import bend, unbend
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

    def followed_by(self, later: "Chains") -> "Chains":
        statistics = {name: np.hstack([x, later.statistics[name]]) for name, x in self.statistics.items()}
        return Chains(np.hstack([self.positions, later.positions]), statistics)

    def thinned(self, thin: int) -> "Chains":
        """A divergence in a draw that is dropped still counts."""
        kept = slice(thin - 1, None, thin)
        diverging = self.statistics["diverging"].reshape(len(self.positions), -1, thin).any(axis=2)
        statistics = {name: x[:, kept] for name, x in self.statistics.items()} | {"diverging": diverging}
        return Chains(np.ascontiguousarray(self.positions[:, kept]), statistics)

    def confined(self, is_inside: NDArray[Any]) -> "Chains":
        """Each chain's draws in a region, which are a chain of that region, stretched to the same length."""
        length = is_inside.shape[1]
        own = [np.flatnonzero(x) if x.any() else np.arange(length) for x in is_inside]
        at = np.arange(len(own))[:, None], np.array([x[np.arange(length) * len(x) // length] for x in own])
        return Chains(self.positions[at], {name: x[at] for name, x in self.statistics.items()})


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


def _from_position(program: Program, position: Floats) -> Floats:
    """The sampler's own coordinates, before the preconditioner and the bends."""
    assert program.preconditioner
    position, count = position.copy(), len(program.scalars)
    if program.bends is not None:
        centre = program.preconditioner.centre[:count]
        position[:count] = centre + unbend(position[:count] - centre, *program.bends)
    return program.preconditioner.invert(position)


def _launch(
    program: Program,
    options: dict[str, Any],
    seed: int,
    cores: int,
    start: Callable[[int], Floats],
    note: Any,
) -> Any:
    core, compiled, size = _core(), entries(), program.size
    settings = core.PyNutsSettings.Diag(seed)
    settings.update(options)
    lengths: dict[str, int] = {}  # of the dimensions, filled in by new_variables
    model = core.PyMcModel(
        core.LogpFunc(compiled["logp"], program.address, program),
        core.ExpandFunc(size, size, compiled["position"], program.address, program),
        core.PyVariable.new_variables(["position"], ["float64"], [(size,)], lengths, {}),
        size,
        lengths,
        {},
        start,
        None,
    )
    return core.PySampler.from_pymc(
        settings, cores, model, core.ProgressType.none(), note, 100, core.PyStorage.arrow()
    )


def shared_names(parts: Sequence[Mapping[str, Any]]) -> list[str]:
    """What all runs have, since each sampler keeps its own statistics."""
    return [name for name in parts[0] if all(name in part for part in parts)]


def run_nuts(
    program: Program,
    *,
    chains: int,
    draws: int,
    warmup: int,
    target_accept: float,
    cores: int,
    seed: int,
    starts: Floats | None = None,
    depth: int = 10,
    report: Callable[[float], None] | None = None,
) -> Chains:
    """Sample, from each chain's position in `starts` or at random. Ctrl-C stops every chain.

    `report` is called now and then with the share done.
    """
    program = with_skews(program)
    options = {"num_tune": warmup, "num_draws": draws, "target_accept": target_accept, "maxdepth": depth}
    # nutpie does not tell a start which chain it is for, so each chain that has its own is a sampler.
    count = 1 if starts is None else chains
    done, traces, statistics = [0] * count, [], []

    def launch(k: int) -> Any:
        def start(chain_seed: int) -> Floats:
            return _start(program, chain_seed) if starts is None else _from_position(program, starts[k])

        def note(states: list[Any]) -> None:
            done[k] = sum(state.finished_draws for state in states)

        own = options | {"num_chains": chains // count}
        return _launch(
            program, own, seed + k, cores if starts is None else 1, start, note if report else None
        )

    for first in range(0, count, cores):
        samplers = [launch(k) for k in range(first, min(first + cores, count))]
        try:
            while not all(_has_finished(sampler) for sampler in samplers):
                if report:
                    report(sum(done) / (chains * (warmup + draws)))
        except KeyboardInterrupt:
            for sampler in samplers:
                sampler.abort()
            raise
        for own_traces, own_statistics in (x.take_results().get_arrow_trace() for x in samplers):
            traces += own_traces
            statistics += own_statistics
    found = _collect(traces, statistics, warmup, program.size)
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


def _collect(traces: list[Any], statistics: list[Any], warmup: int, size: int) -> Chains:
    import pyarrow

    def column(batches: list[Any], name: str) -> list[Any]:
        return [pyarrow.array(batch.column(name))[warmup:] for batch in batches]

    positions = np.stack([c.flatten().to_numpy().reshape(-1, size) for c in column(traces, "position")])
    every = {
        n: np.stack([c.to_numpy(zero_copy_only=False) for c in column(statistics, n)]) for n in _STATISTICS
    }
    return Chains(positions, every)
