"""The result of a t-test or a rank test of observations."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import apa
from ..bayes_factors.result import BayesFactor
from .array_inputs import unit_of
from .assumptions import Assumptions, check_residuals
from .samples import Samples

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..report.of_tests import Particulars
    from .descriptives import Descriptives


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TTest(BayesFactor):
    """A `BayesFactor` that keeps the observations that were tested."""

    samples: Samples
    uses_ranks: bool = False
    assumes_equal_sds: bool = False

    def describe(self, level: float = 0.95) -> "Descriptives":
        """Summarise the sample or the two conditions, as `lmm.describe` does."""
        from .descriptives import summarise_samples

        return summarise_samples(self.samples, level)

    def plot_data(self, *, ax: Any = None) -> "Figure":
        """Draw the observations as rainclouds, with their means."""
        return self.describe().plot(ax=ax)

    def _opening(self) -> list[str]:
        samples, columns = self.samples, self.samples.columns
        unit = unit_of(*columns)
        decimals = apa.decimals_for(unit * max(np.std(x / unit) / np.sqrt(len(x)) for x in columns))
        summarise = _quartiles if self.uses_ranks else _moments
        centres, summaries = zip(*(summarise(x / unit, unit, decimals) for x in columns), strict=True)
        if samples.design == "one-sample":
            return [f"The {len(columns[0]):,} values of {samples.names[0]} had {summaries[0]}."]
        first, second = (
            f"{name} ({summary}{f', n = {len(x):,}' * (samples.design == 'independent')})"
            for name, summary, x in zip(samples.names, summaries, columns, strict=True)
        )
        subject = (
            f"{'median' if self.uses_ranks else 'mean'}{f' of {samples.outcome}' * bool(samples.outcome)}"
        )
        opening = f"In {len(columns[0]):,} pairs, the" if samples.design == "paired" else "The"
        if not (difference := centres[0] - centres[1]):
            return [f"{opening} {subject} was the same for {first} as for {second}."]
        direction = (
            f"{apa.format_number(abs(difference), decimals)} {'higher' if difference > 0 else 'lower'}"
        )
        return [f"{opening} {subject} was {direction} for {first} than for {second}."]

    def _closing(self) -> list[str]:
        sentences = list(self._assumptions.sentences)
        if "posterior_inside" in self.statistics:
            before, after = (self.statistics[f"{x}_inside"] for x in ("prior", "posterior"))
            sentences.insert(
                0,
                f"Without any restriction, the probability that {self.h0} went from "
                f"{apa.format_probability(before)} under the prior to {apa.format_probability(after)} after "
                "the data.",
            )
        return sentences

    def _particulars(self) -> "Particulars":
        from ..report.of_tests import Particulars

        tables, pictures = self.describe()._exhibits()
        return Particulars(tables, {}, pictures, [self.samples.factor], self._assumptions.cautions)

    @property
    def _assumptions(self) -> Assumptions:
        if self.uses_ranks:
            return Assumptions()
        samples = self.samples
        groups = [
            x - x.mean() for x in (samples.columns if samples.design == "independent" else [samples.values])
        ]
        return check_residuals(
            np.concatenate(groups),
            groups if self.assumes_equal_sds else [],
            if_not_normal='Look at the data for outliers, and consider method="rank".',
            if_unequal="Consider equal_var=False.",
            name={"paired": "differences", "one-sample": "values"}.get(samples.design, "residuals"),
        )


def _moments(values: np.ndarray, unit: float, decimals: int) -> tuple[float, str]:
    mean, sd = unit * values.mean(), unit * values.std(ddof=1)
    return mean, f"M = {apa.format_number(mean, decimals)}, SD = {apa.format_number(sd, decimals)}"


def _quartiles(values: np.ndarray, unit: float, decimals: int) -> tuple[float, str]:
    low, median, high = unit * np.quantile(values, [0.25, 0.5, 0.75])
    return (
        median,
        f"Mdn = {apa.format_number(median, decimals)}, IQR = {apa.format_number(high - low, decimals)}",
    )
