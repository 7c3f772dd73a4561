"""A fitted model's draws under brms's names. Everything after the fit is a function of this record."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..backends.compiled.assembly import Assembly, assemble
from ..backends.compiled.program import Program
from ..backends.numpy.parameters import Parameters
from ..backends.numpy.response_scale import response_scale_draws
from ..errors import warn
from ..model.special import normalised_simplexes
from ..model.specification import Specification
from ..model.structure import Structure
from ..sampling.convergence import Convergence
from ..sampling.laplace import covariance_factor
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


def scalar_draws(
    specification: Specification, assembly: Assembly, program: Program, positions: Floats
) -> dict[str, Floats]:
    """Coefficients, SDs, correlations and constants, in the order of the summary."""
    groups = assembly.groups
    wanted = [np.array(list(assembly.scalars.values()), np.intp)]
    wanted += [slots.ravel() for group in groups.values() for slots in (group.sds, group.partials)]
    shape = positions.shape[:-1]
    values = program.values(positions.reshape(-1, program.size), np.concatenate(wanted)).reshape(*shape, -1)
    parts = iter(np.split(values, np.cumsum([len(slots) for slots in wanted])[:-1], axis=-1))
    scalars = dict(zip(assembly.scalars, np.moveaxis(next(parts), -1, 0), strict=True))
    spreads = {name: (next(parts), next(parts)) for name in groups}

    found = {name: draws for name, draws in scalars.items() if name.startswith(("b_", "bsp_"))}
    for grouping in specification.structure.groupings:
        kept = groups[grouping.name].effects if grouping.name in groups else ()
        sds, partials = spreads.get(grouping.name, (np.empty((*shape, 0)),) * 2)
        root = covariance_factor(sds, partials.reshape(*shape, len(kept), len(kept)))
        basis = specification.structure.basis_of(grouping)[:, [grouping.effects.index(x) for x in kept]]
        found |= grouping.spreads(basis @ root)
    found |= scalars | normalised_simplexes(specification.structure.matrices, scalars)
    found |= response_scale_draws(specification.structure, found)
    return {name: np.ascontiguousarray(draws) for name, draws in found.items()}


def effect_draws(specification: Specification, sampled: Sampled) -> dict[str, Floats]:
    positions, wanted = sampled.run.chains.positions, dict(sampled.assembly.latents)
    for grouping in specification.structure.groupings:
        group = sampled.assembly.groups.get(grouping.name)
        rows = dict(zip(group.effects, group.values, strict=True)) if group else {}
        # Slot 0 of every workspace holds a zero, which is the effect when its SD is fixed at zero.
        zeros = np.zeros(len(grouping.levels), np.intp)
        wanted[grouping.name] = np.array([rows.get(effect, zeros) for effect in grouping.effects])
    flat = positions.reshape(-1, positions.shape[2])
    found = {
        name: sampled.program.values(flat, slots).reshape(*positions.shape[:2], *slots.shape)
        for name, slots in wanted.items()
    }
    structure = specification.structure
    for grouping in structure.groupings if structure.bases else ():
        found[grouping.name] = structure.basis_of(grouping) @ found[grouping.name]
    return found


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
    effects = effect_draws(specification, sampled)
    return Posterior(
        specification,
        run.draws,
        effects,
        run.chains.statistics,
        settings,
        run.settings,
        run.convergence,
        lambda: sampled,
        cache={"cores": cores},  # the null models of Bayes factors keep to them too
    )
