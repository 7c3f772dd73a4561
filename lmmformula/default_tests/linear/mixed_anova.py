"""The ANOVA of trials that cannot be averaged, as where items cross people: the tests of the mixed model."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from ...arrays import Floats
from ...backends.numpy.evaluation import Evaluation
from ...bayes_factors import testing
from ...bayes_factors.prior_choice import TestOptions
from ...bayes_factors.result import BayesFactor
from ...errors import AnalysisWarning, Error
from ...model.request import Request
from ...model.specification import specify
from ...posterior.draws import sample_posterior
from ...posterior.marginal_means import Margins
from ...sampling.settings import choose_settings
from .linear_functions import regression_coefficients
from .linear_terms import LinearTerms
from .model_averaging import AveragedPosterior, of_draws

_SEED = 1  # an ANOVA gives the same result every time


class MixedTests:
    """A Gaussian fit, with the Bayes factors that `Fit.tests` and `Fit.pairs` give."""

    def __init__(self, formula: str, table: pd.DataFrame, encoded: LinearTerms) -> None:
        self._encoded = encoded
        model = specify(Request(formula), table)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", AnalysisWarning)  # the first test refuses what has not converged
            self._posterior = sample_posterior(
                model, choose_settings(4, 1000, None, _SEED, 0.8), progress=True
            )

    def term(self, term: str, scale: float) -> BayesFactor:
        return testing.bayes_factor(self._posterior, term, 0.0, "two-sided", TestOptions(scale))

    def contrast(self, cells: Sequence[Mapping[str, Any]], prior: float, weights: Floats) -> dict[str, Any]:
        """Test the weighted sum of the cells' marginal means, as a row for `post_hoc`."""
        parameters, row, difference = self._posterior.parameters, 0.0, 0.0
        for cell, weight in zip(cells, weights, strict=True):
            if weight:
                margins = Margins(parameters, list(cell)[:1], at={name: [x] for name, x in cell.items()})
                row, difference = (
                    row + weight * margins.matrix("mu")[0],
                    difference + weight * margins.draws[:, 0],
                )
        # The prior is for a difference between two averages, whatever the scale of the weights.
        total, draws = weights[weights > 0].sum(), np.asarray(difference)
        test = testing.contrast_bayes_factor(
            self._posterior, "mu", np.asarray(row)[:-1] / total, "the contrast", TestOptions(prior)
        )
        ends = np.quantile(draws / total / test.statistics["unit"], [0.5, 0.025, 0.975])
        found = {"difference": draws.mean(), "t": draws.mean() / draws.std(), "df": np.nan}
        return (
            found | dict(zip(("median", "lower", "upper"), ends, strict=True)) | {"log_bf10": test.log_bf10}
        )

    def weigh(self, times: float) -> NoReturn:
        raise Error("each test of a mixed model has its own robustness check: see .bayes_factor(term).")

    def estimate(self, probabilities: Floats) -> AveragedPosterior:
        """Give the full model's posterior, which is the only one that is sampled."""
        coded = regression_coefficients(self._encoded)
        scalars = self._posterior.parameters.scalars
        draws = np.column_stack([scalars[f"b_{name}"] for name in coded.index.get_level_values(0)])
        draws[:, 0] -= self._encoded.y_centre
        return of_draws(np.linalg.solve(coded.to_numpy(), draws.T).T / self._encoded.y_width)

    def explained_by_groups(self, residuals: Floats, model: int) -> Floats:
        parameters = self._posterior.parameters
        means = {name: x.mean(axis=0, keepdims=True) for name, x in parameters.scalars.items()}
        effects = {name: x.mean(axis=0, keepdims=True) for name, x in parameters.effects.items()}
        fitted = np.ravel(
            Evaluation(replace(parameters, count=1, scalars=means, effects=effects)).values().linear("mu")
        )
        return residuals - (self._encoded.response.to_numpy() - fitted) / self._encoded.y_width

    def __getstate__(self) -> dict[str, Any]:
        from ...io.fits.storage import to_content

        return {"content": to_content(self._posterior), "encoded": self._encoded}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from ...io.fits.storage import from_content

        self._posterior, self._encoded = from_content(state["content"]), state["encoded"]
