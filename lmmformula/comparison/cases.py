"""What cross-validation leaves out, and its likelihood: single observations, or whole levels."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse

from ..arrays import Floats
from ..errors import AnalysisWarning, Error, list_some, name_rows
from ..families.base.family import Array
from ..families.base.values import first_rows
from ..model.cells import cells_of, distinct
from ..model.groups import Grouping
from ..posterior.draws import Posterior, sample_posterior
from ..posterior.one_response import one_response
from ..posterior.pointwise import pointwise_log_likelihood, reduce_pointwise, scoring_only, with_observations
from ..responses.choice_sets import varies_within
from .integrated_effects import IntegratedEffects

type Measure = Callable[[Floats], tuple[Floats, ...]]  # of log likelihoods shaped (case, draw)

_CHUNK = 1 << 17  # numbers; small enough to stay in the processor's cache


class SingleCases:
    """The cases to leave out: rows, or sets of alternatives. Identical ones are scored once."""

    def __init__(self, posterior: Posterior, *, merges: bool = True) -> None:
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
        if merges and not (observations.sets is not None or matrices.calls):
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


class Levels:
    """The levels of a grouping factor as cases, each as a newcomer whose own effects are unknown."""

    def __init__(self, posterior: Posterior, grouping: Grouping) -> None:
        posterior.specification.require_own_density("leaving out whole levels")
        if posterior.whole:
            raise Error("whole levels are left out for all responses at once. Leave out resp=.")
        grouping.require_independent_levels("leaving out whole levels", "Leave out rows, or use kfold().")
        if (windows := posterior.structure.outcome.windows) is not None:
            filled = np.where(windows < 0, first_rows(windows)[:, None], windows)
            if varies_within(filled, grouping.codes).any():
                raise Error(
                    f"some series span several levels of {grouping.name}, so those cannot be left out."
                )
        self.posterior, self.grouping, self.name = posterior, grouping, f"level of {grouping.name}"
        self.repeats, self._observations = np.arange(len(grouping.levels)), SingleCases(posterior)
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


def elpd_fields(posterior: Posterior, fitted: Floats, elpd: Floats) -> dict[str, Any]:
    return {
        "elpd": float(elpd.sum()),
        "se": float(np.sqrt(len(elpd) * elpd.var())),
        "p": float(fitted.sum() - elpd.sum()),
        "n_samples": posterior.count,
        "n_data_points": len(elpd),
        "scale": "log",
        "good_k": good_k(posterior),
        "elpd_i": xr.DataArray(elpd, dims="observation"),
    }


def good_k(posterior: Posterior) -> float:
    return min(1 - 1 / math.log10(posterior.count), 0.7)
