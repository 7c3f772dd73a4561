"""Weigh the submodels of an ANOVA, by integrating over each term's prior variance g."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Floats
from ..errors import DataError
from ..numerics.newton import LogFunction
from .importance_sampling import integrate_variances
from .linear_model import Codes, LinearModel
from .model_tables import Evidence, Model

# Past g = 1e13 / rows, the prior precision is lost in the rounding of the cross-products.
_LARGEST_G_TIMES_ROWS = 1e13
_ROOM_ABOVE_MODE = 6.0  # in log g; the mass beyond it is under 0.3%


@dataclass(frozen=True)
class VarianceProblem:
    """A design and its priors. Each factorial term has its own g, and all covariate terms share one."""

    model: LinearModel
    factors: Mapping[str, Codes]  # each term's columns
    covariates: Mapping[str, Codes]
    submodels: Sequence[Model]
    group_scale: float
    covariate_scale: float

    def weigh(self, scale: float) -> Evidence:
        """Give the evidence for each submodel, with this Cauchy scale for the factors."""
        ceiling = math.log(_LARGEST_G_TIMES_ROWS / self.model.rows)
        found = np.zeros((2, len(self.submodels)))
        for index, terms in enumerate(self.submodels):
            scales: dict[object, float] = dict.fromkeys(range(self.model.group_count), self.group_scale)
            scales |= {term: scale for term in terms if term in self.factors}
            slopes = [column for term in terms for column in self.covariates.get(term, ())]
            scales |= {None: self.covariate_scale} if slopes else {}
            if not scales:
                continue
            log_squares = 2 * np.log(list(scales.values()))
            factors = [self.factors[term] for term in terms if term in self.factors]
            log_bf = self.model.submodel(factors, np.array(slopes, dtype=np.intp))
            integrand = partial(_log_integrand, log_bf, log_squares, ceiling)
            low, high = np.minimum(log_squares, ceiling - 1), np.full(len(scales), ceiling - _ROOM_ABOVE_MODE)
            estimate = integrate_variances(integrand, low, high, self.model.group_count)
            if estimate.mode.max() > ceiling - _ROOM_ABOVE_MODE:
                raise DataError(
                    f"the model {' + '.join(terms) or 'with the group terms alone'} leaves all but zero "
                    "variance in the response, so it cannot be tested. Check for copied rows or a "
                    "predictor that restates the response."
                )
            found[:, index] = estimate.log_value, estimate.error
        return Evidence(*found)


def _log_integrand(log_bf: LogFunction, log_squares: Floats, ceiling: float, log_g: Floats) -> Floats:
    # g / scale² has an inverse gamma(1/2, 1/2) prior, whose density is nil far below 1.
    relative = np.maximum(log_g - log_squares, -30)
    log_prior = -0.5 * (relative + np.exp(-relative) + math.log(2 * math.pi)).sum(axis=1)
    return log_prior + log_bf(np.minimum(relative + log_squares, ceiling))
