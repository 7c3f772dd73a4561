"""Single columns and exclusions, for models and the classical tests alike."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from ..errors import DataError, FormulaError, name_rows
from ..formula import Call, Expression, Literal, Name, parse_expression
from .cleaning import read_labels, refuse_variants
from .factor_functions import FACTOR_ARGUMENTS
from .frames import Frame
from .records import Column
from .special_calls import refuse_special
from .values import Basis, Codes, Factor, Mask, Numbers, Value, to_series

type Exclude = Mapping[str, str] | Sequence[str] | str | None
# By reason: how many rows a missing value got removed, and the positions of all those that lack one.
type Undecided = Mapping[str, tuple[int, Codes]]


def evaluate_column(text: str, table: pd.DataFrame) -> Column:
    """Evaluate a column's name or an expression. Missing values stay; infinite ones are an error."""
    frame = Frame(table)
    node = Name(text) if isinstance(text, str) and text in frame.columns else parse_expression(text)
    refuse_special(node)
    frame.columns.read_by([node])
    value = frame.measured(node)
    refuse_undefined(frame, node, value, np.ones(len(table), dtype=bool))
    return Column(text, to_series(value.used() if isinstance(value, Factor) else value, table.index, text))


def as_factor(series: pd.Series) -> pd.Series:
    """Read a column as `factor()` does: a categorical of the levels that occur, in R's order."""
    factor = read_labels(series).used()
    if factor.is_text:
        refuse_variants(series.name, factor.levels)
    return to_series(factor, series.index, series.name)


def parse_exclusions(exclude: Exclude) -> dict[str, Expression]:
    """Parse each reason's condition. A condition without a reason is its own."""
    if exclude is None:
        return {}
    conditions = [exclude] if isinstance(exclude, str) else exclude
    if isinstance(conditions, Mapping):
        return {str(reason): parse_expression(text) for reason, text in conditions.items()}
    if not isinstance(conditions, list | tuple):
        raise FormulaError('exclude maps a reason to a condition, as in {"anticipations": "rt < 0.15"}.')
    return {str(text): parse_expression(text) for text in conditions}


def apply_exclusions(table: pd.DataFrame, exclude: Exclude) -> tuple[pd.DataFrame, dict[str, int], list[str]]:
    """Remove the rows that meet each condition in turn. Gives their counts by reason, and notes."""
    keep, counts, undecided = rows_not_excluded(table, parse_exclusions(exclude))
    return (table if keep.all() else table[keep]), counts, list(describe_undecided(undecided, keep))


def rows_not_excluded(
    table: pd.DataFrame, conditions: Mapping[str, Expression]
) -> tuple[Mask, dict[str, int], Undecided]:
    """Apply each condition to the rows that earlier ones left.

    As in pandas, with a missing value `!=` is true and the other comparisons are false.
    """
    keep = np.ones(len(table), dtype=bool)
    if table.empty:
        raise DataError("the data have no rows.")
    counts, undecided = {}, {}
    for reason, condition in conditions.items():
        refuse_special(condition)
        columns = table.iloc[:, Frame(table).columns.read_by([condition])]
        value = Frame(columns[keep], whole=columns).measured(condition)
        if isinstance(value, Factor) or not np.isin(value.values[~value.missing], (0, 1)).all():
            raise condition.error(f"the condition for '{reason}' must be true or false, as rt < 0.15 is.")
        is_met = value.values == 1
        if value.missing.any():
            is_met = Frame(columns[keep], whole=columns, compares_missing=True).numbers(condition) == 1
            undecided[reason] = int(is_met[value.missing].sum()), np.flatnonzero(keep)[value.missing]
        counts[reason] = int(is_met.sum())
        keep[keep] = ~is_met
        if not keep.any():
            raise DataError(
                f"excluding '{reason}' ({condition.text}) leaves no rows. A condition names the rows to "
                "remove, in the data's own units."
            )
    return keep, counts, undecided


def describe_undecided(undecided: Undecided, kept: Mask) -> Iterator[str]:
    for reason, (removed, rows) in undecided.items():
        for count, fate in ((removed, "removed"), (int(kept[rows].sum()), "kept")):
            if count:
                subject, verb = ("1 row lacks", "was") if count == 1 else (f"{count:,} rows lack", "were")
                yield f"{subject} a value that the exclusion '{reason}' reads, and {verb} {fate}."


def refuse_undefined(
    frame: Frame, node: Expression, value: Value, rows: Mask, *, finite: bool = True
) -> None:
    """Refuse infinite values, and those like log(-1) that would otherwise pass for missing."""
    index = frame.table.index
    if isinstance(value, Factor):
        is_infinite = np.zeros_like(rows)
    elif isinstance(value, Basis):
        is_infinite = ~np.isfinite(value.rows).all(axis=1)[value.codes] & ~value.missing
    else:
        is_infinite = np.isinf(value.values)
    if finite and (is_infinite & rows).any():
        where = name_rows(index, is_infinite & rows)
        raise DataError(f"'{node.text}' is infinite in {where}. Correct or exclude those rows.")
    is_undefined = value.missing & rows
    if isinstance(node, Name) or not is_undefined.any() or _makes_missing(node):
        return
    for name in frame.columns.names_read(node):
        is_undefined &= ~_missing_in(frame, name)
    if is_undefined.any():
        raise DataError(
            f"'{node.text}' is undefined in {name_rows(index, is_undefined)}, where no value is missing. "
            "Change the formula, or correct or exclude those rows."
        )


def _makes_missing(node: Expression) -> bool:
    """Whether rows are left out on purpose: by `NA`, an empty list, or listing only some levels."""
    return any(
        (isinstance(x, Call) and x.function in ("factor", "ordered") and "levels" in x.bind(FACTOR_ARGUMENTS))
        or (isinstance(x, Call) and x.function in ("first", "last"))
        or (isinstance(x, Literal) and x.spelling == "NA")
        for x in node.walk()
    )


def _missing_in(frame: Frame, name: Name) -> Mask:
    value: Numbers | Factor = (
        frame.single(name) if frame.holds_numbers(name) else frame.labels(name, checked=False)
    )
    return value.missing
