"""Take the columns that a simple test needs from a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..designs import apply_exclusions, as_factor, evaluate_column
from ..designs.special_calls import is_special
from ..errors import DataError, FormulaError, list_some, name_rows
from ..formula import Expression, Formulas, Name, Prefix, parse_expression, parse_formulas
from ..formula.terms import Terms, expand
from ..io.sources import as_table
from .array_inputs import as_counts, note_missing

_MOST_CELLS = 1_000_000


@dataclass(frozen=True)
class Simple:
    """A formula with one response and nothing but terms on its right."""

    formulas: Formulas
    terms: Terms

    @property
    def response(self) -> str:
        return spell(self.formulas.response[0])

    @property
    def predictors(self) -> list[str]:
        return [spell(node) for node in self.terms.variables]


def spell(node: Expression) -> str:
    """Give a column's bare name, or an expression as it was written."""
    return node.name if isinstance(node, Name) else node.text


def read_formula(formula: str, columns: Sequence[Any] = (), *, groups: str | None = None) -> Simple:
    """Parse a test's formula. Group terms are refused with the advice in `groups`, if that is given."""
    formulas = parse_formulas(formula)
    if (
        formulas.parameters != ("mu",)
        or formulas.nonlinear
        or formulas.response_terms
        or formulas.response[1:]
    ):
        raise formulas.left.error(
            "this test takes one formula with one plain response. For more, use lmm.fit."
        )
    used = {node.name for node in formulas.left.walk() if isinstance(node, Name)}
    terms = expand(formulas.linear["mu"], [str(name) for name in columns if name not in used] or ["."])
    for node in filter(is_special, terms.variables):
        raise node.error(f"this test cannot estimate a {node.function}() term. Use lmm.fit.")
    if terms.offsets:
        raise terms.offsets[0].error("this test takes no offset. Subtract it from the response.")
    if terms.bars and groups:
        raise terms.bars[0].written.error(f"this test takes no group terms. {groups}")
    return Simple(formulas, terms)


def is_formula(text: Any, table: pd.DataFrame) -> bool:
    """Tell a formula from a column's name or an expression."""
    return isinstance(text, str) and "~" in text and text not in table


def open_table(data: Any, exclude: Mapping[str, str] | None) -> tuple[pd.DataFrame, list[str]]:
    """Give the rows that are not excluded, and a sentence on those that are."""
    whole = as_table(data)
    table, counts, notes = apply_exclusions(whole, exclude)
    reasons = ", ".join(f"{count:,} ({reason})" for reason, count in counts.items())
    return table, [f"Of {len(whole):,} rows, these were excluded: {reasons}.", *notes] if counts else []


def column(table: pd.DataFrame, text: Any) -> pd.Series:
    """Evaluate a column's name or an expression."""
    if not isinstance(text, str | int):
        raise DataError(f"with data=, name each column in a string; do not pass a {type(text).__name__}.")
    return evaluate_column(str(text), table).values


def numbers(table: pd.DataFrame, text: Any, advice: str = "") -> pd.Series:
    """Evaluate measurements."""
    return as_measurements(column(table, text), advice)


def as_measurements(values: pd.Series, advice: str = "") -> pd.Series:
    """Refuse labels where numbers are needed."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        labels = list_some([repr(level) for level in values.cat.categories])
        raise DataError(f"'{values.name}' must hold numbers, but holds the labels {labels}. {advice}".strip())
    return values.astype(float)


def labels(table: pd.DataFrame, text: str) -> pd.Series:
    """Evaluate a factor, whose levels may be numbers."""
    return as_factor(table[text] if list(table.columns).count(text) == 1 else column(table, text))


def complete_rows(columns: Mapping[str, pd.Series]) -> tuple[pd.DataFrame, list[str]]:
    """Join columns, drop the rows that lack a value and the levels that go with them, and count those."""
    frame = pd.DataFrame({name: values.array for name, values in columns.items()})
    is_complete = frame.notna().all(axis=1).to_numpy()
    if not is_complete.any():
        raise DataError(f"too few values: no row has all of {list_some([v.name for v in columns.values()])}.")
    frame = frame[is_complete]
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].cat.remove_unused_categories()
    return frame, note_missing(is_complete, "rows")


def read_outcomes(text: str, data: Any, exclude: Mapping[str, str] | None) -> tuple[Floats, str, list[str]]:
    """Give each row's outcome as 0, 1 or NaN, what a 1 stands for, and notes."""
    table, notes = open_table(data, exclude)
    values = column(table, text)
    if not isinstance(values.dtype, pd.CategoricalDtype) and values.dropna().isin([0, 1]).all():
        event = f"rows in which {text} is 1 or true" if text in table else f"rows with {text}"
        return values.to_numpy(float), event, notes
    factor = as_factor(values)
    levels = list(factor.cat.categories)
    if len(levels) != 2:
        example = f"{Name(text) if text in table else text} == {levels[-1]!r}"
        raise DataError(
            f"'{text}' must have two levels, but has {len(levels)}: {list_some(levels)}. "
            f'Name the one to count, as in "{example}".'
        )
    outcomes = np.where(factor.isna(), np.nan, factor.cat.codes)
    return outcomes, f"rows in which {text} is {levels[1]}, not {levels[0]}", notes


