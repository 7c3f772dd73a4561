"""A table's columns as values, and the memory that lets new data be encoded as the fitted data were."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import DataError, list_some, no_such_column
from ..formula import Expression, Name, names_in
from ..formula.syntax import unbracket
from ..io.column_types import tidy_cell
from ..io.lists import items_of
from .cleaning import number_in, read_column, read_labels, refuse_variants, spelling_key, take_an_item
from .contrasts import Coding
from .values import Basis, Factor, Mask, Numbers, Value, factor_of


class ColumnIndex:
    """Finds a table's columns by the names that formulas give them."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.names = [tidy_cell(str(label)) for label in table.columns]
        self._index_names = list(table.index.names)
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            self._positions.setdefault(name, []).append(position)

    def __contains__(self, name: str) -> bool:
        return tidy_cell(name) in self._positions

    def find(self, node: Name) -> int:
        """Give the position of a column, or explain why there is none."""
        positions = self._positions.get(tidy_cell(node.name), [])
        if len(positions) > 1:
            raise DataError(f"the data have {len(positions)} columns named '{node.name}'. Rename them.")
        if positions:
            return positions[0]
        unquoted = [name for name in self.names if node.name in name and name in node.span.source]
        if unquoted and str(Name(unquoted[0])).startswith("`"):
            hint = f" Write `{unquoted[0]}` with its backticks."
        elif node.name in self._index_names:
            hint = " It is in the index: call reset_index() on the table."
        else:
            hint = ""
        raise node.error(no_such_column(node.name, self.names, hint))


