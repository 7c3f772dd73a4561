"""The columns that stand for a factor's levels."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..arrays import Floats
from ..errors import DataError, FormulaError, did_you_mean, list_some
from ..io.column_types import tidy_cell
from .bases import orthogonal_polynomial

CONTRASTS = ("treatment", "sum", "helmert", "poly", "equal_prior", "sdif")
_R_NAMES = {"equalprior": "equal_prior", "orthonorm": "equal_prior"}
_MOST_POLYNOMIAL_LEVELS = 30


@dataclass(frozen=True)
class Weights:
    """A coding given as numbers: for each contrast, a weight for each level."""

    column: str
    names: tuple[str, ...]
    weights: tuple[tuple[float, ...], ...]
    levels: tuple[str, ...] | None  # None if the weights follow the factor's own order

    def plain(self) -> dict[str, Any]:
        """As `read_coding` takes it, in JSON's types."""
        labelled = [dict(zip(self.levels, x, strict=True)) if self.levels else list(x) for x in self.weights]
        return dict(zip(self.names, labelled, strict=True))


type Coding = str | Weights
type ContrastChoice = Mapping[str, Any] | None


def contrast_name(name: object) -> str:
    """Check the name of a coding, which may have R's prefix `contr.`."""
    short = str(name).removeprefix("MASS::").removeprefix("contr.").lower()
    short = _R_NAMES.get(short, short)
    if not isinstance(name, str) or short not in (*CONTRASTS, "sas"):
        hint = did_you_mean(short, CONTRASTS) or f" Choose from {', '.join(CONTRASTS)}, or give the weights."
        raise FormulaError(f"there are no contrasts called {name!r}.{hint}")
    return short


def read_codings(contrasts: ContrastChoice) -> dict[str, Coding]:
    if contrasts is not None and not isinstance(contrasts, Mapping):
        raise FormulaError('contrasts maps a column to its coding, as in {"condition": "sum"}.')
    return {str(column): read_coding(str(column), given) for column, given in (contrasts or {}).items()}


def read_coding(column: str, given: Any) -> Coding:
    """A name, a vector, a matrix with a row a level, or named contrasts. Labelled weights go by level."""
    if isinstance(given, str):
        return contrast_name(given)
    try:
        is_vector = isinstance(given, Mapping) and not any(map(pd.api.types.is_list_like, given.values()))
        table = pd.DataFrame(pd.Series(given) if is_vector else given).astype(float)
    except (TypeError, ValueError):
        table = pd.DataFrame()
    if table.empty or not np.isfinite(table.to_numpy()).all():
        raise FormulaError(
            f"the contrasts of '{column}' must be a name such as \"sum\", or numbers with a row for each "
            "level and a column for each contrast, as in [-0.5, 0.5]."
        )
    is_unnamed = isinstance(table.columns, pd.RangeIndex)
    names = tuple(str(k + 1 if is_unnamed else name) for k, name in enumerate(table.columns))
    levels = None if isinstance(table.index, pd.RangeIndex) else tuple(tidy_cell(str(x)) for x in table.index)
    return Weights(column, names, tuple(map(tuple, table.to_numpy().T.tolist())), levels)


def contrast_matrix(name: Coding, levels: tuple[str, ...], base: int = 0) -> tuple[Floats, tuple[str, ...]]:
    """Give a row for each level, and the suffix of each column's name, as R does."""
    if isinstance(name, Weights):
        return _completed(name, levels)
    count = len(levels)
    numbered = tuple(str(i) for i in range(1, count))
    if name in ("treatment", "sas"):
        base = count - 1 if name == "sas" else base
        return np.delete(np.eye(count), base, axis=1), levels[:base] + levels[base + 1 :]
    if name == "sum":
        return np.vstack([np.eye(count - 1), -np.ones(count - 1)]), numbered
    if name == "sdif":
        steps = np.tri(count, count - 1, -1)
        return steps - steps.mean(axis=0), tuple(map("{}-{}".format, levels[1:], levels))
    if name == "poly":
        if count > _MOST_POLYNOMIAL_LEVELS:
            raise DataError(
                f"polynomial contrasts allow {_MOST_POLYNOMIAL_LEVELS} levels, but an ordered factor "
                f"has {count} ('{levels[0]}' to '{levels[-1]}'). Use it as a number, or set its contrasts."
            )
        scores = np.arange(float(count))
        suffixes = (".L", ".Q", ".C", *(f"^{degree}" for degree in range(4, count)))
        return orthogonal_polynomial(scores, count - 1)(scores), suffixes[: count - 1]
    helmert = (np.diag(np.arange(float(count))) - np.triu(np.ones((count, count)), 1))[:, 1:]
    # Any orthonormal columns that sum to zero give every level the same prior.
    return (helmert if name == "helmert" else helmert / np.linalg.norm(helmert, axis=0)), numbered


def _completed(coding: Weights, levels: tuple[str, ...]) -> tuple[Floats, tuple[str, ...]]:
    """As R's `contrasts<-` does, fill up too few contrasts with orthonormal ones."""
    given, count = np.array(coding.weights).T, len(levels)
    if len(given) != count or set(coding.levels or levels) != set(levels):
        listed = f"the levels {list_some(coding.levels, 12)}" if coding.levels else f"{len(given)} levels"
        raise DataError(
            f"the contrasts of '{coding.column}' have weights for {listed}, but the rows used have "
            f"{list_some(levels, 12)}. Give a row of weights for each of those, or a coding by name, as in "
            f"contrasts={{{coding.column!r}: 'sum'}}."
        )
    given = given[[coding.levels.index(level) for level in levels]] if coding.levels else given
    with_constant = np.column_stack([np.ones(count), given])
    if np.linalg.matrix_rank(with_constant) < with_constant.shape[1]:
        raise DataError(
            f"the contrasts of '{coding.column}' are singular: one is constant or follows from the others. "
            f"Its {count} levels allow at most {count - 1}, each in a column."
        )
    rest = np.linalg.qr(with_constant, mode="complete")[0][:, with_constant.shape[1] :]
    return np.hstack([given, rest]), (*coding.names, *map(str, range(len(coding.names) + 1, count)))
