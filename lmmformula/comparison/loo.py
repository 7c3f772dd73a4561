"""Expected log predictive density of single observations or of whole participants, by LOO and WAIC."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import xarray as xr
from arviz_stats.utils import ELPDData, ELPDDataLOO
from scipy import sparse

from ..arrays import Floats
from ..errors import AnalysisWarning, Error, list_some, name_rows, warn
from ..families.base.family import Array
from ..families.base.values import first_rows
from ..model.cells import cells_of, distinct
from ..model.groups import Grouping
from ..posterior.draws import Posterior, sample_posterior
from ..posterior.one_response import one_response
from ..posterior.pointwise import pointwise_log_likelihood, reduce_pointwise, scoring_only, with_observations
from ..responses.choice_sets import varies_within
from .integrated_effects import IntegratedEffects
from .psis import leave_one_out

type Measure = Callable[[Floats], tuple[Floats, ...]]  # of log likelihoods shaped (case, draw)

_CHUNK = 1 << 17  # numbers; small enough to stay in the processor's cache
_WAIC_VARIANCE_LIMIT = 0.4
_MOST_REFITS = 10


@dataclass(kw_only=True, repr=False)
class Waic(ELPDData):
    _kind: ClassVar[str] = "waic"


@dataclass(kw_only=True, repr=False)
class Loo(ELPDDataLOO):
    """ArviZ's result, with what was left out and how many of those needed a refit."""

    left_out: str
    refitted: int

    def __str__(self) -> str:
        refits = f" Refits were used for {self.refitted} with a high Pareto k." * bool(self.refitted)
        return f"{super().__str__()}\nEach {self.left_out} was left out in turn.{refits}"

    __repr__ = __str__


class _Observations:
    """The cases to leave out: rows, or sets of alternatives. Identical ones are scored once."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, structure = posterior, posterior.structure
        observations, matrices = structure.observations, structure.matrices
        self.name = (
            "row"
            if len(observations.weights) == matrices.rows
            else "series"
            if structure.outcome.sets is None
            else "set"
        )
        observed = observations.observed
        self.rows = observed if observations.sets is None else first_rows(observations.sets[observed])
        same = first = np.arange(len(observed))
        if not (observations.sets is not None or matrices.calls):
            kinds = np.zeros(matrices.rows, int)
            for kind, part in enumerate(observations.contributions):
                kinds[part.rows] += 1 << kind
            columns = [
                *observations.columns.values(),
                *matrices.covariates.values(),
                observations.weights,
                kinds,
            ]
            columns += [cells_of(matrices, parameter)[0] for parameter in matrices.predictors]
            same, first = distinct((column[observed] for column in columns), len(observed))
        self.scored = observed[np.sort(first)]
        self.repeats = np.searchsorted(np.sort(first), first)[same]  # each case's place among those scored

    def measured(self, measure: Measure) -> list[Floats]:
        """For each scored case: its log mean likelihood, and the numbers of `measure`."""
        parts = reduce_pointwise(
            scoring_only(self.posterior, self.scored), lambda x: _summarised(x.T, measure), _CHUNK
        )
        return [np.concatenate(part) for part in zip(*parts, strict=True)]

    def held_out(self, cases: Array) -> Floats | None:
        """The log predictive densities of some scored cases, in rising order, from a fit without them."""
        if not (refit := _without(self.posterior, self.scored[cases])):
            return None
        return np.concatenate(
            reduce_pointwise(scoring_only(refit, self.scored[cases]), lambda x: _log_mean(x.T))
        )

    def describe(self, is_bad: Array) -> str:
        return name_rows(self.posterior.structure.design.table.index[self.rows], is_bad)


class _Levels:
    """The levels of a grouping factor as cases, each as a newcomer whose own effects are unknown."""

    def __init__(self, posterior: Posterior, grouping: Grouping) -> None:
        posterior.specification.require_own_density("leaving out whole levels")
        grouping.require_independent_levels("leaving out whole levels", "Leave out rows, or use kfold().")
        if (windows := posterior.structure.outcome.windows) is not None:
            filled = np.where(windows < 0, first_rows(windows)[:, None], windows)
            if varies_within(filled, grouping.codes).any():
                raise Error(
                    f"some series span several levels of {grouping.name}, so those cannot be left out."
                )
        self.posterior, self.grouping, self.name = posterior, grouping, f"level of {grouping.name}"
        self.repeats, self._observations = np.arange(len(grouping.levels)), _Observations(posterior)
        self._codes = grouping.codes[self._observations.rows]
        self._effects = IntegratedEffects(posterior.parameters, grouping)

    def measured(self, measure: Measure) -> list[Floats]:
        return _summarised(self._summed(self.posterior, self.repeats) + self._effects.log_ratios(), measure)

    def held_out(self, cases: Array) -> Floats | None:
        observed = self.posterior.structure.observations.observed
        if not (refit := _without(self.posterior, observed[np.isin(self._codes, cases)])):
            return None
        drawn, ratios = self._effects.redrawn(refit.parameters, cases, refit.rng("held out"))
        effects = {name: x.reshape(refit.effects[name].shape) for name, x in drawn.effects.items()}
        return _log_mean((self._summed(replace(refit, effects=effects), cases) + ratios)[cases])

    def describe(self, is_bad: Array) -> str:
        return f"{self.grouping.name} {list_some(np.array(self.grouping.levels)[is_bad])}"

    def _summed(self, posterior: Posterior, levels: Array) -> Floats:
        """The log likelihood of these levels given their effects, shaped (level, draw)."""
        is_wanted = np.isin(self._codes, levels)
        scored, place = np.unique(self._observations.repeats[is_wanted], return_inverse=True)
        shape = (len(self.grouping.levels), len(scored))
        counts = sparse.csc_array((np.ones(len(place)), (self._codes[is_wanted], place)), shape)
        total, start = np.zeros((shape[0], posterior.count)), 0
        for chunk in pointwise_log_likelihood(
            scoring_only(posterior, self._observations.scored[scored]), _CHUNK
        ):
            own = counts[:, start : start + chunk.shape[1]]
            present = np.unique(own.indices)
            total[present] += own[present] @ chunk.T
            start += chunk.shape[1]
        return total


def _log_mean(loglik: Floats) -> Floats:
    """SciPy's `logsumexp` takes four times as long."""
    top = loglik.max(axis=1).clip(-1e300)
    shifted = loglik - top[:, None]
    with np.errstate(divide="ignore"):
        return top + np.log(np.exp(shifted, out=shifted).mean(axis=1))


