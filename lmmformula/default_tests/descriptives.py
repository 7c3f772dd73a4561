"""Descriptive statistics for each condition, with within-person confidence intervals."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from .. import apa
from ..arguments import check_level
from ..bayes_factors.reportable import Reportable
from ..console import Printable, Prose
from ..errors import DataError, list_some
from ..io.recording import recorded
from .samples import Samples
from .table_inputs import complete_rows, is_formula, labels, numbers, open_table, read_formula

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Descriptives(Printable, Reportable):
    """The statistics of each condition.

    Attributes
    ----------
    table : pandas.DataFrame
        Indexed by the factors, with `n`, `mean`, `sd`, `se`, `lower`, `upper`, `median`, `min` and `max`.
    interval_name : str
        What `se`, `lower` and `upper` are.
    """

    table: pd.DataFrame
    response: str
    factors: tuple[str, ...]
    interval_name: str
    notes: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """Give a copy of the table."""
        return self.table.copy()

    def plot(self, *, ax: Any = None) -> "Figure":
        """Draw the means with their intervals."""
        from ..plots.descriptives import plot_means
        from ..plots.style import drawing_in

        with drawing_in(ax):
            return plot_means(self)

    def text(self) -> str:
        """Report each condition in APA style."""
        cells = []
        for levels, row in zip(self._levels, self.table.to_dict("records"), strict=True):
            where = ", ".join(f"{name} = {level}" for name, level in levels.items()) or "all rows"
            mean, sd = (apa.format_number(row[name], self._decimals) for name in ("mean", "sd"))
            spread = f", SD = {sd}, {apa.format_interval(row['lower'], row['upper'], self._decimals)}"
            cells.append(f"for {where}, M = {mean}{spread * (row['n'] > 1)}, n = {row['n']:,}")
        return Prose(
            " ".join(
                [
                    f"Means of {self.response}, with {self.interval_name}, were: {'; '.join(cells)}.",
                    *self.notes,
                ]
            )
        )

    def to_dict(self) -> dict[str, Any]:
        """Give the result as strict JSON types."""
        cells = [
            {"levels": x, **row} for x, row in zip(self._levels, self.table.to_dict("records"), strict=True)
        ]
        names = ("response", "factors", "interval_name", "notes")
        return apa.as_plain(
            {name: getattr(self, name) for name in names} | {"cells": cells, "text": self.text()}
        )

    def __repr__(self) -> str:
        body = self.table.to_string(float_format=lambda value: apa.format_number(value, self._decimals))
        notes = (textwrap.fill(note, 100) for note in self.notes)
        return "\n".join([f"{self.response}, with {self.interval_name}", body, *notes])

    @property
    def _decimals(self) -> int:
        return apa.decimals_for((self.table["upper"] - self.table["lower"]).median())

    @property
    def _levels(self) -> list[dict[str, str]]:
        return self.table.index.to_frame()[list(self.factors)].to_dict("records") or [{}]


@recorded(table_at=1)
def describe(
    formula: str,
    data: Any,
    id: str | None = None,
    *,
    level: float = 0.95,
    exclude: Mapping[str, str] | None = None,
) -> Descriptives:
    """Summarise a response in each combination of some factors.

    Parameters
    ----------
    formula
        Such as ``"rt ~ a * b"``, or a column's name.
    data
        A table or a path.
    id
        The column that identifies people. Each then counts once in a condition, by their mean, and the
        intervals leave out the differences between people (Cousineau-Morey), so they suit comparisons
        within people only. As in JASP, people who lack a condition are dropped.
    level
        The level of the confidence intervals.
    exclude
        Maps a reason to a condition on the rows to leave out.

    References
    ----------
    Morey (2008), Tutorials in Quantitative Methods for Psychology 4, 61-64.
    """
    table, notes = open_table(data, exclude)
    response, factors = formula, []
    if is_formula(formula, table):
        simple = read_formula(formula, table.columns, groups="Name the people's column in id=.")
        response, factors = simple.response, simple.predictors
    values = numbers(table, response)
    names = [response, *factors, *([id] if id else [])]
    if len(set(names)) < len(names):
        raise DataError(
            f"the response, the factors and id= must be different columns, not {list_some(names)}."
        )
    frame, missing = complete_rows({response: values} | {x: labels(table, x) for x in names[1:]})
    return summarise_cells(frame[response], frame[factors], frame[id] if id else None, level, notes + missing)


def summarise_samples(samples: Samples, level: float) -> Descriptives:
    """Summarise exactly the observations of a t-test."""
    if samples.design == "one-sample":
        values = pd.Series(samples.values, name=samples.names[0])
        return summarise_cells(values, pd.DataFrame(index=values.index), None, level, [])
    count, name = len(samples.values), samples.outcome or "value"
    if samples.in_second is None:
        values, codes = pd.Series(np.concatenate(samples.members), name=name), np.repeat([0, 1], count)
        people = pd.Series(np.tile(np.arange(count), 2), name="pair")
    else:
        values, codes, people = pd.Series(samples.values, name=name), samples.in_second.astype(int), None
    conditions = pd.DataFrame({"condition": pd.Categorical.from_codes(codes, samples.names)})
    return summarise_cells(values, conditions, people, level, [])


def summarise_cells(
    values: pd.Series, factors: pd.DataFrame, people: pd.Series | None, level: float, notes: list[str]
) -> Descriptives:
    """Summarise complete rows that share an index."""
    check_level(level)
    names = tuple(factors.columns)
    # Positions stand for the factors, whose names could be anything.
    keys = list(range(max(len(names), 1)))
    frame = (factors.set_axis(keys, axis=1) if names else pd.DataFrame({0: "all"}, values.index)).assign(
        y=values
    )
    within: list[int] = []
    if people is not None:
        frame = frame.assign(id=people).groupby(["id", *keys], observed=True)["y"].mean().reset_index()
        if len(frame) < len(values):
            notes = [*notes, f"Each {people.name} counts once in a condition, by their mean."]
        within = [key for key in keys if frame.groupby("id", observed=True)[key].nunique().max() > 1]
    if within:
        frame, dropped = _remove_people(frame, within, [key for key in keys if key not in within])
        notes = notes + dropped
    cells = frame.groupby(keys, observed=True)
    table = cells["y"].agg(n="size", mean="mean", sd="std")
    table["se"] = cells["within" if within else "y"].sem()
    margin = table["se"] * stdtrit(table["n"] - 1, (1 + level) / 2)
    table = table.assign(lower=table["mean"] - margin, upper=table["mean"] + margin)
    table = table.join(cells["y"].agg(["median", "min", "max"])).rename_axis(list(names) or [None])
    kind = "within-person confidence intervals (Cousineau–Morey)" if within else "confidence intervals"
    return Descriptives(table, str(values.name), names, f"{apa.format_level(level)} {kind}", tuple(notes))


def _remove_people(
    frame: pd.DataFrame, within: list[int], between: list[int]
) -> tuple[pd.DataFrame, list[str]]:
    """Add each value's distance from its person's mean, inflated to make up for estimating that mean."""
    condition = frame.groupby(within, observed=True).ngroup()
    groups = [frame[key] for key in between] or np.zeros(len(frame))
    conditions = condition.groupby(groups, observed=True).transform("nunique")
    person = frame.groupby("id", observed=True)["y"]
    is_complete = person.transform("size") == conditions
    if frame["id"][is_complete].nunique() < 2:
        raise DataError(
            "too few values: within-person intervals need people who have every condition. "
            "Describe fewer factors, or leave out id=."
        )
    distance = (frame["y"] - person.transform("mean")) * np.sqrt(conditions / (conditions - 1))
    lost = frame["id"][~is_complete].unique()
    notes = (
        [f"People who lack a condition were dropped: {len(lost):,} (id {list_some(lost)})."]
        if len(lost)
        else []
    )
    return frame.assign(within=distance.where(conditions > 1, frame["y"]))[is_complete], notes
