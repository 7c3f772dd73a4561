"""The ANOVA of trials that cannot be averaged, as where items cross people: the tests of the mixed model."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..bayes_factors import testing
from ..bayes_factors.prior_choice import TestOptions
from ..bayes_factors.result import BayesFactor
from ..errors import AnalysisWarning
from ..model.request import Request
from ..model.specification import specify
from ..posterior.draws import sample_posterior
from ..posterior.marginal_means import Margins
from ..sampling.settings import choose_settings

_SEED = 1  # an ANOVA gives the same result every time


class MixedTests:
    """A Gaussian fit, with the Bayes factors that `Fit.tests` and `Fit.pairs` give."""

    def __init__(self, formula: str, table: pd.DataFrame) -> None:
        model = specify(Request(formula), table)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", AnalysisWarning)  # the first test refuses what has not converged
            self._posterior = sample_posterior(
                model, choose_settings(4, 1000, None, _SEED, 0.8), progress=True
            )

    def term(self, term: str, scale: float) -> BayesFactor:
        return testing.bayes_factor(self._posterior, term, 0.0, "two-sided", TestOptions(scale))

    def pair(
        self, factor: str, levels: tuple[str, str], at: Mapping[str, Any], prior: float
    ) -> dict[str, Any]:
        """The first level minus the second, as a row of `post_hoc.compare_pairs`."""
        margins = Margins(self._posterior.parameters, [factor], at={**at, factor: list(levels)})
        weights = np.subtract(*margins.matrix("mu"))[:-1]
        test = testing.contrast_bayes_factor(
            self._posterior, "mu", weights, " - ".join(levels), TestOptions(prior)
        )
        difference = np.subtract(*margins.draws.T)
        ends = np.quantile(difference / test.statistics["unit"], [0.5, 0.025, 0.975])
        found = {"t": difference.mean() / difference.std(), "df": np.nan, "log_bf10": test.log_bf10}
        return found | dict(zip(("median", "lower", "upper"), ends, strict=True))

    def __getstate__(self) -> dict[str, Any]:
        from ..io.fits.storage import to_content

        return {"content": to_content(self._posterior)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from ..io.fits.storage import from_content

        self._posterior = from_content(state["content"])
