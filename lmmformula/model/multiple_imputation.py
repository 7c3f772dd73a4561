"""One model for several completed tables: the same encoding, centres and parameters in each."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError
from ..imputation.analysis import refuse_mi
from ..imputation.supported_analyses import refuse_unsupported
from ..io.sources import as_table
from .structure import Structure

_REMEDY = "A list must hold completed versions of one table. To stack different tables, use pandas.concat."


def completed_tables(data: Sequence[Any]) -> list[pd.DataFrame]:
    """Read a list of tables, which must have the same rows and columns."""
    if not data:
        raise DataError("the list of tables is empty.")
    tables = [as_table(item) for item in data]
    for number, table in enumerate(tables[1:], 2):
        if len(table) != len(tables[0]) or not table.columns.equals(tables[0].columns):
            raise DataError(f"table {number} has other rows or columns than the first. {_REMEDY}")
    return tables


def check_completed(
    formula: str | Sequence[str], structures: Sequence[Structure], tables: Sequence[pd.DataFrame]
) -> None:
    """Refuse tables that are different data, give the model different parameters, or cannot support it."""
    first = structures[0]
    for number, structure in enumerate(structures[1:], 2):
        if _parameters(structure) != _parameters(first):
            raise DataError(
                f"table {number} has other groups or response categories than the first. {_REMEDY}"
            )
    refuse_mi(first.design.formulas)
    sources, imputed = [structure.design.source for structure in structures], {}
    for name in sources[0].columns:
        cells = [source[name].to_numpy(object, na_value=None) for source in sources]
        imputed[name] = np.logical_or.reduce([other != cells[0] for other in cells[1:]])
        if imputed[name].all() and not all(_is_recomputed(sources[0][name], x[name]) for x in sources[1:]):
            raise DataError(f"'{name}' differs between the tables in every row. {_REMEDY}")
    refuse_unsupported(formula, tables, first.design.kept, imputed)


def _is_recomputed(first: pd.Series, other: pd.Series) -> bool:
    """A person's mean or a z score changes in every row when some values are imputed, but not by much."""
    if not (pd.api.types.is_float_dtype(first) and pd.api.types.is_float_dtype(other)):
        return False
    change = other.to_numpy(float, na_value=np.nan) - first.to_numpy(float, na_value=np.nan)
    return bool(abs(np.nanmean(change)) < 0.5 * first.std() and np.nanstd(change) < 1.1 * first.std())


def with_pooling_note(structure: Structure, count: int) -> Structure:
    note = (
        f"The draws are pooled over {count} completed tables. R-hat, "
        "ESS and divergences are the worst of any "
        "one table. Predictions for the fitted rows use the first table."
    )
    return replace(structure, outcome=replace(structure.outcome, notes=(*structure.outcome.notes, note)))


def _parameters(structure: Structure) -> tuple[Any, ...]:
    outcome = structure.outcome
    groups = [(grouping.name, grouping.levels) for grouping in structure.groupings]
    return groups, outcome.labels, outcome.thresholds, repr(outcome.settings)
