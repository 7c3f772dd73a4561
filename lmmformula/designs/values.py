"""What an expression gives for each row of a table: numbers, a factor, or several columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..arrays import Floats
from .collation import collation_key
from .contrasts import Coding

type Codes = NDArray[np.intp]
type Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Numbers:
    """Numbers, or truth values as 0 and 1. NaN is missing."""

    values: Floats
    logical: bool = False

    @property
    def missing(self) -> Mask:
        return np.isnan(self.values)

    def take(self, rows: Any) -> Self:
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class Factor:
    """Each row's position in `levels`, or -1 where it is missing."""

    codes: Codes
    levels: tuple[str, ...]
    ordered: bool = False
    is_text: bool = False  # nobody chose the levels or their order
    contrast: tuple[Coding, str | None] | None = None  # the coding, and treatment's reference level

    @property
    def missing(self) -> Mask:
        return self.codes < 0

    def take(self, rows: Any) -> Self:
        return replace(self, codes=self.codes[rows])

    def by_level(self, values: Any, missing: Any) -> NDArray[Any]:
        """Give each row the value of its level."""
        return np.array([*values, missing])[self.codes]

    def with_levels(self, levels: Sequence[str]) -> Self:
        """Match the rows to other levels by name. Rows of a level that is left out become missing."""
        if tuple(levels) == self.levels:
            return self
        position = {level: i for i, level in enumerate(levels)}
        codes = self.by_level((position.get(level, -1) for level in self.levels), -1)
        return replace(self, codes=codes, levels=tuple(levels))

    def renamed(self, names: Sequence[str]) -> Self:
        """Rename the levels, merging those that get the same name."""
        return replace(self, levels=tuple(names)).with_levels(list(dict.fromkeys(names)))

    def sorted(self) -> Self:
        """Put the levels in R's alphabetical order."""
        return self.with_levels(sorted(self.levels, key=collation_key))

    def used(self) -> Self:
        """Drop the levels that no row has."""
        counts = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]
        return self.with_levels([level for level, count in zip(self.levels, counts, strict=True) if count])


@dataclass(frozen=True)
class Basis:
    """Several columns from one variable, such as a spline: row `i` is `rows[codes[i]]`."""

    codes: Codes
    rows: Floats
    suffixes: tuple[str, ...]

    @property
    def missing(self) -> Mask:
        return self.codes < 0

    def take(self, rows: Any) -> Self:
        return replace(self, codes=self.codes[rows])


type Value = Numbers | Factor | Basis


def level_name(value: Any) -> str:
    """Spell a value as a level: 2.0 is "2" and True is "TRUE"."""
    if isinstance(value, bool | np.bool_):
        return str(value).upper()
    if isinstance(value, float | np.floating):
        number = float(str(value))  # a 32-bit 0.1 stays 0.1
        return str(int(number)) if number.is_integer() else f"{number:.15g}"
    return str(value)


def factor_of(value: Numbers | Factor) -> Factor:
    """Make each distinct number a level, in rising order."""
    if isinstance(value, Factor):
        return value
    if value.logical:
        return Factor(np.nan_to_num(value.values, nan=-1).astype(np.intp), ("FALSE", "TRUE"))
    codes, numbers = pd.factorize(value.values, sort=True)
    return Factor(codes, ()).renamed([level_name(number) for number in numbers.tolist()])


def distinct_rows(codes: Sequence[Codes], rows: int) -> tuple[Codes, Codes]:
    """Find the distinct combinations of codes: each row's combination, and one row of each."""
    index, size = np.zeros(rows, dtype=np.intp), 1
    for column in codes:
        count = int(column.max(initial=0)) + 2
        if size * count >= 2**62:
            index, size = pd.factorize(index)[0], rows
        index, size = index * count + (column + 1), size * count
    index, combinations = pd.factorize(index)
    examples = np.empty(len(combinations), dtype=np.intp)
    examples[index] = np.arange(rows)
    return index, examples


def crossed(factors: Sequence[Factor], separator: str) -> Factor:
    """Make a level of each combination that occurs, with the first factor varying fastest."""
    if len(factors) == 1:
        return factors[0]
    index, examples = distinct_rows([factor.codes for factor in factors], len(factors[0].codes))
    cells = np.array([factor.codes[examples] for factor in factors])
    order = [i for i in np.lexsort(cells) if cells[:, i].min() >= 0]
    # Two cells must never share a name, as ("a_b", "c") and ("a", "b_c") would.
    parts = [[factor.levels[code] for code in cells[i, order]] for i, factor in enumerate(factors)]
    names = [separator.join(cell) for cell in zip(*parts, strict=True)]
    if len(set(names)) < len(names):
        names = [repr(cell) for cell in zip(*parts, strict=True)]
    position = np.full(len(examples), -1, dtype=np.intp)
    position[order] = np.arange(len(order))
    return Factor(position[index], tuple(names))


def to_series(value: Numbers | Factor, index: pd.Index, name: Any) -> pd.Series:
    """Label a value. Truth values stay 0, 1 and NaN if any is missing."""
    if isinstance(value, Factor):
        data = pd.Categorical.from_codes(value.codes, pd.Index(value.levels, dtype=str), value.ordered)
        return pd.Series(data, index=index, name=name)
    is_boolean = value.logical and not value.missing.any()
    return pd.Series(value.values.astype(bool if is_boolean else float), index=index, name=name, copy=False)
