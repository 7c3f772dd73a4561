"""A fitted model's draws under brms's names. Everything after the fit is a function of this record."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..backends.compiled.assembly import Assembly, assemble, effect_draws, scalar_draws
from ..backends.compiled.program import Program
from ..backends.numpy.parameters import Parameters
from ..errors import warn
from ..model.specification import Specification
from ..model.structure import Structure
from ..sampling.convergence import Convergence
from ..sampling.run import Run, Settings, sample


@dataclass(frozen=True)
class Sampled:
    """The sampler's own view of a fit, which Bayes factors and marginal likelihoods need."""

    assembly: Assembly
    run: Run

    @cached_property
    def program(self) -> Program:
        """The whitened density, in whose coordinates the positions are."""
        return replace(self.run.program, preconditioner=None)

    def effects(self) -> dict[str, Floats]:
        return effect_draws(self.assembly, self.program, self.run.chains.positions)


@dataclass(frozen=True)
class Posterior:
    specification: Specification
    draws: Mapping[str, Floats]  # each scalar of the summary, shaped (chain, draw)
    effects: Mapping[str, Floats]  # by grouping factor, shaped (chain, draw, effect, level)
    statistics: Mapping[str, NDArray[Any]]  # the sampler's, shaped (chain, draw)
    requested: Settings
    settings: Settings  # as used in the end, after any repair
    convergence: Convergence
    # A saved fit does not hold the sampler's coordinates, and gets them by sampling again with its seed.
    get_sampled: Callable[[], Sampled] = field(repr=False)
    cache: dict[Any, Any] = field(default_factory=dict, repr=False)  # for results that are costly to repeat

    @property
    def count(self) -> int:
        """The number of draws in all chains."""
        return self.statistics["diverging"].size

    @property
    def structure(self) -> Structure:
        return self.specification.structure

    @property
    def parameters(self) -> Parameters:
        """The draws of all chains, one after another."""
        effects = {name: x.reshape(self.count, *x.shape[2:]) for name, x in self.effects.items()}
        return Parameters(self.structure, self.count, {name: self.flat(name) for name in self.draws}, effects)

    def flat(self, name: str) -> Floats:
        return self.draws[name].reshape(-1)

    def rng(self, purpose: str, seed: int | None = None) -> np.random.Generator:
        """A generator that depends only on the purpose and on `seed`, which is by default the fit's."""
        return np.random.default_rng([self.requested.seed if seed is None else seed, *purpose.encode()])


def as_posterior(specification: Specification, parameters: Parameters) -> Posterior:
    """Any values as one chain, for what reads a fit's draws but not its sampler."""
    draws, effects = (
        {name: x[None] for name, x in part.items()} for part in (parameters.scalars, parameters.effects)
    )
    unsampled: Any = None
    statistics = {"diverging": np.zeros((1, parameters.count), bool)}
    return Posterior(specification, draws, effects, statistics, unsampled, unsampled, unsampled, unsampled)


def sample_assembly(
    specification: Specification, assembly: Assembly, settings: Settings, **options: Any
) -> Sampled:
    """`options` are those of `sampling.run.sample`."""

    def summarise(program: Program, positions: Floats) -> dict[str, Floats]:
        return scalar_draws(specification, assembly, program, positions)

    return Sampled(assembly, sample(assembly.program, settings, summarise, **options))


def sample_posterior(
    specification: Specification, settings: Settings, *, cores: int | None = None, progress: bool = False
) -> Posterior:
    """Fit the model, and warn if even the repaired chains have not converged."""
    sampled = sample_assembly(
        specification, assemble(specification), settings, cores=cores, progress=progress
    )
    run = sampled.run
    for problem in run.convergence.problems:
        warn(problem)
    return Posterior(
        specification,
        run.draws,
        sampled.effects(),
        run.chains.statistics,
        settings,
        run.settings,
        run.convergence,
        lambda: sampled,
        cache={"cores": cores},  # the null models of Bayes factors keep to them too
    )


def sample_again(specification: Specification, settings: Settings) -> Sampled:
    """For draws that came without the compiled sampler's coordinates."""
    specification.require_own_density("a Bayes factor or marginal likelihood")
    return sample_assembly(specification, assemble(specification), replace(settings, backend="compiled"))
