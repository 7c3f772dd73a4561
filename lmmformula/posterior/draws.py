"""A fitted model's draws under brms's names. Everything after the fit is a function of this record."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..backends.numpy.parameters import Parameters
from ..errors import warn
from ..model.specification import Specification
from ..model.structure import Part, Structure
from ..sampling.convergence import Convergence
from ..sampling.settings import Settings
from .sampled import Sampled, sample_model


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
    whole: "tuple[Posterior, Part] | None" = field(default=None, repr=False)  # if it is one response's view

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


def sample_posterior(
    specification: Specification, settings: Settings, *, cores: int | None = None, progress: bool = False
) -> Posterior:
    """Fit the model, and warn if even the repaired chains have not converged."""
    sampled = sample_model(specification, settings, cores=cores, progress=progress)
    for problem in (*sampled.convergence.problems, *sampled.convergence.notes):
        warn(problem)
    return Posterior(
        specification,
        sampled.draws,
        sampled.effects(),
        sampled.statistics,
        settings,
        sampled.settings,
        sampled.convergence,
        lambda: sampled,
        cache={"cores": cores},  # the null models of Bayes factors keep to them too
    )


def sample_again(specification: Specification, settings: Settings) -> Sampled:
    """For draws that came without the compiled sampler's coordinates."""
    specification.require_own_density("a Bayes factor or marginal likelihood")
    return sample_model(specification, settings)
