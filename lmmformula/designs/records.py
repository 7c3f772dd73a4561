"""What a set of formulas and a table become: plain arrays with their names."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..formula import Call

HIDDEN = "`"  # begins the names of the model's own covariates and predictors; no user's name can hold it


class SpecialCoefficient(str):
    """The name of a special term's column, whose draws have a `prefix` other than b."""

    prefix: str


@dataclass(frozen=True)
class Matrix:
    """A model matrix stored once per cell: row `i` of the table is `values[index[i]]`."""

    names: tuple[str, ...]  # as brms spells coefficients: "Intercept", "condb", "x:condb"
    values: NDArray[np.float64]
    index: NDArray[np.intp]


@dataclass(frozen=True)
class Predictor:
    """The population part of one parameter's linear predictor."""

    matrix: Matrix
    offset: NDArray[np.float64] | None  # one value a row
    has_intercept: bool  # column 0 is an ordinary intercept; False for `0 + Intercept`
    terms: Mapping[str, tuple[int, ...]]  # R's term labels, without the intercept, to their columns


@dataclass(frozen=True)
class GroupTerm:
    """One bar term of one parameter's formula, after `g/h` is expanded."""

    parameter: str
    group: str  # "participant", "g:h"
    levels: tuple[str, ...]
    codes: NDArray[np.intp]  # each row's position in `levels`
    matrix: Matrix
    correlated: bool
    tie: str | None  # the `p` of `(x | p | g)`
    strata: tuple[str, ...] = ()  # with gr(by = ): for each column, the level whose rows have it
    members: tuple[tuple[NDArray[np.intp], NDArray[np.float64]], ...] = ()  # with mm(): codes and weights
    mixing: NDArray[np.float64] | None = None  # with gr(cov = ): a root of the levels' covariance

    @property
    def keys(self) -> list[NDArray[Any]]:
        """Rows that agree in these get the same from the term."""
        return [self.codes, self.matrix.index, *(x for member in self.members for x in member)]

    @property
    def is_plain(self) -> bool:
        """Whether each row reads one level, and the levels are independent."""
        return not self.members and self.mixing is None


@dataclass(frozen=True)
class SpecialColumn:
    """A population column that is the product of some special `calls` and the covariate `rest`."""

    parameter: str
    coefficient: str
    calls: tuple[Call, ...]
    rest: str


@dataclass(frozen=True)
class Matrices:
    """Everything on the right of the formulas, for the fitted table or for new data."""

    rows: int
    predictors: Mapping[str, Predictor]  # by parameter; the first formula's is "mu"
    group_terms: tuple[GroupTerm, ...]
    covariates: Mapping[str, NDArray[np.float64]]  # the columns that non-linear formulas and `special` read
    special: tuple[SpecialColumn, ...] = ()
    calls: tuple[tuple[str, Call], ...] = ()  # each special term with its parameter; some have no columns


@dataclass(frozen=True)
class Column:
    """An evaluated expression, with the text that the user wrote for it."""

    text: str
    values: pd.Series  # float, bool or categorical; indexed like the table


@dataclass(frozen=True)
class ResponseSide:
    """The left of the first formula, not yet checked against a family."""

    columns: tuple[Column, ...]  # one, or the arguments of cbind()
    # Terms after the bar, by name and then by argument: terms["trunc"]["lb"], terms["dec"]["x"].
    terms: Mapping[str, Mapping[str, Column]]
    rows: int
