"""The variables that a partial correlation holds constant."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import DataError
from .array_inputs import unit_of
from .table_inputs import column

_MOST_LEVELS = 100
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Controls:
    names: tuple[str, ...]
    columns: Floats  # a row for each row of the table; a factor has a column for each level

    def remove_from(self, pair: Floats, rows: np.ndarray, names: Sequence[str]) -> tuple[Floats, int]:
        """Give the residuals of a pair's columns, from these rows, and the degrees of freedom used."""
        both = np.column_stack([self.columns[rows], pair])
        both = both / [unit_of(x) for x in both.T]
        both -= both.mean(axis=0)
        both /= np.linalg.norm(both, axis=0).clip(_ROUNDING**2)
        weights, _, used, _ = np.linalg.lstsq(both[:, :-2], both[:, -2:], rcond=_ROUNDING)
        if len(pair) < used + 3:
            raise DataError(
                f"too few values: these controls need at least {used + 3} complete rows, not {len(pair)}."
            )
        residuals = both[:, -2:] - both[:, :-2] @ weights
        for name, left in zip(names, np.linalg.norm(residuals, axis=0), strict=True):
            if left < 10 * _ROUNDING:
                raise DataError(
                    f"'{name}' is constant, or follows from the controls, so nothing is left to correlate."
                )
        return residuals, int(used)


def read_controls(table: pd.DataFrame, control: Sequence[str]) -> Controls:
    names = tuple(dict.fromkeys(map(str, control)))
    parts = []
    for name in names:
        values = column(table, name)
        if not isinstance(values.dtype, pd.CategoricalDtype):
            parts.append(values.to_numpy(float)[:, None])
            continue
        if (count := len(values.cat.categories)) > _MOST_LEVELS:
            raise DataError(
                f"the control '{name}' has {count:,} levels. For so many groups, use lmm.fit with (1 | "
                f"{name})."
            )
        parts.append(np.where(values.isna().to_numpy()[:, None], np.nan, np.eye(count)[values.cat.codes]))
    return Controls(names, np.hstack(parts))
