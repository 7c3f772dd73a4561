"""Expected log predictive density by PSIS-LOO and WAIC, a chunk of observations at a time.

ArviZ smooths one observation a call and holds every draw of every observation, which a million rows
do not allow. This is the same estimator (Vehtari, Simpson, Gelman, Yao and Gabry, 2024) over arrays.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import xarray as xr
from arviz_stats.utils import ELPDData, ELPDDataLOO
from numpy.typing import NDArray
from scipy import special

from ..arrays import Floats
from ..engine.layout import Slots
from ..errors import Error, name_rows, warn
from ..model.cells import cells_of, distinct
from ..posterior.pointwise import reduce_pointwise
from ..posterior.record import Posterior

_CHUNK = 1 << 19  # numbers; small enough to stay in the processor's cache
_WAIC_VARIANCE_LIMIT = 0.4


@dataclass(kw_only=True, repr=False)
class Waic(ELPDData):
    _kind: ClassVar[str] = "waic"


def _pareto_fit(excess: Floats) -> tuple[Floats, Floats]:
    """Zhang and Stephens's (2009) shape and scale for each row of rising values, with loo's weak prior."""
    count = excess.shape[1]
    nodes = 30 + int(count**0.5)
    quartile, largest = excess[:, [int(count / 4 + 0.5) - 1]], excess[:, -1:]
    thetas = 1 / largest + (1 - np.sqrt(nodes / (np.arange(nodes) + 0.5))) / (3 * quartile)
    shapes = np.column_stack([np.log1p(-theta[:, None] * excess).mean(axis=1) for theta in thetas.T])
    theta = np.sum(thetas * special.softmax(count * (np.log(-thetas / shapes) - shapes - 1), axis=1), axis=1)
    shape = np.log1p(-theta[:, None] * excess).mean(axis=1)
    return (count * shape + 5) / (count + 10), -shape / theta


def _leave_one_out(loglik: Floats, relative_ess: float) -> tuple[Floats, Floats]:
    """Each row's elpd and Pareto k."""
    draws = loglik.shape[1]
    count = min(draws // 5, int(3 * math.sqrt(draws / relative_ess)))
    loglik.partition(count, axis=1)
    loglik[:, : count + 1].sort(axis=1)
    lowest = loglik[:, 0]
    weights = np.exp(lowest[:, None] - loglik)
    tail, cutoff = weights[:, count - 1 :: -1], weights[:, count, None]
    with np.errstate(all="ignore"):
        k, scale = _pareto_fit(tail - cutoff)
        growth = np.expm1(-k[:, None] * np.log1p(-(np.arange(count) + 0.5) / count))
        smoothed = np.minimum(cutoff + (scale / k)[:, None] * growth, 1.0)
        # A likelihood that hardly varies has no tail to smooth.
        smoothed = np.where(np.isfinite(smoothed), smoothed, tail)
        total = weights[:, count:].sum(axis=1) + smoothed.sum(axis=1)
        elpd = lowest + np.log(draws - count + np.sum(smoothed / tail.clip(1e-300), axis=1)) - np.log(total)
    return elpd, np.where(np.isfinite(k), k, np.where(cutoff[:, 0] > 0.5, 0.0, np.inf))


def _without_repeats(posterior: Posterior) -> tuple[Posterior, Slots]:
    """The fit with one of each set of identical observations, and which of those each observation is."""
    structure = posterior.specification.structure
    observations, matrices = structure.observations, structure.matrices
    observed = observations.observed
    if observations.sets is not None or matrices.special or structure.design.formulas.imputed:
        return posterior, np.arange(len(observed))
    kinds = np.zeros(matrices.rows, int)
    for kind, part in enumerate(observations.contributions):
        kinds[part.rows] += 1 << kind
    columns = [*observations.columns.values(), *matrices.covariates.values(), observations.weights, kinds]
    columns += [cells_of(matrices, parameter)[0] for parameter in matrices.predictors]
    same, first = distinct((column[observed] for column in columns), len(observed))
    parts = tuple(
        replace(x, rows=np.intersect1d(x.rows, observed[first])) for x in observations.contributions
    )
    structure = replace(structure, observations=replace(observations, contributions=parts))
    specification = replace(posterior.specification, structure=structure)
    return replace(posterior, specification=specification), np.searchsorted(np.sort(first), first)[same]


def _over_observations(
    posterior: Posterior, measure: Callable[[Floats, Floats], tuple[Floats, Floats]]
) -> tuple[dict[str, Any], Floats]:
    """`measure` takes log likelihoods shaped (observation, draw) and their log mean likelihoods."""
    scored, repeats = _without_repeats(posterior)

    def summarise(chunk: Floats) -> tuple[Floats, Floats, Floats]:
        loglik = np.array(chunk.T, order="C")
        top = loglik.max(axis=1)
        fitted = top + np.log(np.exp(loglik - top[:, None]).mean(axis=1))
        return fitted, *measure(loglik, fitted)

    parts = reduce_pointwise(scored, summarise, _CHUNK)
    fitted, elpd, diagnostic = (np.concatenate(part)[repeats] for part in zip(*parts, strict=True))
    return {
        "elpd": float(elpd.sum()),
        "se": float(np.sqrt(len(elpd) * elpd.var())),
        "p": float(fitted.sum() - elpd.sum()),
        "n_samples": posterior.count,
        "n_data_points": len(elpd),
        "scale": "log",
        "good_k": min(1 - 1 / math.log10(posterior.count), 0.7),
        "elpd_i": xr.DataArray(elpd, dims="observation"),
    }, diagnostic


def _name(posterior: Posterior, is_bad: NDArray[np.bool_]) -> str:
    structure = posterior.specification.structure
    observed, sets = structure.observations.observed, structure.observations.sets
    return name_rows(structure.design.table.index[observed if sets is None else sets[observed, 0]], is_bad)


def loo(posterior: Posterior) -> ELPDData:
    if posterior.count < 25:
        raise Error("loo needs at least 25 draws, and thousands to be reliable. Fit with more draws.")
    if "loo" not in posterior.cache:
        relative_ess = min(1.0, posterior.convergence.table["ess_bulk"].mean() / posterior.count)
        fields, k = _over_observations(posterior, lambda loglik, _: _leave_one_out(loglik, relative_ess))
        if (is_bad := k > fields["good_k"]).any():
            warn(
                f"leave-one-out is unreliable for {_name(posterior, is_bad)}, whose Pareto k is above "
                f"{fields['good_k']:.2g}. They sway the fit: check them, or use a family with heavier tails."
            )
        pareto_k = xr.DataArray(k, dims="observation")
        posterior.cache["loo"] = ELPDDataLOO(**fields, warning=bool(is_bad.any()), pareto_k=pareto_k)
    return posterior.cache["loo"]


def waic(posterior: Posterior) -> ELPDData:
    def measure(loglik: Floats, fitted: Floats) -> tuple[Floats, Floats]:
        variance = loglik.var(axis=1, ddof=1)
        return fitted - variance, variance

    fields, variance = _over_observations(posterior, measure)
    if (is_bad := variance > _WAIC_VARIANCE_LIMIT).any():
        warn(f"WAIC is unreliable for {_name(posterior, is_bad)}, whose likelihood varies a lot. Use loo().")
    return Waic(**fields, warning=bool(is_bad.any()))
