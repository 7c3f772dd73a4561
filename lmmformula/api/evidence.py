"""Bayes factors, hypotheses and model comparison of a fit."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..bayes_factors import testing
from ..bayes_factors.log_estimate import LogEstimate
from ..bayes_factors.prior_choice import PriorChoice, TestOptions
from ..bayes_factors.result import BayesFactor
from ..bayes_factors.submodels import log_evidence
from ..comparison.compare import compare_posteriors
from ..errors import Error
from ..posterior.conditional_coefficients import find_grouping
from .base import HasPosterior

if TYPE_CHECKING:
    from arviz_stats.utils import ELPDData


class Evidence(HasPosterior):
    def bayes_factor(
        self,
        what: str,
        *,
        null: testing.Null = 0,
        alternative: str = "two-sided",
        prior: PriorChoice = None,
        unit: str = "participant",
        as_written: bool = False,
    ) -> BayesFactor:
        """Weigh the evidence that something differs from `null`. Values of `bf10` above 1 favour an effect.

        The null model fixes the tested quantity and keeps every other term and prior.

        Parameters
        ----------
        what
            A term ("angle": its effect averaged over the other factors, all its columns at once), a printed
            coefficient ("b_angle"), a linear expression ("b_x - b_z"), a term of another formula
            ("sigma_group"), an SD ("sd_id__angle"), a correlation, a threshold, or a constant such as "bias".
        null
            A value, or an interval such as (-10, 10), in the units of the coefficient.
        alternative
            "two-sided", "greater" or "less".
        prior
            By default your own prior on the term if the fit has one, else a JZS Cauchy prior. A number is
            that Cauchy's scale, and text such as "normal(0, 20)" a distribution in the data's units.
        unit
            Of the JZS prior. "participant" is the SD of one participant's observed effect, as in a t-test
            on people's means. "residual" is the SD of single trials, as in the BayesFactor package.
        as_written
            A JZS test adds any varying slope that its term needs, and says so. True tests the model as it is.

        References
        ----------
        Wagenmakers, Lodewyckx, Kuriyal and Grasman (2010), Cognitive Psychology 60, 158-189.
        """
        return testing.bayes_factor(
            self._posterior, what, null, alternative, TestOptions(prior, unit, as_written)
        )

    def tests(
        self, *, prior: PriorChoice = None, unit: str = "participant", as_written: bool = False
    ) -> pd.DataFrame:
        """`bayes_factor` for every population term of every formula, a row each, with the tested effect."""
        return testing.term_table(self._posterior, TestOptions(prior, unit, as_written))

    def hypothesis(
        self,
        text: str | Sequence[str] | Mapping[str, str],
        *,
        alpha: float = 0.05,
        class_: str | None = "b",
        group: str | None = None,
        scope: str = "standard",
    ) -> pd.DataFrame:
        """Give brms's table for claims such as "x = 0", "exp(x) > 2" and "a < b < c", a row each.

        `Evid.Ratio` is always a Bayes factor for the claim, and `Ratio` says which. For an equality it is
        BF01. For an order it is the posterior odds divided by the prior odds, where brms gives the former.

        Parameters
        ----------
        text
            One claim, several in a list or between semicolons, or a mapping from labels to claims. A
            name is any row of the summary, and a coefficient needs no `b_`.
        alpha
            An equality gets a 1 - alpha interval, and an inequality a 1 - 2 alpha interval.
        class_
            With "sd" or "cor", the names are those of `group`'s SDs or correlations, without their prefix.
        scope
            "coef" judges each level of `group` by its own coefficients, and "ranef" by its deviations.
        """
        from ..bayes_factors.hypothesis_table import hypothesis_table

        return hypothesis_table(self._posterior, text, alpha, class_, group, scope)

    def log_marginal_likelihood(self) -> LogEstimate:
        """The log marginal likelihood by bridge sampling, as `.value` with its Monte Carlo error `.se`."""
        return log_evidence(self._posterior)

    def loo(self, by: str | None = None, *, refit: bool = True) -> "ELPDData":
        """Pareto-smoothed leave-one-out cross-validation; a higher `.elpd` predicts better.

        Parameters
        ----------
        by
            A grouping factor, whose levels are left out whole. By default single rows are.
        refit
            Whether to fit again, up to ten times, without the rows or levels whose Pareto k is too high.
        """
        from ..comparison.loo import loo

        structure = self._posterior.structure
        return loo(self._posterior, None if by is None else find_grouping(structure, by), refit)

    def waic(self) -> "ELPDData":
        """The widely applicable information criterion, on the scale of `loo`."""
        from ..comparison.loo import waic

        return waic(self._posterior)

    def prior_sensitivity(self) -> pd.DataFrame:
        """How far each estimate moves when the prior or the likelihood is raised to a power, from ArviZ."""
        from ..comparison.sensitivity import prior_sensitivity

        return prior_sensitivity(self._posterior)


def compare(*fits: Any, by: str = "loo", leave_out: str | None = None) -> pd.DataFrame:
    """Rank fits of the same rows and response, the best first.

    Parameters
    ----------
    fits
        Two or more fits, which are called "model 1" and so on, or one mapping from names to fits.
    by
        "loo" and "waic" give `elpd`, and `elpd_diff` and `se_diff` against the best. "evidence" gives
        `log_marginal_likelihood`, `log_bf` against the best, and each model's posterior `probability`.
    leave_out
        A grouping factor, or "row". By default whole participants are left out if the models differ in
        something that a participant's own effects can mimic, such as a term between people.
    """
    if len(fits) == 1 and isinstance(fits[0], list | tuple):
        fits = tuple(fits[0])
    is_named = len(fits) == 1 and isinstance(fits[0], Mapping)
    named = fits[0] if is_named else {f"model {k + 1}": fit for k, fit in enumerate(fits)}
    if len(named) < 2 or not all(isinstance(fit, HasPosterior) for fit in named.values()):
        raise Error("compare takes two or more fits, as in lmm.compare(first, second).")
    return compare_posteriors({str(name): fit._posterior for name, fit in named.items()}, by, leave_out)
