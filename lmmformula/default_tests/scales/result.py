"""The result of a reliability analysis."""

import math
import textwrap
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ... import apa
from ...arguments import check_choice
from ...arrays import Floats
from ...bayes_factors.reportable import Reportable
from ...console import Printable, Prose
from ...report.tables import Table, with_labels
from ...report.write_up import Picture, Section, Verdict, WriteUp
from .items import Items
from .posteriors import Draws

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NAMES = {"alpha": "Cronbach's α", "omega": "McDonald's ω"}
_LARGE_ERROR = 0.01


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Reliability(Printable, Reportable):
    """A scale's reliability, item statistics and scores."""

    keyed: Items
    n: int
    level: float
    draws: Mapping[str, Draws]
    loadings: Floats
    with_rest: Floats
    notes: tuple[str, ...]

    @property
    def scores(self) -> pd.Series:
        """Each row's mean of the keyed items, or NaN if fewer than half were answered."""
        return self.keyed.scores.rename("score")

    @cached_property
    def items(self) -> pd.DataFrame:
        """Each keyed item's statistics among the complete cases.

        They are `reversed`, `mean`, `sd`, its correlation with the sum of the others (`item_rest`), its
        standardised `loading`, and the posterior means `alpha_if_dropped` and `omega_if_dropped`.
        """
        complete = self.keyed.values.dropna()
        columns = {
            "reversed": complete.columns.isin(self.keyed.reversed),
            "mean": complete.mean(),
            "sd": complete.std(),
        }
        columns |= {"item_rest": self.with_rest, "loading": self.loadings}
        columns |= {
            f"{x}_if_dropped": self.draws[x].if_dropped if x in self.draws else np.nan for x in _NAMES
        }
        return pd.DataFrame(columns).rename_axis("item")

    def to_frame(self) -> pd.DataFrame:
        """Give rows `alpha` and `omega`, which two items lack.

        `estimate` is the posterior mean and `est_error` its SD. `lower` and `upper` bound the highest-density
        interval, as in JASP, and `mc_error` is the mean's Monte Carlo error.
        """
        rows = {}
        for name, own in self.draws.items():
            error = own.values.mean(axis=1).std(ddof=1) / math.sqrt(len(own.values))
            rows[name] = [
                own.values.mean(),
                own.values.std(),
                *_shortest_interval(own.values, self.level),
                error,
            ]
        table = pd.DataFrame.from_dict(
            rows, orient="index", columns=["estimate", "est_error", "lower", "upper", "mc_error"]
        )
        table.attrs["interval"] = f"{apa.format_level(self.level)} highest-density"
        return table.reindex(list(_NAMES)).rename_axis("coefficient")

    def probability(self, above: float = 0.7, coefficient: str = "alpha") -> float:
        """Give the posterior probability that "alpha" or "omega" exceeds a value."""
        check_choice("coefficient", coefficient, list(_NAMES))
        return (
            float((self.draws[coefficient].values > above).mean()) if coefficient in self.draws else math.nan
        )

    def plot(self, *, ax: Any = None) -> "Figure":
        """Draw the posteriors of α and ω."""
        from ...plots.scales import plot_coefficients
        from ...plots.style import drawing_in

        table = self.to_frame().dropna().rename(_NAMES)
        with drawing_in(ax):
            return plot_coefficients(table, [own.values.ravel() for own in self.draws.values()], self.level)

    def plot_data(self, *, ax: Any = None) -> "Figure":
        """Draw the scores' distribution, and each item's correlation with the rest."""
        from ...plots.scales import plot_scores_and_items
        from ...plots.style import drawing_in

        with drawing_in(ax):
            return plot_scores_and_items(self.scores.dropna().to_numpy(), self.items["item_rest"])

    def text(self) -> str:
        """Report the scale in APA style."""
        scores, names = self.scores.dropna(), list(self.keyed.values)
        decimals = apa.decimals_for(scores.sem())
        listed = ", ".join(names) if len(names) <= 12 else f"{names[0]} to {names[-1]}"
        findings = [
            f"{_NAMES[str(name)]} was {apa.format_number(x['estimate'], bounded=True)}, "
            f"{apa.format_level(self.level)} HDI {apa.format_interval(x['lower'], x['upper'], bounded=True)}"
            for name, x in self.to_frame().dropna().iterrows()
        ]
        least, most = (apa.format_number(pick(self.with_rest), bounded=True) for pick in (min, max))
        model = " and, for ω, a one-factor model with weakly informative priors" * ("omega" in self.draws)
        sentences = [
            f"The scale had {len(names)} items ({listed}).",
            *self.notes,
            "Scores were the mean of the answered "
            f"items{', for those who answered at least half' * (self.n < len(self.scores))} (M = "
            f"{apa.format_number(scores.mean(), decimals)}, SD = "
            f"{apa.format_number(scores.std(), decimals)}, n = {len(scores):,}).",
            f"We estimated reliability from {self.n:,} participants, with a diffuse inverse Wishart prior "
            f"for α{model}, and report posterior means with highest-density intervals (HDI).",
            f"{', and '.join(findings)}.",
            f"The posterior probability that α exceeds .70 was {apa.format_probability(self.probability())}.",
            f"Item–rest correlations ranged from {least} to {most}.",
        ]
        return Prose(" ".join(sentences))

    def to_dict(self) -> dict[str, Any]:
        """Give the result as strict JSON types."""
        found = {
            "coefficients": self.to_frame().to_dict("index"),
            "items": self.items.to_dict("index"),
            "n": self.n,
        }
        return apa.as_plain(found | {"notes": [*self.notes, *self.keyed.cautions], "text": self.text()})

    def __repr__(self) -> str:
        tables = [repr(replace(table, note="")) for table in self._tables().values()]
        notes = "\n".join(textwrap.fill(note, 100) for note in (*self.notes, *self.keyed.cautions))
        return "\n\n".join(filter(None, [*tables, notes]))

    @property
    def _columns_read(self) -> Collection[str]:
        return list(self.keyed.values)

    def _tables(self) -> dict[str, Table]:
        frame, items = self.to_frame().dropna().rename(_NAMES), self.items.dropna(axis=1, how="all")
        note = (
            f"Posterior means and SDs. Lower and Upper bound {apa.format_level(self.level)} highest-density "
            "intervals."
        )
        title = f"Reliability of {len(items)} items, in {self.n:,} participants"
        headings = {"item": "Item", "reversed": "Reversed", "item_rest": "Item–rest r", "loading": "Loading"}
        headings |= {"alpha_if_dropped": "α if dropped", "omega_if_dropped": "ω if dropped"}
        about = (
            "Items are keyed in one direction. Loadings are standardised; they and the coefficients are "
            "posterior means."
        )
        return {
            "reliability": Table(
                with_labels(frame),
                title,
                note,
                {"coefficient": "", "est_error": "SD"},
                ("mc_error",),
                bounded=tuple(frame),
            ),
            "items": Table(
                with_labels(items),
                "Items",
                about,
                headings,
                ("reversed",) * (not self.keyed.reversed),
                bounded=tuple(items.columns[3:]),
            ),
        }

    def _write_up(self) -> WriteUp:
        from ...report.of_tests import describe_data

        error = float(self.to_frame()["mc_error"].max())
        detail = (
            "The posteriors were sampled with a fixed seed, and their means have Monte Carlo errors of at "
            f"most {error:.4f}."
        )
        headline = (
            "Check the items' keying."
            if self.keyed.cautions
            else f"Numerically {'im' * (error > _LARGE_ERROR)}precise."
        )
        pictures = [
            Picture("Scores and items", "", self.plot_data),
            Picture("Posteriors of the reliability", "", self.plot),
        ]
        sections = [
            replace(describe_data(self), tables={}),
            Section("Results", tables=self._tables()),
            Section("Figures", pictures=pictures),
        ]
        verdict = Verdict(
            error <= _LARGE_ERROR and not self.keyed.cautions, headline, [detail], self.keyed.cautions
        )
        return WriteUp("Bayesian reliability analysis", [], verdict, sections)


def _shortest_interval(draws: Floats, level: float) -> tuple[float, float]:
    """Neighbouring intervals are all but equally short, so their widths are smoothed before one is chosen."""
    ordered = np.sort(draws, axis=None)
    inside = min(round(level * len(ordered)), len(ordered) - 1)
    widths = ordered[inside:] - ordered[: len(ordered) - inside]
    reach = len(widths) // 6
    smooth = np.convolve(np.pad(widths, reach, "edge"), np.hanning(2 * reach + 3)[1:-1], "valid")
    return ordered[smooth.argmin()], ordered[smooth.argmin() + inside]
