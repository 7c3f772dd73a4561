"""Which values are missing together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..console import Printable
from ..designs.cleaning import read_column, read_labels
from ..designs.values import Mask
from ..errors import DataError, no_such_column
from ..io.sources import as_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PATTERNS_SHOWN = 25


@dataclass(frozen=True, repr=False, eq=False)
class MissingPatterns(Printable):
    """The combinations of missing values in a table. Print it, or call `plot()` or `to_frame()`.

    Attributes
    ----------
    patterns : pandas.DataFrame
        A row for each combination, the commonest first, with True where a value is missing. The columns
        run from the most complete to the least.
    rows : pandas.Series
        The number of the table's rows with each pattern.
    """

    patterns: pd.DataFrame
    rows: pd.Series

    @property
    def missing(self) -> pd.Series:
        """The number of missing values in each column."""
        return self.patterns.mul(self.rows, axis=0).sum()

    @property
    def complete(self) -> int:
        """The number of rows that lack nothing."""
        return int(self.rows[~self.patterns.any(axis=1)].sum())

    @property
    def is_monotone(self) -> bool:
        """Whether a row that lacks a column also lacks all later ones, as after dropout."""
        return bool((np.diff(self.patterns.to_numpy(int), axis=1) >= 0).all())

    def to_frame(self) -> pd.DataFrame:
        """The patterns, indexed by their number of rows."""
        return self.patterns.set_axis(pd.Index(self.rows, name="rows"))

    def plot(self) -> "Figure":
        """Draw the commonest patterns as a grid."""
        from ..plots.missing import plot_patterns

        return plot_patterns(self.to_frame(), self.missing, _PATTERNS_SHOWN)

    def __repr__(self) -> str:
        shown = self.to_frame().head(_PATTERNS_SHOWN)
        cells = np.vstack([np.where(shown, "x", "."), self.missing.astype(str)])
        table = pd.DataFrame(cells, [*map(str, shown.index), "missing"], shown.columns).rename_axis(
            columns="rows"
        )
        rarer = len(self.rows) - len(shown)
        return (
            f"{table.to_string()}\nx marks a missing value. "
            f"{self.complete} of {self.rows.sum()} rows are complete."
            + f" {rarer} rarer patterns are in to_frame()." * (rarer > 0)
            + " The patterns are monotone." * (self.is_monotone and len(self.rows) > 1)
        )


def missing_patterns(data: Any, columns: Sequence[str] | None = None) -> MissingPatterns:
    """Count the rows with each combination of missing values.

    Parameters
    ----------
    data
        A table or the path of a file. Marks such as "n/a" count as missing, as they do in a fit.
    columns
        By default all.
    """
    table = as_table(data)
    names = chosen_columns(table, columns)
    is_missing = np.column_stack([missing_cells(table[name]) for name in names])
    order = np.argsort(is_missing.sum(axis=0), kind="stable")
    packed = np.ascontiguousarray(np.packbits(is_missing[:, order], axis=1))
    _, first, counts = np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")
    patterns = pd.DataFrame(is_missing[first[commonest]][:, order], columns=[names[k] for k in order])
    return MissingPatterns(patterns, pd.Series(counts[commonest], name="rows"))


def chosen_columns(table: pd.DataFrame, columns: Sequence[str] | None) -> list[Any]:
    """Check a choice of columns, which is by default all."""
    names = list(
        dict.fromkeys(
            table.columns if columns is None else [columns] if isinstance(columns, str) else columns
        )
    )
    if not len(table) or not names:
        raise DataError("the data have no rows." if names else "there are no columns to work on.")
    for name in names:
        if name not in table.columns:
            raise DataError(no_such_column(name, table.columns))
        if isinstance(table[name], pd.DataFrame):
            raise DataError(f"the data have several columns named '{name}'. Rename them.")
    return names


def missing_cells(column: pd.Series) -> Mask:
    try:
        return read_column(column).missing
    except DataError:
        # Dates and ids such as 7 and 7b are no predictors, but can still be missing.
        return read_labels(column).missing
