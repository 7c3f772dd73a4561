"""What `calibrate` gives, and the tests of uniformity and of the average behind its verdicts."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special, stats

from ..console import Printable
from ..errors import Error
from ..posterior.noted import noted
from ..priors.matching import PriorTable
from .journal import Result
from .shared import count_failures, describe_failures

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RANKED_DRAWS = 99
_FALSE_ALARMS = 0.01  # for a whole model
_STANDARD_ERRORS = 3
_UNIFORM_SETS = 10_000
_STEPS = np.arange(1, RANKED_DRAWS + 1) / (RANKED_DRAWS + 1)


def _least_tail(below: NDArray[np.int64], count: int) -> NDArray[np.float64]:
    """The smallest binomial tail probability along cumulative counts of ranks, shaped (..., step)."""
    possible = np.arange(count + 1)[:, None]
    tails = np.minimum(stats.binom.cdf(possible, count, _STEPS), stats.binom.sf(possible - 1, count, _STEPS))
    return tails[below, np.arange(RANKED_DRAWS)].min(axis=-1)


def _uniform_tails(count: int) -> NDArray[np.float64]:
    sets = np.random.default_rng(0).multinomial(count, np.full(RANKED_DRAWS + 1, _STEPS[0]), _UNIFORM_SETS)
    return np.sort(_least_tail(sets.cumsum(axis=1)[:, :-1], count))


def _counts_below(ranks: pd.DataFrame) -> NDArray[np.int64]:
    return np.array([np.bincount(x, minlength=RANKED_DRAWS + 1).cumsum()[:-1] for _, x in ranks.items()])


def uniformity(ranks: pd.DataFrame) -> NDArray[np.float64]:
    """Each column's p value for uniform ranks, by Säilynoja, Bürkner and Vehtari's (2022) statistic."""
    least = _least_tail(_counts_below(ranks), len(ranks))
    simulated = (1 + np.searchsorted(_uniform_tails(len(ranks)), least, side="right")) / (1 + _UNIFORM_SETS)
    # Bonferroni's bound takes over beyond the reach of the simulated sets.
    return np.minimum(simulated, 2 * RANKED_DRAWS * least)


class _Checked(Printable):
    def __init__(self, results: Sequence[Result], priors: PriorTable, seed: int) -> None:
        self.simulations, self.priors, self.seed = len(results), priors, seed
        self.failures = count_failures(x["failed"] for x in results if "failed" in x)
        self._usable = {index: x for index, x in enumerate(results) if "failed" not in x}

    def to_frame(self) -> pd.DataFrame:
        raise NotImplementedError

    def _verdict(self) -> list[str]:
        raise NotImplementedError

    def _shown(self) -> pd.DataFrame:
        used = f"{len(self._usable)} of {self.simulations} simulations were fitted (seed {self.seed})."
        return noted(self.to_frame().round(3), *self._verdict(), used, *describe_failures(self.failures))

    def __repr__(self) -> str:
        with pd.option_context("display.max_rows", None, "display.max_columns", None, "display.width", None):
            return repr(self._shown())

    def _repr_html_(self) -> str:
        return self._shown()._repr_html_()


class Calibration(_Checked):
    """Where the true values fell in their posteriors.

    Attributes
    ----------
    ranks : pandas.DataFrame
        A row for each fitted simulation: how many of 99 thinned draws lie below each true value.
    failures : pandas.Series
        The number of the other simulations, by reason.
    priors, seed, simulations
        What was used.
    """

    @cached_property
    def ranks(self) -> pd.DataFrame:
        return self._gathered("ranks").astype(int)

    def _gathered(self, part: str) -> pd.DataFrame:
        rows = [x[part] for x in self._usable.values()]
        # A derived quantity can overflow in some fits, and then is left out.
        return pd.DataFrame(rows, index=pd.Index(list(self._usable), name="simulation")).dropna(axis=1)

    @cached_property
    def _p_values(self) -> NDArray[np.float64]:
        return uniformity(self.ranks)

    @property
    def p_value(self) -> float:
        """The smallest p value times the number of quantities: one test for the whole model."""
        return float(min(1.0, self._p_values.min() * len(self._p_values)))

    @property
    def passed(self) -> bool:
        """Whether `p_value` reaches 0.01, as it does for 99 in 100 models that are computed rightly."""
        return self.p_value >= _FALSE_ALARMS

    def to_frame(self) -> pd.DataFrame:
        """Each quantity's mean rank as a share, its intervals' coverage, and its p value for uniformity."""
        distances = (self._gathered("shares") - 0.5).abs()
        columns = {
            "mean_rank": self.ranks.mean() / RANKED_DRAWS,
            "coverage_50": (distances < 0.25).mean(),
            "coverage_95": (distances < 0.475).mean(),
            "p_value": self._p_values,
        }
        return pd.DataFrame(columns).rename_axis("quantity")

    def plot(self) -> "Figure":
        """Each quantity's cumulative ranks less the uniform's, in a band that holds 95% of uniform sets."""
        from .plan_figures import plot_ranks

        count = len(self.ranks)
        tail = np.quantile(_uniform_tails(count), 0.05)
        band = [ends(tail, count, _STEPS) / count - _STEPS for ends in (stats.binom.ppf, stats.binom.isf)]
        curves = _counts_below(self.ranks).T / count - _STEPS[:, None]
        return plot_ranks(pd.DataFrame(curves, _STEPS, self.ranks.columns), *band)

    def _verdict(self) -> list[str]:
        count, worst = len(self.ranks), self.ranks.columns[self._p_values.argmin()]
        errors = [np.sqrt(variance / count) for variance in (1 / 12, 0.25, 0.95 * 0.05)]
        verdict = "No miscalibration found" if self.passed else f"MISCALIBRATED, most clearly in {worst}"
        return [
            f"{verdict}: p = {self.p_value:.2g} for uniform ranks in all quantities.",
            "Expect 0.5, 0.5 and 0.95, with Monte Carlo errors of {:.3f}, {:.3f} and {:.3f}.".format(*errors),
        ]


class BayesFactorCalibration(_Checked):
    """Whether a Bayes factor's posterior probabilities are right on average.

    Attributes
    ----------
    studies : pandas.DataFrame
        A row for each fitted simulation: `has_effect`, `log_bf10`, and the effect's posterior `probability`.
    mean, expected, se : float
        The mean of that probability; the share of those simulations with an effect, which is one half
        unless some failed; and the Monte Carlo error of the difference.
    failures : pandas.Series
        The number of the other simulations, by reason.
    priors, seed, simulations
        What was used.
    """

    def __init__(self, results: Sequence[Result], priors: PriorTable, seed: int, test: str) -> None:
        super().__init__(results, priors, seed)
        self._test = test
        studies = pd.DataFrame(list(self._usable.values()), pd.Index(list(self._usable), name="simulation"))
        self.studies = studies.assign(probability=special.expit(studies["log_bf10"]))
        self.mean, self.expected = (float(self.studies[x].mean()) for x in ("probability", "has_effect"))
        if not 2 <= studies["has_effect"].sum() <= len(studies) - 2:
            raise Error(f"nearly every simulation of one hypothesis failed: {self.failures.index[0]}")
        # Each hypothesis has a fixed half of the simulations, in which a failure adds no error.
        errors = (self.studies["probability"] - studies["has_effect"]).reindex(
            range(len(results)), fill_value=0
        )
        halves = errors.groupby(errors.index % 2)
        self.se = float(np.sqrt((halves.var() * halves.size()).sum()) / len(studies))

    @property
    def passed(self) -> bool:
        """Whether `mean` is within three errors of `expected`."""
        return abs(self.mean - self.expected) <= _STANDARD_ERRORS * self.se

    def to_frame(self) -> pd.DataFrame:
        """The mean posterior probability of the effect under each truth, and over both."""
        by_truth = self.studies.groupby("has_effect")["probability"].agg(["size", "mean", "sem"])
        rows = [tuple(by_truth.loc[x]) for x in (True, False)] + [(len(self.studies), self.mean, self.se)]
        index = pd.Index(["effect", "null", "both"], name="truth")
        return pd.DataFrame(rows, index, ["simulations", "probability", "se"]).astype({"simulations": int})

    def plot(self) -> "Figure":
        """How often the effect was real, against the posterior probability that it was given."""
        from .plan_figures import plot_reliability

        return plot_reliability(self.studies)

    def _verdict(self) -> list[str]:
        return [
            f"{'No miscalibration found' if self.passed else 'MISCALIBRATED'}: the posterior probability of "
            f"the effect averages {self.mean:.3f} (Monte Carlo error {self.se:.3f}), "
            f"against {self.expected:.3f}.",
            f"The test is of {self._test}.",
        ]
