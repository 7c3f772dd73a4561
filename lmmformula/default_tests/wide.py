"""Reshape a table with a column for each condition, as JASP users keep repeated measures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..designs.declared_people import declare_people
from ..errors import DataError, did_you_mean, list_some, name_rows
from ..io.provenance import RecordedCall, naming_file_rows, remember
from ..io.recording import open_source


def from_wide(
    data: Any,
    cells: Sequence[str] | Mapping[str, Any],
    *,
    within: str | Sequence[str] = "condition",
    response: str = "value",
    id: str = "id",
    separator: str = "_",
) -> pd.DataFrame:
    """Turn a row for each person into a row for each person and condition.

    The table remembers which factors are within people, so tests of them need no group terms.

    Parameters
    ----------
    data
        A table or a path. Its other columns, such as between-person factors, are repeated.
    cells
        The columns that hold the measurements. With one factor, their names are its levels; with
        several, the names are split at `separator`. A mapping gives each column's levels instead:
        ``{"CS": ("congruent", "standing"), ...}``. Levels keep the order in which they first appear.
    within
        The name of the within-person factor, or of each, in the order of the levels.
    response
        The name for the measurements.
    id
        The column that identifies people. If there is none of that name, the rows are numbered from 1.

    Examples
    --------
    >>> cells = ["congruent_stand", "incongruent_stand", "congruent_sit", "incongruent_sit"]
    >>> long = from_wide("stroop.csv", cells, within=["congruency", "posture"], response="rt")
    >>> anova("rt ~ congruency * posture + (congruency + posture | id)", long)
    """
    source = open_source(data)
    table = source.table
    factors = [within] if isinstance(within, str) else list(within)
    levels = _levels_of_cells(cells, factors, separator)
    for name in levels:
        if (found := list(table.columns).count(name)) != 1:
            hint = "Rename one." if found else did_you_mean(str(name), table.columns).strip()
            raise DataError(
                f"the data have {'more than one' if found else 'no'} column '{name}'. {hint}".strip()
            )
    others = table.drop(columns=list(levels))
    new_names = [*factors, response]
    if taken := [name for name in new_names if name in (*others.columns, id) or new_names.count(name) > 1]:
        raise DataError(f"the name '{taken[0]}' would be used twice. Choose another in within= or response=.")
    if id not in others:
        others.insert(0, id, np.arange(1, len(table) + 1))
    elif (is_repeated := others[id].duplicated(keep=False) & others[id].notna()).any():
        with naming_file_rows(table):
            raise DataError(
                f"a wide table has one row for each person, but '{id}' is repeated in "
                f"{name_rows(table.index, is_repeated)}. To treat each row as a person, give id= a new name."
            )
    long = others.iloc[np.repeat(np.arange(len(table)), len(levels))].reset_index(drop=True)
    for name, column in zip(factors, zip(*levels.values(), strict=True), strict=True):
        long[name] = pd.Categorical(list(column) * len(table), categories=list(dict.fromkeys(column)))
    long[response] = table[list(levels)].to_numpy().ravel()
    long = declare_people(long.infer_objects(), id)
    settings = {"within": factors, "response": response, "id": id}
    return remember(long, RecordedCall("from_wide", (source, levels), settings))


def _levels_of_cells(cells: Any, factors: list[str], separator: str) -> dict[str, tuple[Any, ...]]:
    if isinstance(cells, str) or len(cells) < 2 or len(set(cells)) < len(cells):
        raise DataError(f"cells must list at least two different columns, each once, not {cells!r}.")
    if isinstance(cells, Mapping):
        levels = {
            name: tuple(given) if isinstance(given, tuple | list) else (given,)
            for name, given in cells.items()
        }
    else:
        levels = {name: tuple(str(name).split(separator)) if len(factors) > 1 else (name,) for name in cells}
    for name, given in levels.items():
        if len(given) != len(factors):
            raise DataError(
                f"column '{name}' gives the levels {given}, but needs one for each of {list_some(factors)}. "
                f"Map each column to its levels, as in {{'{name}': {tuple('…' for _ in factors)}}}."
            )
    if len(set(levels.values())) < len(levels):
        raise DataError("two of the columns have the same levels. Give each condition one column.")
    return levels
