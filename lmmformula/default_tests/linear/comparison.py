"""The result of a regression, on which that of an ANOVA builds."""

import copy
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ... import apa
from ...bayes_factors.reportable import Reportable
from ...console import Printable, Prose
from ...designs.column_words import name_term
from ...errors import Error
from ...follow_ups import Factors, FollowUps, Planned, read_follow_ups
from ...report.tables import Table
from ...report.write_up import Picture, Section, WriteUp
from . import comparison_tables as tables
from . import comparison_text as prose
from .estimates import Estimates

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MODELS_PRINTED, _MODELS_REPORTED = 10, 20


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModelComparison(Printable, Reportable, Estimates):
    """The evidence for every submodel of a formula, and the estimates averaged over them.

    Attributes
    ----------
    test, formula, prior, method, sample : str
        What was done, in words.
    notes : tuple of str
        Sentences on rows left out and on anything else that the reader should know.
    """

    _asked: FollowUps = field(default_factory=FollowUps)

    def plot(self, *, ax: Any = None) -> "Figure":
        """Draw each term's inclusion Bayes factor."""
        from ...plots.model_tables import plot_evidence
        from ...plots.style import drawing_in

        with drawing_in(ax):
            values = self.effects["log_bf10"].rename(name_term)
            return plot_evidence(values, "Inclusion Bayes factor (above 1 favours the term)")

    def plot_robustness(self, *, ax: Any = None) -> "Figure":
        """Draw each term's inclusion Bayes factor against the prior scale."""
        from ...plots.model_tables import plot_robustness_panels
        from ...plots.style import drawing_in

        with drawing_in(ax):
            return plot_robustness_panels(self._tests(), "Inclusion Bayes factor")

    def plot_data(self, *, ax: Any = None) -> "Figure":
        """Draw the response against each predictor."""
        from ...plots.linear_models import plot_predictors
        from ...plots.style import drawing_in

        with drawing_in(ax):
            return plot_predictors(self.response, self.encoded.predictors)

    def plot_estimates(self, *, ax: Any = None) -> "Figure":
        """Draw each term's coefficients with their 95% credible intervals."""
        from ...plots.linear_models import plot_coefficients
        from ...plots.style import drawing_in

        with drawing_in(ax):
            table = self.estimates.set_axis(self._coefficients.index.droplevel(0))
            return plot_coefficients(table.iloc[1:], str(self.response.name))

    def plot_residuals(self, *, ax: Any = None) -> "Figure":
        """Draw the residuals against the fitted values, and their normal Q–Q plot."""
        from ...plots.linear_models import plot_residuals
        from ...plots.style import drawing_in

        with drawing_in(ax):
            fitted = self.response.to_numpy() - self.residuals.to_numpy()
            return plot_residuals(fitted, self._weighted_residuals, str(self.response.name))

    def text(
        self, *, means: Factors = None, pairs: Factors = None, by: Factors = None, contrasts: Planned = None
    ) -> str:
        """Report the design, the evidence and the estimates in APA style.

        Parameters
        ----------
        means, pairs
            Add the estimated means, or an ANOVA's post hoc tests, of each factor named. "a:b" stands for
            cells.
        by
            Give those within each level of these factors.
        contrasts
            Planned contrasts of the one factor in `pairs`, in place of all its pairs: see `Anova.pairs`.
        """
        result = self._following(means=means, pairs=pairs, by=by, contrasts=contrasts)
        paragraphs = [prose.describe_design(self), self._describe_data(), prose.describe_evidence(self)]
        paragraphs += [prose.describe_estimates(self), *(iter(words) for _, _, words in result._follow_ups())]
        return Prose("\n\n".join(filter(None, map(" ".join, paragraphs))))

    def to_frame(self) -> pd.DataFrame:
        """Give a copy of `effects`."""
        return self.effects.copy()

    def to_dict(self) -> dict[str, Any]:
        """Give the result as strict JSON types."""
        names = ("test", "formula", "prior", "method", "sample", "group_terms", "notes")
        found = {
            name: getattr(self, name).reset_index().to_dict("records") for name in ("effects", "estimates")
        }
        found |= {"models": self.models.to_dict("records"), "r2": self.r2.to_dict(), "text": self.text()}
        for kind, table, _ in self._follow_ups(asked_only=True):
            found[kind] = found.get(kind, []) + table.data.to_dict("records")
        return apa.as_plain({name: getattr(self, name) for name in names} | found)

    def __repr__(self) -> str:
        shown = [self._best_models(_MODELS_PRINTED), tables.effects_table(self), tables.estimates_table(self)]
        shown += [table for _, table, _ in self._follow_ups(asked_only=True)]
        lines = [f"Bayesian {self.test}: {self.formula}", f"Data: {self.sample}", f"Prior: {self.prior}"]
        if common := prose.common_terms(self):
            lines.append(textwrap.fill(f"In every model: {apa.join_words(common)}", 100))
        notes = "\n".join(textwrap.fill(note, 100) for note in self.notes)
        return "\n\n".join(
            filter(None, ["\n".join(lines), *(repr(replace(x, note="")) for x in shown), notes])
        )

    def _following(self, **follow_ups: Any) -> Self:
        if not (asked := read_follow_ups(**follow_ups)):
            return self
        for names in (*asked.means, *asked.pairs, asked.by):
            self._factor_names(names)
        self._posterior  # noqa: B018 (so that the copy shares it)
        object.__setattr__(result := copy.copy(self), "_asked", asked)
        return result

    def _follow_ups(self, *, asked_only: bool = False) -> Iterator[tuple[str, Table, list[str]]]:
        """Give each one's kind, its table and its sentences."""
        for factors in self._asked.means:
            means = self.means(factors, self._asked.by)
            yield (
                "means",
                tables.means_table(self, means),
                [prose.describe_means(means, str(self.response.name))],
            )
        yield from self._comparisons(asked_only)

    def _comparisons(self, asked_only: bool) -> Iterator[tuple[str, Table, list[str]]]:
        if self._asked.pairs:
            raise Error("a regression has no post hoc tests. Use anova, with the numbers in covariates=.")
        return iter(())

    def _describe_data(self) -> Iterator[str]:
        mean, sd = self.response.mean(), self.response.std()
        shown = (apa.format_number(x, apa.decimals_for(sd / np.sqrt(len(self.response)))) for x in (mean, sd))
        yield "Overall, {} averaged M = {} (SD = {}).".format(self.response.name, *shown)

    def _exhibits(self) -> tuple[dict[str, Table], list[Picture]]:
        """The tables and figures of the data."""
        return {}, [
            Picture(
                f"{self.response.name} against each predictor",
                "Lines are least-squares fits to one predictor at a time.",
                self.plot_data,
            )
        ]

    def _tests(self) -> dict[str, Any]:
        return {name_term(term): self.bayes_factor(term) for term in self.space.tested}

    def _best_models(self, count: int) -> Table:
        table = tables.models_table(self)
        title = f"Model comparison, against the {self.baseline} model"
        if len(table.data) <= count:
            return replace(table, title=title)
        return replace(
            table, data=table.data.head(count), title=f"{title}: the best {count} of {len(table.data):,}"
        )

    def tables(self, **follow_ups: Any) -> dict[str, Table]:
        """Give the report's tables, with every model in `models`. The keywords are those of `text`."""
        found = super().tables(**follow_ups)
        return found | {"models": replace(tables.models_table(self), inputs=found["models"].inputs)}

    def _write_up(self) -> WriteUp:
        from ...report.evidence_tables import robustness_table
        from ...report.of_tests import describe_data, judge

        descriptives, pictures = self._exhibits()
        results = {"models": self._best_models(_MODELS_REPORTED), "effects": tables.effects_table(self)}
        results |= {"estimates": tables.estimates_table(self), "r2": tables.r2_table(self)}
        if self.factors.shape[1] and not self._asked.means and self.factors.nunique().prod() <= 200:
            results["means"] = tables.means_table(self, self.means())
        for kind, table, _ in self._follow_ups():
            results[f"{kind}_{1 + sum(name.startswith(f'{kind}_') for name in results)}"] = table
        caption = (
            "The residuals should scatter evenly about zero, and their quantiles should follow the line."
        )
        pictures += [
            Picture("Inclusion Bayes factors", "", self.plot),
            Picture("Coefficients", "", self.plot_estimates),
            Picture("Residuals", caption, self.plot_residuals),
        ]
        people = [term.group for term in self.encoded.design.matrices.group_terms]
        curves = Picture("Inclusion Bayes factors under other priors", "", self.plot_robustness)
        sections = [
            describe_data(
                self, [f"Analysed: {self.sample}."], descriptives, factors=list(self.factors), people=people
            ),
            Section("Results", tables=results),
            Section("Figures", pictures=pictures),
            Section("Robustness", tables=robustness_table(self._tests()), pictures=[curves]),
        ]
        verdict = judge(self.method, self.models["log_bf10_se"].max(), self._assumptions.cautions)
        return WriteUp(f"Bayesian {self.test}", [self.formula], verdict, sections)
