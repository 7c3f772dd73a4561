"""Sample a model that a test implies, such as its null model, and find its marginal likelihood."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..backends.compiled.assembly import Assembly, assemble
from ..backends.compiled.memory_layout import Slots
from ..backends.compiled.program import Program
from ..errors import Error
from ..model.specification import Specification
from ..posterior.draws import Posterior, Sampled, sample_assembly
from ..sampling.initialise import initialise, log_mass
from ..sampling.run import single_threaded
from .bridge import bridge
from .log_estimate import LogEstimate, log_total

_DRAWS = 500
_WARMUP = 100
_CAREFUL = 0.95  # the acceptance rate to aim at
_NEGLIGIBLE = 7.0  # a mode this many nats lighter than the heaviest adds nothing
_APART = 3.0  # in posterior SDs


@dataclass(frozen=True)
class Submodel:
    log_evidence: LogEstimate
    draws: Mapping[str, Floats]  # from its heaviest mode


def require_usable(posterior: Posterior) -> None:
    posterior.specification.require_own_density("a Bayes factor or marginal likelihood")
    if not posterior.convergence.converged:
        problems = " ".join(posterior.convergence.problems)
        raise Error(f"this fit has not converged, so any Bayes factor from it could be far off. {problems}")


def as_sampled(posterior: Posterior) -> Posterior:
    """The fit with the very draws of `get_sampled`. A loaded fit's can differ, on another machine."""
    if "as sampled" not in posterior.cache:
        sampled, name = posterior.get_sampled(), next(iter(posterior.draws))
        is_same = np.array_equal(sampled.run.draws[name], posterior.draws[name])
        posterior.cache["as sampled"] = None if is_same else with_run(posterior, sampled)
    return posterior.cache["as sampled"] or posterior


def with_run(posterior: Posterior, sampled: Sampled) -> Posterior:
    """Another run's draws in the place of the fit's."""
    run = sampled.run
    return replace(
        posterior,
        draws=run.draws,
        effects=sampled.effects(),
        statistics=run.chains.statistics,
        settings=run.settings,
        convergence=run.convergence,
        get_sampled=partial(_same, sampled),
        cache={"cores": posterior.cache.get("cores")},
    )


def _same(sampled: Sampled) -> Sampled:
    return sampled


def short_run(
    posterior: Posterior,
    specification: Specification,
    assembly: Assembly,
    label: str,
    rng: np.random.Generator,
    *,
    mode: Program | None = None,
    careful: bool = False,
) -> Sampled:
    """Sample a model that a test needs, for about half as long as the fit."""
    settings = replace(
        posterior.settings,
        chains=4,
        draws=min(max(_DRAWS, posterior.count // 8), max(_DRAWS // 2, posterior.count // 4)),
        warmup=_WARMUP,
        thin=1,
        seed=int(rng.integers(2**31)),
        target_accept=max(posterior.settings.target_accept, _CAREFUL * careful),
    )
    cores = posterior.cache.get("cores")
    sampled = sample_assembly(specification, assembly, settings, shaped=mode, lenient=True, cores=cores)
    if not sampled.run.convergence.converged:
        problems = " ".join(sampled.run.convergence.problems)
        raise Error(f"the model with {label} has not converged, so there is no Bayes factor. {problems}")
    return sampled


def log_evidence(posterior: Posterior) -> LogEstimate:
    """The log marginal likelihood of the fitted model."""
    require_usable(posterior)
    if "log evidence" not in posterior.cache:
        with single_threaded():
            require_usable(as_sampled(posterior))
            posterior.cache["log evidence"] = bridge(posterior.get_sampled(), posterior.rng("bridge"))
    return posterior.cache["log evidence"]


def fit_submodel(posterior: Posterior, specification: Specification, label: str, is_far: bool) -> Submodel:
    """A null model that the data contradict can explain them in several ways, so every mode is counted.

    The space is split by the nearest mode, and each part is integrated with its own chains. That is
    right whether or not chains cross from one part to another.
    """
    rng, assembly = posterior.rng(label), assemble(specification)
    if not assembly.program.size:
        return Submodel(LogEstimate(assembly.program(np.empty(0))[0], 0.0), {})
    modes = _find_modes(assembly.program, rng)
    # Varying slopes absorb a denied effect, and pass it through their correlations along a bent ridge.
    is_bent = is_far and len(_correlations(assembly.program)) > 0
    parts, draws = [], []
    for index, mode in enumerate(modes):
        sampled = short_run(posterior, specification, assembly, label, rng, mode=mode, careful=is_bent)

        def is_nearest(positions: Floats, index: int = index) -> Floats:
            return np.argmin([_distance(other, positions) for other in modes], axis=0) == index

        share = is_nearest(sampled.run.chains.positions.reshape(-1, mode.size)).mean()
        if not index and (len(modes) == 1 or share < 0.98):
            # These chains visit the other modes too.
            return Submodel(bridge(sampled, rng), sampled.run.draws)
        if share > 0.1:
            parts.append(bridge(sampled, rng, is_nearest))
            draws.append(sampled.run.draws)
    return Submodel(log_total(parts), draws[int(np.argmax([part.value for part in parts]))])


def _distance(mode: Program, positions: Floats) -> Floats:
    """From a mode, in its own posterior SDs, along the scalar that differs most."""
    shape, count = mode.preconditioner, len(mode.scalars)
    assert shape
    return np.abs((positions[..., :count] - shape.centre[:count]) / shape.sds(count)).max(axis=-1, initial=0)


def _correlations(program: Program) -> Slots:
    """The partial correlations' places among the scalars."""
    return program.places_of(block.partials for block in program.blocks)


def _find_modes(program: Program, rng: np.random.Generator) -> list[Program]:
    """The distinct modes that matter, heaviest first, by pilots from correlations of either sign."""
    is_correlation = _correlations(program)
    starts = [np.zeros(program.size)]
    signs = rng.choice([-1.0, 1.0], len(is_correlation))
    for sign in (signs, -signs) if len(signs) else ():
        starts.append(np.zeros(program.size))
        starts[-1][is_correlation] = 4 * sign
        starts[-1][program.places_of(block.sds for block in program.blocks)] = 1.5
    found = sorted((initialise(program, start) for start in starts), key=log_mass, reverse=True)
    kept = found[:1]
    for mode in found[1:]:
        assert mode.preconditioner
        is_new = all(_distance(other, mode.preconditioner.centre) > _APART for other in kept)
        if is_new and log_mass(mode) > log_mass(found[0]) - _NEGLIGIBLE:
            kept.append(mode)
    return kept