def cross_tabulate(
    formula: Any, data: Any, exclude: Mapping[str, str] | None
) -> tuple[pd.DataFrame, list[str]]:
    """Count the rows, or add up the counts, in each cell of `~ row + column` or `count ~ row + column`."""
    table, notes = open_table(data, exclude)
    usage = "write '~ row + column' for a row per observation, or 'count ~ row + column'."
    if not is_formula(formula, table):
        raise FormulaError(f"with data=, {usage}")
    node = parse_expression(formula)
    simple = None if isinstance(node, Prefix) else read_formula(formula, table.columns)
    terms = simple.terms if simple else expand(node.children[0], list(map(str, table.columns)))
    if len(terms.variables) != 2 or terms.bars:
        raise node.error(f"the table needs exactly two factors: {usage}")
    rows, columns = (labels(table, spell(variable)) for variable in terms.variables)
    frame, missing = _counted(table, simple, row=rows, column=columns)
    sizes = frame["row"].nunique(), frame["column"].nunique()
    if min(sizes) < 2 or sizes[0] * sizes[1] > _MOST_CELLS:
        raise DataError(
            f"'{rows.name}' has {sizes[0]:,} levels and '{columns.name}' has {sizes[1]:,}. "
            f"A table needs at least 2 of each, and at most {_MOST_CELLS:,} cells."
        )
    counts = frame.groupby(["row", "column"], observed=False)["count"].sum().unstack()
    counts = counts.rename(index=lambda x: f"{rows.name} = {x}", columns=lambda x: f"{columns.name} = {x}")
    return counts, notes + missing


def names_for_wide(formula: str) -> tuple[str, str]:
    """Give the names that a formula uses for the response and for the people."""
    simple = read_formula(formula)
    response = next(node.name for node in simple.formulas.left.walk() if isinstance(node, Name))
    return response, spell(simple.terms.bars[0].group[0]) if simple.terms.bars else "id"


def count_categories(
    text: Any, data: Any, exclude: Mapping[str, str] | None
) -> tuple[dict[str, float], list[str]]:
    """Count the rows in each level of a column, or add up the counts of `count ~ category`."""
    table, notes = open_table(data, exclude)
    simple = read_formula(text, table.columns) if is_formula(text, table) else None
    if not isinstance(text, str) or (simple and len(simple.predictors) != 1):
        raise FormulaError("with data=, name the column of categories, or write 'count ~ category'.")
    category = labels(table, simple.predictors[0] if simple else text)
    frame, missing = _counted(table, simple, category=category)
    # A level that was declared, as by a value label, but never seen has a count of 0.
    declared = getattr(
        getattr(table.get(str(category.name)), "dtype", None), "categories", category.cat.categories
    )
    counts = frame.groupby("category", observed=True)["count"].sum().to_dict()
    return dict.fromkeys(map(str, declared), 0.0) | counts, notes + missing


def _counted(
    table: pd.DataFrame, simple: Simple | None, **factors: pd.Series
) -> tuple[pd.DataFrame, list[str]]:
    """Give the complete rows with a `count` each, which is the formula's response or else 1."""
    weights = numbers(table, simple.response) if simple else pd.Series(1.0, table.index, name="a count")
    is_uncounted = weights.isna().to_numpy() & np.all([x.notna() for x in factors.values()], axis=0)
    if is_uncounted.any():
        cell = " and ".join(f"{x.name} = {x[is_uncounted].iloc[0]}" for x in factors.values())
        raise DataError(
            f"the count '{weights.name}' is missing for {cell}, in {name_rows(table.index, is_uncounted)}. "
            "Fill it in, with 0 if there were none."
        )
    frame, missing = complete_rows(factors | {"count": weights})
    as_counts(frame["count"], f"'{weights.name}'")
    return frame, missing