class Scope(ABC):
    """What a function of the formula language sees of the table that it is evaluated on.

    Whatever depends on the whole table, such as a mean, knots or levels, goes into `memory`.
    A scope that is given another's memory treats its table as new data and encodes it in the same way.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        columns: ColumnIndex,
        memory: dict[Hashable, Any] | None = None,
        whole: pd.DataFrame | None = None,
    ) -> None:
        self.table = table
        self.columns = columns
        self.is_new = memory is not None
        self.memory = dict(memory or {})
        self._whole = table if whole is None else whole  # the same columns, before any exclusion
        self._values: dict[Hashable, Value] = {}
        self.codings: Mapping[str, Coding] = {}  # by column, as are
        self.measurement_errors: Mapping[str, Expression] = {}

    def chosen_coding(self, node: Expression) -> Coding | None:
        """What `contrasts` gives the one column that an expression reads."""
        names = [name for name in names_in(node) if name in self.columns]
        return self.codings.get(names[0]) if len(names) == 1 else None

    def coding_of(self, node: Expression, factor: Factor) -> tuple[Coding, str | None]:
        return factor.contrast or (
            self.chosen_coding(node) or ("poly" if factor.ordered else "treatment"),
            None,
        )

    def remember[T](self, key: Hashable, learn: Callable[[], T]) -> T:
        """Learn something from the fitted table, or recall it for new data."""
        if key not in self.memory:
            self.memory[key] = learn()
        return self.memory[key]

    def value(self, node: Expression) -> Value:
        """Evaluate an expression as whatever it holds."""
        if node not in self._values:
            with np.errstate(all="ignore"):
                value = self._compute(node)
            if isinstance(value, Factor) and not isinstance(node, Name):
                value = self._align((node, "levels"), value)
            self._values[node] = value
        return self._values[node]

    def single(self, node: Expression) -> Numbers | Factor:
        """Evaluate an expression that must give one column."""
        value = self.value(node)
        if isinstance(value, Basis):
            raise node.error("this gives several columns, so it can only be a term of a formula.")
        return value

    def measured(self, node: Expression) -> Numbers | Factor:
        """Evaluate one column, reading text that holds only numbers as numbers."""
        value = self.single(node)
        if isinstance(value, Factor) and value.is_text:
            numbers = [number_in(level) for level in value.levels]
            if not np.isnan(numbers).any():
                return Numbers(value.by_level(numbers, np.nan))
        return value

    def numbers(self, node: Expression) -> Floats:
        """Evaluate an expression that must give numbers."""
        value = self.measured(node)
        if isinstance(value, Factor):
            found = list_some([repr(level) for level in value.levels])
            found += f". {take_an_item(node.text)}"[:-1] * any(map(items_of, value.levels))
            raise DataError(
                f"numbers are needed, but '{node.text}' holds the labels {found}.\n{node.span.underline()}"
            )
        return value.values

    def labels(self, node: Expression, *, checked: bool = True) -> Factor:
        """Evaluate an expression as names. Unless `checked`, levels may differ by case alone."""
        node = unbracket(node)
        key = (node, "labels")
        if key not in self._values:
            if isinstance(node, Name) and node.name in self.columns:
                factor = read_labels(self.raw(node), self.memory[key].levels if key in self.memory else ())
            else:
                factor = factor_of(self.single(node))
            self._values[key] = self._align(key, factor)
        labels = self._values[key]
        assert isinstance(labels, Factor)
        if checked and labels.is_text and not self.is_new and isinstance(node, Name):
            refuse_variants(node, labels.levels)
        return labels

    @abstractmethod
    def constants(self, node: Expression) -> list[Any]:
        """Evaluate an option, such as `3`, `"b2"` or `c(1, 2)`, which is the same for every row."""

    def raw(self, node: Name) -> pd.Series:
        """Give a column as the table holds it."""
        return self.table.iloc[:, self.columns.find(node)]

    def holds_numbers(self, node: Expression) -> bool:
        """Tell whether an expression gives numbers, without judging any text in a column."""
        if isinstance(node, Name) and node.name in self.columns:
            is_numeric = pd.api.types.is_numeric_dtype(column := self.raw(node)) or column.dtype.kind == "b"
            return self.remember((node, "is numeric"), lambda: bool(is_numeric))
        return isinstance(self.value(node), Numbers)

    def rows_marked(self, node: Expression, marks: list[str]) -> Mask:
        """Find the rows in which a column holds one of these texts."""
        if not isinstance(node, Name):
            return np.zeros(len(self.table), dtype=bool)
        return self.raw(node).astype(str).str.strip().isin(marks).to_numpy()

    def repeat(self, value: float | bool | str) -> Numbers | Factor:
        """Give every row the same value."""
        rows = len(self.table)
        if isinstance(value, str):
            return Factor(np.broadcast_to(np.intp(0), rows), (tidy_cell(value),), is_text=True)
        return Numbers(np.broadcast_to(np.float64(value), rows), isinstance(value, bool))

    @abstractmethod
    def _compute(self, node: Expression) -> Value: ...

    def _column(self, node: Name) -> Numbers | Factor:
        kind = self.memory.get((node, "kind"))
        if kind == "factor":
            return self.labels(node)
        column = self.raw(node)
        if kind and isinstance(column.dtype, pd.CategoricalDtype):
            column = column.astype(object)
        value = read_column(column, self._whole.iloc[:, self.columns.find(node)])
        if kind is None:
            is_logical = isinstance(value, Numbers) and value.logical
            found = "factor" if isinstance(value, Factor) else "logical" if is_logical else "numbers"
            self.memory[node, "kind"] = found
            return self.labels(node) if isinstance(value, Factor) else value
        numbers = (
            value.values
            if isinstance(value, Numbers)
            else value.by_level(map(number_in, value.levels), np.nan)
        )
        is_wrong = ~value.missing & (~np.isin(numbers, (0, 1)) if kind == "logical" else np.isnan(numbers))
        if is_wrong.any():
            raise DataError(
                f"'{node.name}' held {'TRUE and FALSE' if kind == 'logical' else kind} in the fitted data, "
                f"but the new data have {list_some(column[is_wrong].unique().tolist())}."
            )
        return Numbers(numbers, kind == "logical")

    def _align(self, key: Hashable, factor: Factor) -> Factor:
        """Give new data the fitted levels in their order, followed by any others."""
        fitted = self.remember(key, lambda: factor.take([]))
        if not self.is_new:
            return factor
        known = fitted.levels
        # A level is the same whether it comes as 1 or "01", or as "s1" for a fitted "S1".
        exact, by_spelling = set(known), {spelling_key(level): level for level in known}
        if len(by_spelling) == len(known):
            names = [x if x in exact else by_spelling.get(spelling_key(x), x) for x in factor.levels]
            factor = factor.renamed(names)
        factor = factor.with_levels(
            [*known, *(level for level in factor.used().levels if level not in exact)]
        )
        return replace(fitted, codes=factor.codes, levels=factor.levels)
