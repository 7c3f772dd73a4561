"""Checks on the tables that the item, choice and forced-choice models reshape."""

import re
from collections.abc import Hashable, Iterable
from typing import Any

import pandas as pd

from ..errors import DataError, name_rows, no_such_column

_PERSON = re.compile(
    r"(id|pid|ppt?|sub|subj|subject|participant|person)[ ._]?(id|nr|no|code)?", re.IGNORECASE
)


def person_columns(table: pd.DataFrame) -> list[Hashable]:
    """The columns whose names say that they tell people apart."""
    return [name for name in table.columns.drop_duplicates(keep=False) if _PERSON.fullmatch(str(name))]


def require_columns(table: pd.DataFrame, names: Iterable[Hashable], owner: str = "the data have") -> None:
    for name in names:
        if name not in table.columns:
            raise DataError(no_such_column(name, table.columns, owner=owner))


def require_complete(table: pd.DataFrame, names: Iterable[Hashable]) -> None:
    for name in names:
        if (is_missing := table[name].isna()).any():
            where = name_rows(table.index, is_missing.to_numpy())
            raise DataError(f"'{name}' is missing in {where}. Fill it in, or drop those rows.")


def as_text(values: Any) -> pd.Series:
    """Labels that match whether a file stored them as 1, 1.0 or "1". Missing values stay missing."""
    series = pd.Series(values).astype(object)
    labels = {x: str(int(x)) if isinstance(x, float) and x.is_integer() else str(x) for x in series.unique()}
    return series.map(labels).where(series.notna())


def in_order(values: Any) -> pd.Categorical:
    """A factor whose levels stand in the order in which they first appear."""
    text = as_text(values)
    return pd.Categorical(text, categories=text.dropna().unique())


def refuse_taken(table: pd.DataFrame, names: Iterable[str]) -> None:
    """A reshaped table must not replace a column that the user's formulas or exclusions may read."""
    for name in names:
        if name in table.columns:
            raise DataError(f"this analysis adds a column '{name}', but the data have one. Rename yours.")
