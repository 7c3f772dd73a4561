"""Collect a t-test's samples from a table, long or wide."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ..designs.declared_people import ungrouped_people
from ..errors import DataError, Error, list_some
from ..formula import Name
from .samples import Samples, from_arrays, from_pairs
from .table_inputs import complete_rows, is_formula, labels, numbers, open_table, read_formula

_AGGREGATES = ("mean", "median")


def from_table(
    x: Any,
    y: Any,
    data: Any,
    *,
    paired: bool | str,
    aggregate: str | None,
    id: str | None,
    exclude: Mapping[str, str] | None,
) -> Samples:
    """Give the samples that a formula, or one or two column names, pick out."""
    if aggregate not in (None, *_AGGREGATES):
        raise Error(f"aggregate must be 'mean' or 'median', not {aggregate!r}.")
    if isinstance(paired, str) and id not in (None, paired):
        raise Error(f"paired='{paired}' and id='{id}' name different columns for the people. Keep one.")
    people = paired if isinstance(paired, str) else id
    table, notes = open_table(data, exclude)
    if y is None and people is None and is_formula(x, table):
        people = ungrouped_people(read_formula(x, table.columns).formulas, table)
        paired = paired or bool(people and _is_within(table, x, people))
    if aggregate and people is None:
        raise Error(
            "aggregate= needs the column that identifies people: paired='id', or id='id' if unpaired."
        )
    if y is None:
        samples = _from_long(table, x, bool(paired), people, aggregate)
    else:
        samples = _from_wide(table, x, y, bool(paired), people, aggregate)
    return replace(samples, notes=(*notes, *samples.notes))


def _is_within(table: pd.DataFrame, formula: str, people: str) -> bool:
    predictors = read_formula(formula, table.columns).predictors
    return any(
        labels(table, name).groupby(table[people].to_numpy()).nunique().max() > 1 for name in predictors
    )


def _from_wide(
    table: pd.DataFrame, x: Any, y: Any, paired: bool, people: str | None, aggregate: str | None
) -> Samples:
    if is_formula(x, table):
        raise Error("give either a formula or two columns, not both.")
    if isinstance(x, str) and x == y:
        raise Error(f"x and y are the same column, '{x}'.")
    advice = f'To compare groups, write "{Name(str(x))} ~ {Name(str(y))}".'
    first, second = numbers(table, x), numbers(table, y, advice)
    if people is None:
        return from_arrays(first, second, paired)
    ids = labels(table, people)
    both = {"value": pd.concat([first, second]), "id": pd.concat([ids, ids])}
    both["group"] = pd.Series(pd.Categorical.from_codes([0] * len(ids) + [1] * len(ids), [str(x), str(y)]))
    return compare_levels(*complete_rows(both), outcome="", paired=paired, aggregate=aggregate)


def _from_long(
    table: pd.DataFrame, x: Any, paired: bool, people: str | None, aggregate: str | None
) -> Samples:
    outcome, predictors = x, []
    if is_formula(x, table):
        simple = read_formula(x, table.columns, groups="Name the people's column in paired=.")
        outcome, predictors = simple.response, simple.predictors
        if len(predictors) > 1:
            raise simple.terms.variables[1].error("a t-test takes one group column. For more, use anova.")
    if paired and not predictors:
        raise Error(
            'a paired test needs two columns, or "outcome ~ condition". For one sample, leave out paired=.'
        )
    if paired and people is None:
        raise Error("rows of a long table are paired by person, so name their column: paired='id'.")
    columns = {"value": numbers(table, outcome)}
    if predictors:
        columns["group"] = labels(table, predictors[0])
    frame, notes = complete_rows(columns | ({"id": labels(table, people)} if people else {}))
    if not predictors:
        frame = _one_row_each(frame, aggregate, notes)
        return Samples("one-sample", frame["value"].to_numpy(), (str(outcome),), notes=tuple(notes))
    if len(levels := frame["group"].cat.categories) != 2:
        remedy = f" Use anova, or leave levels out: exclude=\"{Name(predictors[0])} == '{levels[-1]}'\"."
        raise DataError(
            f"a t-test compares two levels, but '{predictors[0]}' has {len(levels)}: {list_some(levels)}."
            + remedy * (len(levels) > 2)
        )
    if all(len(level) == 1 or not level[0].isalpha() for level in levels):  # "1 minus 2" would read as a sum
        frame["group"] = frame["group"].cat.rename_categories(lambda level: f"{predictors[0]} {level}")
    samples = compare_levels(frame, notes, outcome=outcome, paired=paired, aggregate=aggregate)
    return replace(samples, factor=predictors[0])


def compare_levels(
    frame: pd.DataFrame, notes: list[str], *, outcome: str, paired: bool, aggregate: str | None = None
) -> Samples:
    """Give the samples in complete rows of `value`, a `group` of two levels and perhaps an `id`."""
    names = tuple(frame["group"].cat.categories)
    frame = _one_row_each(frame, aggregate, notes)
    in_second = (frame["group"] == names[-1]).to_numpy()
    if not paired:
        if "id" in frame and len(twice := frame["id"][frame["id"].duplicated()]):
            raise DataError(
                f"the groups are not independent: {list_some(twice)} in both. Use paired= instead of id=, "
                "or give the people in each group their own ids."
            )
        return Samples("independent", frame["value"].to_numpy(), names, in_second, outcome, tuple(notes))
    people = frame["id"].unique()  # in order of appearance, for the sequential analysis
    first, second = (frame[rows].set_index("id")["value"].reindex(people) for rows in (~in_second, in_second))
    is_complete = (first.notna() & second.notna()).to_numpy()
    if is_complete.sum() < 2:
        raise DataError(
            f"too few values: {is_complete.sum()} of {len(people)} ids have both of {list_some(names)}. "
            "If the groups hold different people, leave out paired=."
        )
    if not is_complete.all():
        lost = people[~is_complete]
        notes.append(
            f"Incomplete pairs were dropped: {len(lost):,} of {len(people):,} (id {list_some(lost)})."
        )
    pairs = first.to_numpy()[is_complete], second.to_numpy()[is_complete]
    return from_pairs(*pairs, names, outcome=outcome, notes=tuple(notes))


def _one_row_each(frame: pd.DataFrame, aggregate: str | None, notes: list[str]) -> pd.DataFrame:
    if "id" not in frame:
        return frame
    keys = [name for name in ("id", "group") if name in frame]
    unit = "person and condition" if "group" in frame else "person"
    if aggregate:
        notes.append(f"The {len(frame):,} observations were reduced to a {aggregate} for each {unit}.")
        return frame.groupby(keys, observed=True, sort=False)["value"].agg(aggregate).reset_index()
    if len(repeated := frame["id"][frame.duplicated(keys)].unique()):
        raise DataError(
            f"the test needs one value for each {unit}, but these ids are repeated: {list_some(repeated)}. "
            "If the rows are trials, add aggregate='mean' or aggregate='median'."
        )
    return frame
