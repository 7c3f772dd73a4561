"""Find the rows that share a computation."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..designs.records import Matrices
from ..families.base.family import Array


def distinct(columns: Iterable[Array], rows: int) -> tuple[Array, Array]:
    """Number the distinct rows of some columns. Gives each row's number, and each number's first row."""
    codes, count = np.zeros(rows, np.int64), 1
    for column in columns:
        if count == rows:
            break
        column_codes, values = pd.factorize(column, use_na_sentinel=False)
        if len(values) > 1:
            codes, pairs = (
                pd.factorize(codes * len(values) + column_codes) if count > 1 else (column_codes, values)
            )
            count = len(pairs)
    first = np.empty(count, np.intp)
    first[codes[::-1]] = np.arange(rows)[::-1]
    return codes, first


def cells_of(matrices: Matrices, parameter: str) -> tuple[Array, Array]:
    """`distinct` for everything that a parameter's linear predictor depends on."""
    predictor = matrices.predictors[parameter]
    terms = [term for term in matrices.group_terms if term.parameter == parameter]
    columns = [predictor.matrix.index, *(x for term in terms for x in term.keys)]
    return distinct(columns + ([] if predictor.offset is None else [predictor.offset]), matrices.rows)


def interleaved(codes: Array) -> Array:
    """An order in which neighbours seldom share a code, so that adding to their sums never has to wait."""
    order = np.argsort(codes, kind="stable")
    starts = np.flatnonzero(np.diff(codes[order], prepend=-1))
    ranks = np.arange(len(codes)) - np.repeat(starts, np.diff(starts, append=len(codes)))
    return order[np.argsort(ranks, kind="stable")]
