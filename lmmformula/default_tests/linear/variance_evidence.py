"""Weigh and estimate the submodels of an ANOVA, by integrating over each term's prior variance g."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ...arrays import Floats
from ...errors import DataError
from ...numerics.newton import LogFunction
from .importance_sampling import Estimate, integrate_variances
from .linear_model import Codes, GroupColumns, LinearModel
from .model_averaging import AveragedPosterior, Conditional, average_models, thin
from .model_space import Model
from .model_tables import Evidence

# Past g = 1e13 / rows, the prior precision is lost in the rounding of the cross-products.
_LARGEST_G_TIMES_ROWS = 1e13
_MOST_NUMBERS_KEPT = 10**6
_ROOM_ABOVE_MODE = 6.0  # in log g; the mass beyond it is under 0.3%


@dataclass(frozen=True)
class VarianceProblem:
    """A design and its priors. Each factorial term has its own g, and all covariate terms share one."""

    model: LinearModel
    factors: Mapping[str, Codes]  # each term's columns
    covariates: Mapping[str, Codes]
    groups: Sequence[GroupColumns]
    models: Sequence[Model]
    scale: float
    group_scale: float
    covariate_scale: float
    _kept: dict[Model, Estimate] = field(default_factory=dict)  # under the priors as they were given

    def weigh(self, times: float) -> Evidence:
        """Give each submodel's evidence, with the factors' and covariates' priors so many times as wide."""
        estimates = (self._integrate(terms, times) for terms in self.models)
        return Evidence(*np.array([(x.log_value, x.error) for x in estimates]).T)

    def estimate(self, probabilities: Floats) -> AveragedPosterior:
        width = 1 + sum(map(len, (*self.factors.values(), *self.covariates.values())))
        return average_models(probabilities, self._condition, width, self.model.rows - 1)

    def explained_by_groups(self, residuals: Floats, model: int) -> Floats:
        """Predict the group effects as lme4 would, at the most probable variances."""
        if not self.groups:
            return np.zeros_like(residuals)
        from scipy import sparse
        from scipy.sparse.linalg import lsqr

        blocks, rows = [], np.arange(len(residuals))
        for group, log_g in zip(self.groups, self._integrate(self.models[model], 1).mode, strict=False):
            blocks += [
                sparse.csr_array((math.exp(log_g / 2) * x, (rows, group.codes))) for x in group.values.T
            ]
        scaled = sparse.hstack(blocks, format="csr")
        return scaled @ lsqr(scaled, residuals, damp=1, atol=1e-10, btol=1e-10)[0]

    def _columns(self, terms: Model) -> tuple[list[Codes], Codes]:
        slopes = [column for term in terms for column in self.covariates.get(term, ())]
        return [self.factors[term] for term in terms if term in self.factors], np.array(slopes, dtype=np.intp)

    @property
    def _ceiling(self) -> float:
        return math.log(_LARGEST_G_TIMES_ROWS / self.model.rows)

    def _integrate(self, terms: Model, times: float) -> Estimate:
        if times == 1 and terms in self._kept:
            return self._kept[terms]
        factors, slopes = self._columns(terms)
        scales = [self.group_scale] * len(self.groups) + [times * self.scale] * len(factors)
        scales += [times * self.covariate_scale] * bool(len(slopes))
        if not scales:
            return Estimate(0.0, 0.0, np.empty(0), np.empty((1, 0)), np.zeros(1))
        log_squares, highest = 2 * np.log(scales), self._ceiling - _ROOM_ABOVE_MODE
        integrand = partial(_log_integrand, self.model.submodel(factors, slopes), log_squares, self._ceiling)
        low, high = np.minimum(log_squares, self._ceiling - 1), np.full(len(scales), highest)
        estimate = integrate_variances(integrand, low, high, len(self.groups))
        if estimate.mode.max() > highest:
            raise DataError(
                f"the model {' + '.join(terms) or 'with the group terms alone'} leaves all but zero "
                "variance in the response, so it cannot be tested. Check for copied rows or a "
                "predictor that restates the response."
            )
        if times == 1 and len(self.models) * estimate.points.size <= _MOST_NUMBERS_KEPT:
            self._kept[terms] = estimate
        return estimate

    def _condition(self, index: int, most: int) -> Conditional:
        factors, slopes = self._columns(self.models[index])
        found = self._integrate(self.models[index], 1)
        places, weights = thin(np.exp(found.log_weights - found.log_weights.max()), most)
        log_g = np.minimum(found.points[places], self._ceiling)
        columns = np.concatenate([[0], *factors, slopes])
        return Conditional(columns, weights, *self.model.submodel(factors, slopes).coefficients(log_g))


def _log_integrand(log_bf: LogFunction, log_squares: Floats, ceiling: float, log_g: Floats) -> Floats:
    # g / scale² has an inverse gamma(1/2, 1/2) prior, whose density is nil far below 1.
    relative = np.maximum(log_g - log_squares, -30)
    log_prior = -0.5 * (relative + np.exp(-relative) + math.log(2 * math.pi)).sum(axis=1)
    return log_prior + log_bf(np.minimum(relative + log_squares, ceiling))
