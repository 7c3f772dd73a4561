"""The result of an ANOVA, with its post hoc tests and planned contrasts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...bayes_factors.result import BayesFactor
from ...errors import Error, FormulaError
from ...follow_ups import Factors, Planned
from ...report.tables import Table
from ...report.write_up import Picture
from ..array_inputs import as_scale
from ..descriptives import Descriptives, name_cell, summarise_cells
from ..ttests import DEFAULT_SCALE
from .comparison import ModelComparison
from .comparison_tables import pairs_table
from .comparison_text import describe_pairs
from .post_hoc import Test, compare_pairs, t_test, weigh_contrasts

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .mixed_anova import MixedTests

_MOST_POST_HOC_LEVELS, _MOST_LEVELS_IN_TEXT, _MOST_CELLS_IN_TEXT = 8, 4, 12


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Anova(ModelComparison):
    """A `ModelComparison` that also gives post hoc tests, planned contrasts and descriptives."""

    def pairs(
        self,
        factor: str | Sequence[str],
        by: Factors = None,
        *,
        contrasts: Planned = None,
        prior: float | str = DEFAULT_SCALE,
    ) -> pd.DataFrame:
        """Compare each two levels of a factor with a t-test, overall or within the levels of `by`.

        With a group term the tests use each person's mean, and are paired if the factor varies within
        people. As in JASP, covariates are not adjusted for, and only `posterior_odds` is corrected for
        the number of pairs. `difference` is the first mean minus the second, and `median`, `lower` and
        `upper` are for δ.

        Parameters
        ----------
        factor
            The factor whose levels are compared, or several whose combinations are.
        by
            Compare within each level of these, which gives simple effects.
        contrasts
            In place of all pairs, maps labels to a weight for each level: `{"a vs rest": [1, -0.5, -0.5]}`.
        prior
            As in `ttest`.
        """
        compared, within = self._factor_names(factor), self._factor_names(by)
        if not compared or set(compared) & set(within):
            raise FormulaError("name the factor to compare, and in by= only other factors.")
        if not within:
            return self._pairs_at(compared, {}, contrasts, prior)
        cells = self.factors[within].drop_duplicates().sort_values(within).itertuples(index=False, name=None)
        parts = {
            x: self._pairs_at(compared, dict(zip(within, x, strict=True)), contrasts, prior) for x in cells
        }
        names = within if within[1:] else ["by"]
        return pd.concat(parts, names=[*names, None]).reset_index(names).reset_index(drop=True)

    def describe(self, level: float = 0.95) -> Descriptives:
        """Summarise the conditions, as `lmm.describe` does."""
        return summarise_cells(self.response, self.factors, self.people, level, [])

    def plot_data(self, *, ax: Any = None) -> "Figure":
        """Draw the conditions' observations as rainclouds, with their means."""
        return self.describe().plot(ax=ax) if self.factors.shape[1] else super().plot_data(ax=ax)

    def _pairs_at(
        self, compared: list[str], at: Mapping[str, Any], contrasts: Planned, prior: Any
    ) -> pd.DataFrame:
        rows = (self.factors[list(at)] == list(at.values())).all(axis=1)
        cells = self.factors.loc[rows, compared].drop_duplicates().sort_values(compared).to_dict("records")
        levels = [name_cell(cell) if compared[1:] else cell[compared[0]] for cell in cells]
        test = self._test(compared, rows, [{**cell, **at} for cell in cells], prior)
        return pd.DataFrame(
            weigh_contrasts(levels, contrasts, test) if contrasts else compare_pairs(levels, test)
        )

    def _test(self, compared: list[str], rows: pd.Series, cells: list[dict[Any, Any]], prior: Any) -> Test:
        values, factors = self.response[rows], self.factors[rows]
        level = factors.groupby(compared, observed=True).ngroup()
        person = np.arange(len(values)) if self.people is None else self.people[rows].cat.codes
        # Cell means come first, so that unequal numbers of trials do not mix in other factors' effects.
        means = values.groupby([person, level, *(factors[name] for name in factors)], observed=True).mean()
        return partial(t_test, means.groupby(level=[0, 1]).mean().unstack().to_numpy(), prior)

    @property
    def _pair_method(self) -> str:
        unadjusted = ", not adjusted for the covariates" * (self.test == "ANCOVA")
        return f"Bayesian t-tests with the default Cauchy(0, 0.707) prior on the effect size δ{unadjusted}"

    def _comparisons(self, asked_only: bool) -> Iterator[tuple[str, Table, list[str]]]:
        by = self._asked.by
        for factors in self._asked.pairs:
            found = self.pairs(factors, by, contrasts=self._asked.contrasts)
            yield (
                "pairs",
                pairs_table(found, factors, by, self._pair_method),
                [*describe_pairs(found, factors, by, self._pair_method)],
            )
        for name in () if asked_only or self._asked.pairs else self.factors:
            if 2 < (count := self.factors[name].nunique()) <= _MOST_POST_HOC_LEVELS:
                with suppress(Error):  # such as levels with one observation, which no t-test can compare
                    found = self.pairs(name)
                    is_told = (
                        count <= _MOST_LEVELS_IN_TEXT
                        and self.effects["bf10"].rename(lambda x: x.strip("`")).get(name, 0) > 3
                    )
                    words = [*describe_pairs(found, [name], (), self._pair_method)] if is_told else []
                    yield "pairs", pairs_table(found, [name], (), self._pair_method), words

    def _describe_data(self) -> Iterator[str]:
        cells = self._descriptives()
        if cells is None or len(cells.table) > _MOST_CELLS_IN_TEXT:
            yield from super()._describe_data()
        else:
            yield (
                f"The observed means of {self.response.name} were "
                f"{cells._describe_cells(with_intervals=False)}."
            )
            yield from cells.notes

    def _descriptives(self) -> Descriptives | None:
        with suppress(Error):  # nobody has every condition, so there are no within-person intervals
            return self.describe() if self.factors.shape[1] else None
        return None

    def _exhibits(self) -> tuple[dict[str, Table], list[Picture]]:
        cells = self._descriptives()
        return super()._exhibits() if cells is None else cells._exhibits()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MixedAnova(Anova):
    """An `Anova` whose terms and pairs have the tests of the mixed model, as `Fit.tests` gives them."""

    mixed: "MixedTests"
    tests: Mapping[str, BayesFactor]
    columns: Mapping[str, str]  # that each factor reads

    _is_sampled = True

    def bayes_factor(self, term: str) -> BayesFactor:
        """Give one term's Bayes factor."""
        return self.tests[self._find(term)]

    @property
    def log_bf_groups(self) -> float:
        raise Error("a mixed model's tests keep its group terms. Test their SDs with fit.bayes_factor.")

    @property
    def _pair_method(self) -> str:
        return "tests of the mixed model's marginal means, with a Cauchy(0, 0.707) prior on the effect size δ"

    def _test(self, compared: list[str], rows: pd.Series, cells: list[dict[Any, Any]], prior: Any) -> Test:
        by_column = [{self.columns[name]: level for name, level in cell.items()} for cell in cells]
        return partial(self.mixed.contrast, by_column, as_scale(prior))
