"""Sample the PyMC model, with whatever the user added, into the same record as the compiled sampler's."""

import math
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
import nutpie
import pymc as pm

from ..arrays import Floats
from ..backends.pymc.variables import at_medians, summary_names
from ..designs.records import HIDDEN
from ..errors import warn
from ..model.names import without_slash
from ..model.specification import Specification
from ..sampling.nuts import available_cores
from ..sampling.repair import Attempt, better_of, is_hopeless, judge, more_careful
from ..sampling.settings import Settings, attempt_seed
from .draws import Posterior, sample_again

_STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "depth": "tree_depth",
    "mean_tree_accept": "acceptance_rate",
}
_START_SPREAD = 0.1  # in units
_MOST_IN_SUMMARY = 50  # elements of one added variable
_ATTEMPTS = 4


@dataclass(frozen=True)
class _Run(Attempt):
    values: dict[str, Floats]  # of PyMC's variables
    summarised: dict[str, Floats]
    statistics: dict[str, Any]


def sample_pymc(
    specification: Specification, model: pm.Model, settings: Settings, *, cores: int | None, progress: bool
) -> Posterior:
    """As with the compiled density, a run that diverges or mixes poorly is repeated more carefully."""
    rows = summary_names(specification)
    latent = {
        name: f"r_{without_slash(name).removesuffix('()')}" for name in at_medians(specification).effects
    }
    added = [x.name for x in specification.additions if x.kind in ("parameter", "deterministic")]
    run = _sampler(
        model,
        _starts(specification, model),
        [*map(without_slash, rows), *latent.values(), *added],
        cores or available_cores(),
        progress,
    )
    used, attempts = settings, list[Attempt]()
    best: _Run | None = None
    for attempt in range(_ATTEMPTS):
        trace = run(replace(used, seed=attempt_seed(settings, attempt)))
        kept = slice(used.thin - 1, None, used.thin)
        values = {
            name: x.to_numpy()[:, kept].astype(float) for name, x in trace["posterior"].data_vars.items()
        }
        draws = {name: values[without_slash(name)] for name in rows}
        elements = {name: _elements(name, values[name]) for name in added}
        draws |= {
            key: x for own in elements.values() if len(own) <= _MOST_IN_SUMMARY for key, x in own.items()
        }
        statistics = _statistics(trace["sample_stats"], used)
        judged = draws | {
            key: x
            for own in specification.additions
            if own.kind == "parameter"
            for key, x in elements[own.name].items()
        }
        verdict = judge(judged, statistics["diverging"], used, attempts).convergence
        attempts.append(latest := _Run(used, judged, verdict, values, draws, statistics))
        best = better_of(best, latest)
        if best.convergence.converged or is_hopeless(attempts):
            break
        used = more_careful(used, verdict)
    assert best
    values, verdict = best.values, best.convergence
    for problem in verdict.problems:
        warn(problem)
    shapes = {name: values[name].shape[2:] for name in added}
    specification = replace(
        specification,
        additions=tuple(replace(x, shape=shapes.get(x.name, ())) for x in specification.additions),
    )
    effects = {name: values[variable].swapaxes(2, 3) for name, variable in latent.items()}
    effects |= {
        f"{HIDDEN}{name}": values[name].reshape(*values[name].shape[:2], 1, -1)
        for name in added
        if shapes[name]
    }
    again = cache(partial(sample_again, specification, settings))
    return Posterior(
        specification,
        best.summarised,
        effects,
        best.statistics,
        settings,
        best.settings,
        verdict,
        again,
        {"cores": cores},
    )


def _starts(specification: Specification, model: pm.Model) -> dict[Any, Any]:
    """For the unbounded scalars, since PyMC's usual jitter of one may be a thousand times a slope's size."""
    priors = (row for row in specification.priors.values() if row.distribution.fixed is None)
    return {
        model[name]: pm.Normal.dist(row.parameter.start, _START_SPREAD * row.parameter.unit)
        for row in priors
        if (name := without_slash(row.parameter.alias or row.parameter.name)) in model
        and (row.distribution.lower, row.distribution.upper) == (-math.inf, math.inf)
    }


def _sampler(
    model: pm.Model, starts: dict[Any, Any], wanted: list[str], cores: int, progress: bool
) -> Callable[[Settings], Any]:
    def with_pymc(settings: Settings) -> Any:
        return pm.sample(
            settings.draws * settings.thin,
            tune=settings.warmup,
            chains=settings.chains,
            cores=1,
            random_seed=settings.seed,
            target_accept=settings.target_accept,
            var_names=wanted,
            model=model,
            progressbar=False,
            quiet=not progress,
            compute_convergence_checks=False,
        )

    if model.discrete_value_vars:
        return with_pymc  # NUTS needs other steps beside it
    jittered = set(model.free_RVs) - set(starts)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "PyTensor could not link to a BLAS")  # numba brings its own
        compiled = nutpie.compile_pymc_model(
            model, var_names=wanted, initial_points=starts, jitter_rvs=jittered
        )

    def with_nutpie(settings: Settings) -> Any:
        sampler = nutpie.sample(
            compiled,
            draws=settings.draws * settings.thin,
            tune=settings.warmup,
            chains=settings.chains,
            cores=cores,
            seed=settings.seed,
            target_accept=settings.target_accept,
            save_warmup=False,
            progress_bar=progress and sys.stderr.isatty(),
            blocking=False,  # a blocking call swallows Ctrl-C, and pads the draws with NaN
        )
        try:
            return sampler.wait()
        except KeyboardInterrupt:
            sampler.cancel()
            raise

    return with_nutpie


def _elements(name: str, values: Floats) -> dict[str, Floats]:
    places = np.ndindex(values.shape[2:])
    return {name + f"[{','.join(map(str, at))}]" * bool(at): values[:, :, *at] for at in places}


def _statistics(found: Any, settings: Settings) -> dict[str, Any]:
    """Under nutpie's names. A divergence in a draw that thinning drops still counts."""
    shape, statistics = (
        (settings.chains, settings.draws, settings.thin),
        {"diverging": np.zeros((settings.chains, settings.draws), bool)},
    )
    for name, in_pymc in _STATISTICS.items():
        for key in (key for key in (name, in_pymc) if key in found and found[key].ndim == 2):
            values = found[key].to_numpy().reshape(shape)
            statistics[name] = values.any(axis=2) if name == "diverging" else values[:, :, -1]
    return statistics
