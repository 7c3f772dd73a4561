"""The columns that stand for a factor's levels."""

import numpy as np

from ..arrays import Floats
from ..errors import DataError, FormulaError, did_you_mean
from .bases import orthogonal_polynomial

CONTRASTS = ("treatment", "sum", "helmert", "poly", "equal_prior")
_R_NAMES = {"equalprior": "equal_prior", "orthonorm": "equal_prior"}
_MOST_POLYNOMIAL_LEVELS = 30


def contrast_name(name: object) -> str:
    """Check the name of a coding, which may have R's prefix `contr.`."""
    short = str(name).removeprefix("contr.").lower()
    short = _R_NAMES.get(short, short)
    if not isinstance(name, str) or short not in (*CONTRASTS, "sas"):
        hint = did_you_mean(short, CONTRASTS) or f" Choose from {', '.join(CONTRASTS)}."
        raise FormulaError(f"there are no contrasts called {name!r}.{hint}")
    return short


def contrast_matrix(name: str, levels: tuple[str, ...], base: int = 0) -> tuple[Floats, tuple[str, ...]]:
    """Give a row for each level, and the suffix of each column's name, as R does."""
    count = len(levels)
    numbered = tuple(str(i) for i in range(1, count))
    if name in ("treatment", "sas"):
        base = count - 1 if name == "sas" else base
        return np.delete(np.eye(count), base, axis=1), levels[:base] + levels[base + 1 :]
    if name == "sum":
        return np.vstack([np.eye(count - 1), -np.ones(count - 1)]), numbered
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
