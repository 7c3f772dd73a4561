"""A table's columns as the chained equations see them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import DataError, Error, did_you_mean, list_some, name_rows, warn
from ..matrices.cleaning import read_column, read_labels, refuse_variants
from ..matrices.values import Codes, Factor, Mask, Numbers, factor_of
from ..reading.reshaping import person_columns
from .patterns import missing_cells

METHODS = ("normal", "pmm", "logistic")
MAX_LEVELS = 30
_FEW_VALUES = 12  # numbers with no more different values are a rating scale or a small count
_MOST_SKEW = 1.0
_FEWEST_FOR_NORMAL = 20  # from fewer observed values, normal draws stray far beyond their range


@dataclass(frozen=True)
class Variable:
    name: Any
    values: Floats  # numbers, or positions among the levels that occur; NaN where missing
    seen: Mask
    method: str
    is_labelled: bool  # the values are positions

    def as_predictors(self, values: Floats) -> Floats:
        """Indicators of all levels but the first, or the standardised numbers."""
        known = self.values[self.seen]
        if self.method == "logistic":
            return (values[:, None] == np.arange(1, known.max() + 1)).astype(float)
        return ((values - known.mean()) / (known.std() or 1.0))[:, None]

    def completed(self, column: pd.Series, values: Floats) -> pd.Series:
        """The user's column with `values` where it was missing, in its own type if that can hold them."""
        if self.is_labelled:
            examples = np.flatnonzero(self.seen)[np.unique(self.values[self.seen], return_index=True)[1]]
            rows = np.where(self.seen, np.arange(len(column)), examples[values.astype(np.intp)])
            return column.iloc[rows].set_axis(column.index)
        keeps_type = pd.api.types.is_integer_dtype(column) and not (values % 1).any()
        return pd.Series(values, column.index).astype(column.dtype if keeps_type else float)


def read_variables(table: pd.DataFrame, names: Sequence[Any], methods: Mapping[Any, str]) -> list[Variable]:
    """Read the columns that can be imputed or can predict. Complete ids and dates are passed over."""
    variables, unused = [], []
    for name in names:
        column = table[name]
        if (is_missing := missing_cells(column)).all():
            raise DataError(
                f"'{name}' has no observed value to impute from. Drop it, or leave it out of columns=."
            )
        is_date = column.dtype.kind in "mM"
        value = read_labels(column) if is_date else read_column(column)
        if isinstance(value, Factor) and (is_date or len(value.used().levels) > MAX_LEVELS):
            if is_missing.any():
                raise DataError(
                    f"'{name}' cannot be imputed: it holds dates, "
                    f"or more than {MAX_LEVELS} different labels. "
                    "Name the columns to use with columns=."
                )
            unused += [name] * (not is_date and len(value.used().levels) < len(column))
            continue
        variables.append(_variable(column, value, methods.get(name)))
    if unused:
        warn(
            f"{list_some(map(repr, unused))} has more than {MAX_LEVELS} labels, "
            "so the imputation does not use "
            "it. If it names the participants, give it as group=."
        )
    return variables


def _variable(column: pd.Series, value: Numbers | Factor, method: str | None) -> Variable:
    name, seen = column.name, ~value.missing
    allowed: tuple[str, ...]
    if isinstance(value, Factor):
        if value.is_text:
            refuse_variants(name, value.levels)
        allowed = ("pmm", "logistic") if value.ordered and len(value.used().levels) > 2 else ("logistic",)
    else:
        if (is_infinite := np.isinf(value.values)).any():
            raise DataError(
                f"'{name}' is infinite in {name_rows(column.index, is_infinite)}. Correct those rows."
            )
        allowed = _methods_for(value.values[seen])
    if method is not None and method not in allowed:
        hint = did_you_mean(str(method), METHODS) if method not in METHODS else ""
        raise Error(f"'{name}' cannot be imputed by {method!r}.{hint} It takes {' or '.join(allowed)}.")
    method = method or allowed[0]
    if not seen.all() and column[seen].nunique() == 1:
        warn(f"'{name}' has one observed value, which fills its gaps. If a blank means no, recode it first.")
    if isinstance(value, Numbers) and method != "logistic":
        return Variable(name, value.values, seen, method, False)
    return Variable(name, np.where(seen, factor_of(value).used().codes, np.nan), seen, method, True)


def _methods_for(known: Floats) -> tuple[str, ...]:
    """The methods that suit some numbers, the default first."""
    count = len(np.unique(known))
    if count <= 2:
        return ("logistic",)
    if count <= _FEW_VALUES and 2 * count <= len(known):
        return ("pmm", "normal", "logistic")
    skew = np.mean(((known - known.mean()) / known.std()) ** 3)
    is_normal = abs(skew) <= _MOST_SKEW and len(known) >= _FEWEST_FOR_NORMAL
    return ("normal", "pmm") if is_normal else ("pmm", "normal")


def find_group(table: pd.DataFrame) -> Any:
    """The column that by its name tells participants apart, if they have several rows."""
    return next((name for name in person_columns(table) if table[name].dropna().duplicated().any()), None)


def read_group(column: pd.Series) -> Codes:
    group = read_labels(column).used()
    if group.missing.any():
        rows = name_rows(column.index, group.missing)
        raise DataError(f"the group '{column.name}' is missing in {rows}. Fill in or remove those rows.")
    if group.is_text:
        refuse_variants(column.name, group.levels)
    return group.codes
