"""Every submodel of a regression, from its least-squares fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...arrays import Floats
from ...errors import DataError
from ..one_effect import FIXED_RULE_ERROR
from ..r_squared import log_bf_of_odds
from ..zellner_siow import weigh_inflations
from .linear_terms import LinearTerms
from .model_averaging import AveragedPosterior, Conditional, average_models
from .model_space import Model
from .model_tables import Evidence

_PERFECT_ODDS = 1e20  # of explained to unexplained variation; the rest is rounding error


class Regressions:
    """Under a JZS prior of the given `scale`."""

    def __init__(self, encoded: LinearTerms, models: Sequence[Model], scale: float) -> None:
        self.encoded, self.models, self.scale = encoded, models, scale
        self.rows, slopes = len(encoded.y), encoded.matrix.shape[1] - 1
        if self.rows < slopes + 2:
            raise DataError(
                f"too few values: {slopes} slopes need at least {slopes + 2} complete rows, not {self.rows}."
            )
        # The triangle stands in for the rows, and unlike their cross-products keeps all their precision.
        columns = np.column_stack([encoded.matrix[:, 1:], encoded.y]) * np.sqrt(encoded.weights)[:, None]
        self._triangle = np.linalg.qr(columns, mode="r")
        self.odds, self.counts = np.zeros(
            (2, len(models))
        )  # of explained to unexplained variation; of slopes
        for index, model in enumerate(models):
            squares = self._fit(model)[1][:, -1] ** 2
            if (explained := squares[:-1].sum()) > _PERFECT_ODDS * squares[-1]:
                raise DataError(
                    f"{' + '.join(model)} predicts the response perfectly (R² = 1), which cannot be tested."
                )
            self.odds[index], self.counts[index] = explained / squares[-1], len(squares) - 1

    def weigh(self, times: float) -> Evidence:
        """Give the evidence for each submodel, with the prior so many times as wide."""
        log_bf = log_bf_of_odds(self.odds, self.rows, self.counts, times * self.scale)
        return Evidence(log_bf, np.where(self.counts > 0, FIXED_RULE_ERROR, 0))

    def estimate(self, probabilities: Floats) -> AveragedPosterior:
        return average_models(probabilities, self._condition, self.encoded.matrix.shape[1], self.rows - 1)

    def explained_by_groups(self, residuals: Floats, model: int) -> Floats:
        return np.zeros_like(residuals)

    def _fit(self, model: Model) -> tuple[Any, Floats]:
        columns = np.concatenate([[0], *(self.encoded.columns[term] for term in model)])
        return columns, np.linalg.qr(self._triangle[:, np.append(columns[1:] - 1, -1)], mode="r")

    def _condition(self, index: int, _: int) -> Conditional:
        columns, triangle = self._fit(self.models[index])
        n, count, inverse = self.rows, len(columns) - 1, np.linalg.inv(triangle[:-1, :-1])
        inflations, weights = weigh_inflations(self.odds[index], n - 1, count, n * self.scale**2)
        shrinkage, unexplained = 1 - 1 / inflations, triangle[-1, -1] ** 2
        variances = unexplained * (1 + self.odds[index] / inflations) / (n - 1)
        of_mean, of_slopes = np.zeros((2, count + 1, count + 1))
        of_mean[0, 0], of_slopes[1:, 1:] = 1 / n, inverse @ inverse.T
        return Conditional(
            columns,
            weights,
            np.outer(shrinkage, np.append(0, inverse @ triangle[:-1, -1])),
            variances[:, None, None] * (of_mean + shrinkage[:, None, None] * of_slopes),
            unexplained / (n - 1 - count) * (of_mean + weights @ shrinkage * of_slopes),
        )