def _summarised(loglik: Floats, measure: Measure) -> list[Floats]:
    """`measure` may reorder the draws."""
    return [_log_mean(loglik), *measure(np.ascontiguousarray(loglik))]


def _without(posterior: Posterior, chosen: Array) -> Posterior | None:
    """The same model, with draws that have not seen the `chosen` observations, if they converge."""
    if posterior.whole:
        whole, part = posterior.whole
        return (refit := _without(whole, chosen)) and one_response(refit, part.name)
    weights = posterior.structure.observations.weights.copy()
    weights[chosen] = 0
    model = with_observations(posterior, weights=weights).specification
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", AnalysisWarning)
        refit = sample_posterior(model, posterior.requested, cores=posterior.cache.get("cores"))
    return replace(refit, specification=posterior.specification) if refit.convergence.converged else None


def _fields(posterior: Posterior, fitted: Floats, elpd: Floats) -> dict[str, Any]:
    return {
        "elpd": float(elpd.sum()),
        "se": float(np.sqrt(len(elpd) * elpd.var())),
        "p": float(fitted.sum() - elpd.sum()),
        "n_samples": posterior.count,
        "n_data_points": len(elpd),
        "scale": "log",
        "good_k": _good_k(posterior),
        "elpd_i": xr.DataArray(elpd, dims="observation"),
    }


def _good_k(posterior: Posterior) -> float:
    return min(1 - 1 / math.log10(posterior.count), 0.7)


def loo(posterior: Posterior, by: Grouping | None = None, refit: bool = True) -> Loo:
    """Cases with a high Pareto k are left out of refits: one each, or if there are many, a tenth each."""
    posterior.specification.require_data("loo")
    if posterior.count < 25:
        raise Error("loo needs at least 25 draws, and thousands to be reliable. Fit with more draws.")
    is_extended = any(x.changes_posterior for x in posterior.specification.additions)
    refit = refit and not is_extended
    key = ("loo", by and by.name, refit)
    if key not in posterior.cache:
        cases = _Levels(posterior, by) if by else _Observations(posterior)
        chains = len(posterior.statistics["diverging"])
        fitted, elpd, k = cases.measured(lambda loglik: leave_one_out(loglik, chains))
        high = np.flatnonzero(k > _good_k(posterior)) if refit else np.empty(0, np.intp)
        is_refitted = np.zeros(len(k), bool)
        for fold in (high[start::_MOST_REFITS] for start in range(min(len(high), _MOST_REFITS))):
            if (found := cases.held_out(fold)) is not None:
                elpd[fold], k[fold], is_refitted[fold] = found, 0.0, True
        fitted, elpd, k, is_refitted = (x[cases.repeats] for x in (fitted, elpd, k, is_refitted))
        if (is_bad := k > _good_k(posterior)).any():
            why = "A refit without them did not converge." if refit else "Use refit=True."
            why = "A model that was extended in PyMC is not refitted." if is_extended else why
            warn(
                f"leave-one-out is unreliable for {cases.describe(is_bad)}, whose Pareto k is above "
                f"{_good_k(posterior):.2g}. {why}"
            )
        posterior.cache[key] = Loo(
            **_fields(posterior, fitted, elpd),
            warning=bool(is_bad.any()),
            pareto_k=xr.DataArray(k, dims="observation"),
            left_out=cases.name,
            refitted=int(is_refitted.sum()),
        )
    return posterior.cache[key]


def waic(posterior: Posterior, by: Grouping | None = None) -> ELPDData:
    posterior.specification.require_data("waic")
    cases = _Levels(posterior, by) if by else _Observations(posterior)
    fitted, variance = (x[cases.repeats] for x in cases.measured(lambda x: (x.var(axis=1, ddof=1),)))
    if (is_bad := variance > _WAIC_VARIANCE_LIMIT).any():
        warn(f"WAIC is unreliable for {cases.describe(is_bad)}, whose likelihood varies a lot. Use loo().")
    return Waic(**_fields(posterior, fitted, fitted - variance), warning=bool(is_bad.any()))
