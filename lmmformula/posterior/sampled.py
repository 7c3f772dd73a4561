"""Sample a described model in the way that suits it, and keep the sampler's own view of the result.

Bayes factors and marginal likelihoods need that view.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..arguments import whole_number
from ..arrays import Floats
from ..backends.compiled.assembly import Assembly, assemble, effect_draws, scalar_draws
from ..backends.compiled.program import Program
from ..backends.integrated.normal_model import read_normal_model
from ..errors import warn
from ..model.degenerate_data import collapsing_ties, unbounded_parameters
from ..model.specification import Specification
from ..sampling.bridge import bridge
from ..sampling.cell_quadrature import CellQuadrature
from ..sampling.convergence import Convergence
from ..sampling.independence import IndependenceRun, sample_independently
from ..sampling.log_estimate import LogEstimate, log_total
from ..sampling.memory import require_memory
from ..sampling.mixture import Mixture, sample_modes
from ..sampling.mode_search import find_modes
from ..sampling.nuts import available_cores
from ..sampling.progress import progress_bar
from ..sampling.run import Job
from ..sampling.settings import Settings, single_threaded
from .several_modes import plan_search

_LONG_PILOT = 20_000  # rows and parameters


@dataclass(frozen=True)
class SampledByNuts:
    assembly: Assembly
    mixture: Mixture
    settings: Settings  # as finally used
    convergence: Convergence
    method = "bridge sampling"  # of `log_evidence`

    @cached_property
    def draws(self) -> Mapping[str, Floats]:
        return self.mixture.mixed([run.draws for run in self.mixture.runs])

    @property
    def statistics(self) -> Mapping[str, Any]:
        return self.mixture.mixed([run.chains.statistics for run in self.mixture.runs])

    def effects(self) -> dict[str, Floats]:
        runs = self.mixture.runs
        return self.mixture.mixed(
            [effect_draws(self.assembly, x.whitened.values, x.chains.positions) for x in runs]
        )

    def log_evidence(self, rng: np.random.Generator) -> LogEstimate:
        return log_total(self.mixture.masses) if self.mixture.masses else bridge(self.mixture.runs[0], rng)


@dataclass(frozen=True)
class SampledByIntegration:
    assembly: Assembly
    run: IndependenceRun
    draws: Mapping[str, Floats]
    statistics: Mapping[str, Any]
    settings: Settings
    convergence: Convergence
    method = "importance sampling"

    def effects(self) -> dict[str, Floats]:
        target, kept, shape = self.run.target, self.run.kept, (self.settings.chains, self.settings.draws)
        model, rng = target.model, np.random.default_rng([self.settings.seed, *b"effects"])
        points, at = np.empty((math.prod(shape), self.assembly.program.size)), 0
        for block in model.others:
            points[:, block.positions.ravel()] = kept.vectors[:, at : (at := at + block.effects.size)]
        with single_threaded():
            for rows, conditional in target.batches(kept.positions, by_level=True) if model.largest else ():
                assert model.largest
                own = slice(model.largest.position, model.largest.position + model.largest.effects.size)
                points[rows, own] = conditional.largest_effects(kept.vectors[rows], rng)
        return effect_draws(self.assembly, model.workspace.values, points.reshape(*shape, -1))

    def log_evidence(self, rng: np.random.Generator) -> LogEstimate:
        return self.run.log_evidence


type Sampled = SampledByNuts | SampledByIntegration


def sample_model(
    specification: Specification,
    settings: Settings,
    *,
    assembly: Assembly | None = None,
    cores: int | None = None,
    progress: bool = False,
    for_test: bool = False,
) -> Sampled:
    """A model that is sampled only `for_test` need not mix as well, but the data may contradict it."""
    assembly = assembly or assemble(specification)
    cores = min(settings.chains, available_cores() if cores is None else whole_number("cores", cores, 1))
    require_memory(assembly.program.size, settings)
    settings = replace(settings, backend="compiled")
    with single_threaded():
        return by_integration(specification, assembly, settings, progress, for_test) or by_nuts(
            specification, assembly, settings, cores, progress, for_test
        )


def by_integration(
    specification: Specification, assembly: Assembly, settings: Settings, progress: bool, for_test: bool
) -> SampledByIntegration | None:
    if not (model := read_normal_model(assembly)):
        return None

    def summarise(scalars: Floats) -> dict[str, Floats]:
        assert model
        return scalar_draws(specification, assembly, model.workspace.values, scalars)

    with progress_bar("Sampling", progress) as report:
        run = sample_independently(model, settings, summarise, lenient=for_test, report=report)
    if not run:
        return None
    return SampledByIntegration(assembly, run, run.draws, run.statistics, run.settings, run.convergence)


def by_nuts(
    specification: Specification,
    assembly: Assembly,
    settings: Settings,
    cores: int,
    progress: bool,
    for_test: bool,
) -> SampledByNuts:
    def summarise(program: Program, positions: Floats) -> dict[str, Floats]:
        return scalar_draws(specification, assembly, program.values, positions)

    structure, program = specification.structure, assembly.program
    ties = collapsing_ties(structure)
    job = Job(CellQuadrature(program), summarise, cores, progress, for_test, ties)
    with progress_bar("Finding the posterior's modes", progress) as report:
        if report and structure.matrices.rows + 20 * program.size > _LONG_PILOT:
            report(None)
        starts = program.starts_with_large_sds() if for_test else []
        modes = find_modes(job.quadrature, plan_search(specification, assembly), starts)
    mixture = sample_modes(job, modes, settings)
    verdict = mixture.convergence
    if verdict.converged and ties and not for_test:
        warn(ties)
    if not verdict.converged:
        for cause in filter(None, [ties, *unbounded_parameters(structure)]):
            verdict = verdict.with_fault(cause[0].upper() + cause[1:])
    used = max(
        (run.settings for run in mixture.runs), key=lambda own: (own.backend, own.thin, own.target_accept)
    )
    return SampledByNuts(assembly, mixture, replace(used, seed=settings.seed), verdict)
