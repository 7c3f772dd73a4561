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
from .outcomes import for_each_outcome
from .samples import Samples
from .table_inputs import complete_rows, is_formula, labels, numbers, open_table, read_formula

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from ..report.tables import Table
    from ..report.write_up import Picture, WriteUp

_BARE = {"yes", "no", "true", "false", "low", "high", "medium", "none", "on", "off", "present", "absent"}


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
    observations: pd.DataFrame  # `y`, perhaps `id`, and the factors under their positions

    def to_frame(self) -> pd.DataFrame:
        """Give a copy of the table."""
        return self.table.copy()

    def plot(self, *, data: bool = True, ax: Any = None) -> "Figure":
        """Draw the means with their intervals and, unless `data` is False, the observations as rainclouds."""
        from ..plots.descriptives import plot_means
        from ..plots.style import drawing_in

        with drawing_in(ax):
            return plot_means(self, data)

    def text(self) -> str:
        """Report each condition in APA style."""
        cells = self._describe_cells(with_intervals=True)
        return Prose(
            " ".join([f"Means of {self.response}, with {self.interval_name}, were {cells}.", *self.notes])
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

    def _describe_cells(self, *, with_intervals: bool) -> str:
        cells = []
        for levels, row in zip(self._levels, self.table.to_dict("records"), strict=True):
            mean, sd = (apa.format_number(row[name], self._decimals) for name in ("mean", "sd"))
            interval = f", {apa.format_interval(row['lower'], row['upper'], self._decimals)}" * with_intervals
            where = f" for {name_cell(levels)}" * bool(levels)
            cells.append(f"M = {mean}{where} ({f'SD = {sd}{interval}, ' * (row['n'] > 1)}n = {row['n']:,})")
        return apa.join_words(cells)

    def _exhibits(self) -> "tuple[dict[str, Table], list[Picture]]":
        from ..report.tables import Table, with_labels
        from ..report.write_up import Picture

        frame = with_labels(self.table) if self.factors else self.table.reset_index(drop=True)
        note = " ".join([f"SE, Lower and Upper are for {self.interval_name}.", *self.notes])
        caption = (
            f"Each cloud is the density of the dots beside it. The bars are {self.interval_name} of the "
            "means."
        )
        picture = Picture(f"Observations and means of {self.response}", caption, self.plot)
        return {"descriptives": Table(frame, f"Descriptive statistics of {self.response}", note)}, [picture]

    def _write_up(self) -> "WriteUp":
        from ..report.of_tests import describe_data
        from ..report.write_up import Section, Verdict, WriteUp

        verdict = Verdict(True, "Exact.", ["These are descriptive statistics; nothing was sampled."])
        sections = [describe_data(self, factors=self.factors), Section("Results", [], *self._exhibits())]
        return WriteUp(f"Descriptives of {self.response}", [], verdict, sections)

    @property
    def _decimals(self) -> int:
        return apa.decimals_for((self.table["upper"] - self.table["lower"]).median())

    @property
    def _levels(self) -> list[dict[str, str]]:
        return self.table.index.to_frame()[list(self.factors)].to_dict("records") or [{}]


def name_cell(levels: Mapping[str, Any]) -> str:
    """Name a condition by its levels, with the factor where a level alone says little: "post/group 2"."""
    return "/".join(
        f"{name} {level}"
        if len(str(level)) < 2 or not str(level)[0].isalpha() or str(level).lower() in _BARE
        else str(level)
        for name, level in levels.items()
    )


@recorded(table_at=1)
@for_each_outcome
def describe(
    formula: str,
    data: Any,
    id: str | None = None,
    *,
    level: float = 0.95,
    exclude: Mapping[str, str] | None = None,
) -> Any:
    """Summarise a response in each combination of some factors.

    Parameters
    ----------
    formula
        Such as ``"rt ~ a * b"``, or a column's name. ``"rt + accuracy ~ a"`` summarises each of several.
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
    count, name = len(samples.values), samples.outcome or " and ".join(samples.names)
    if samples.in_second is None:
        values, codes = pd.Series(np.concatenate(samples.members), name=name), np.repeat([0, 1], count)
        people = pd.Series(np.tile(np.arange(count), 2), name="pair")
    else:
        values, codes, people = pd.Series(samples.values, name=name), samples.in_second.astype(int), None
    conditions = pd.DataFrame({samples.factor or "variable": pd.Categorical.from_codes(codes, samples.names)})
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
            notes = [*notes, "Each participant counts once in a condition, by their mean."]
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
    return Descriptives(
        table, str(values.name), names, f"{apa.format_level(level)} {kind}", tuple(notes), frame
    )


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
    who = f"{len(lost):,} participants who" if len(lost) > 1 else "one participant who"
    notes = [
        f"We dropped {who} lacked a condition (id {list_some(lost)}) from the descriptive statistics."
    ] * bool(len(lost))
    return frame.assign(within=distance.where(conditions > 1, frame["y"]))[is_complete], notes
