"""Sample a model that a test implies, such as its null model, and find its marginal likelihood."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import Floats
from ..backends.compiled.assembly import Assembly, assemble
from ..errors import Error
from ..model.specification import Specification
from ..posterior.draws import Posterior
from ..posterior.sampled import Sampled, sample_model
from ..sampling.log_estimate import LogEstimate
from ..sampling.settings import single_threaded

_DRAWS = 500
_WARMUP = 100
_CAREFUL = 0.95  # the acceptance rate to aim at


@dataclass(frozen=True)
class Submodel:
    log_evidence: LogEstimate
    draws: Mapping[str, Floats]
    method: str


def require_usable(posterior: Posterior) -> None:
    posterior.specification.require_own_density("a Bayes factor or marginal likelihood")
    if not posterior.convergence.converged:
        problems = " ".join(posterior.convergence.problems)
        raise Error(f"this fit has not converged, so any Bayes factor from it could be far off. {problems}")


def as_sampled(posterior: Posterior) -> Posterior:
    """The fit with the very draws of `get_sampled`. A loaded fit's can differ, on another machine."""
    if "as sampled" not in posterior.cache:
        sampled, name = posterior.get_sampled(), next(iter(posterior.draws))
        is_same = np.array_equal(sampled.draws[name], posterior.draws[name])
        posterior.cache["as sampled"] = None if is_same else with_run(posterior, sampled)
    return posterior.cache["as sampled"] or posterior


def with_run(posterior: Posterior, sampled: Sampled) -> Posterior:
    """Another run's draws in the place of the fit's."""
    return replace(
        posterior,
        draws=sampled.draws,
        effects=sampled.effects(),
        statistics=sampled.statistics,
        settings=sampled.settings,
        convergence=sampled.convergence,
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
    sampled = sample_model(specification, settings, assembly=assembly, cores=cores, for_test=True)
    if not sampled.convergence.converged:
        problems = " ".join(sampled.convergence.problems)
        raise Error(f"the model with {label} has not converged, so there is no Bayes factor. {problems}")
    return sampled


def log_evidence(posterior: Posterior) -> LogEstimate:
    """The log marginal likelihood of the fitted model."""
    require_usable(posterior)
    if "log evidence" not in posterior.cache:
        with single_threaded():
            require_usable(as_sampled(posterior))
            posterior.cache["log evidence"] = posterior.get_sampled().log_evidence(posterior.rng("bridge"))
    return posterior.cache["log evidence"]


def fit_submodel(posterior: Posterior, specification: Specification, label: str, is_far: bool) -> Submodel:
    rng, assembly = posterior.rng(label), assemble(specification)
    if not assembly.program.size:
        return Submodel(
            LogEstimate(assembly.program(np.empty(0))[0], 0.0), {}, posterior.get_sampled().method
        )
    # Varying slopes absorb a denied effect, and pass it through their correlations along a bent ridge.
    is_bent = is_far and len(assembly.program.starts_with_large_sds()) > 0
    sampled = short_run(posterior, specification, assembly, label, rng, careful=is_bent)
    return Submodel(sampled.log_evidence(rng), sampled.draws, sampled.method)
