"""Check numbers and arrays that users pass directly. Loads no pandas."""

import math
from numbers import Real
from typing import Any

import numpy as np

from ..arrays import Floats
from ..errors import DataError, Error, PriorError, list_some

LARGEST_COUNT = 1e10  # beyond it, rounding in sums of logs would show in the result
LARGEST_EFFECT = 1e6
_NARROWEST = 1e-6


def as_numbers(values: Any, name: str) -> Floats:
    """Convert to floats, with NaN for what is missing."""
    try:
        array = values.astype(float).filled(np.nan) if hasattr(values, "filled") else np.asarray(values)
        if array.dtype.kind == "O":
            import pandas as pd

            array = np.where(pd.isna(array), np.nan, array)
        if array.dtype.kind in "mMc":
            raise TypeError(f"they are of type {array.dtype}")
        return array.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        hint = " A column name or a formula needs data=." if isinstance(values, str) else ""
        raise DataError(f"{name} must be numbers ({error}).{hint}") from None


def as_sample(values: Any, name: str) -> Floats:
    """Convert one variable's observations, which may be missing but not infinite."""
    array = as_numbers(values, name)
    if array.ndim == 0 or array.size != len(array):
        raise DataError(f"{name} must be one column of observations, but its shape is {array.shape}.")
    array = array.ravel()
    require(~np.isinf(array), array, f"{name} must be finite")
    return array


def as_pairs(x: Any, y: Any) -> tuple[Floats, Floats, list[str]]:
    """Pair two samples by position, drop incomplete pairs, and say how many went."""
    first, second = as_sample(x, "x"), as_sample(y, "y")
    if len(first) != len(second):
        raise DataError(f"x and y must be paired, but x has {len(first)} values and y has {len(second)}.")
    if (
        hasattr(x, "iloc")
        and hasattr(y, "iloc")
        and not x.index.equals(y.index)
        and set(x.index) == set(y.index)
    ):
        raise DataError(
            "x and y have the same index labels in different orders, so the pairs are unclear. "
            "Pass y.loc[x.index] to pair by label, or y.to_numpy() to pair by position."
        )
    is_complete = ~(np.isnan(first) | np.isnan(second))
    return first[is_complete], second[is_complete], note_missing(is_complete, "pairs")


def note_missing(is_complete: Any, unit: str) -> list[str]:
    """Say how many of the units were dropped, if any were."""
    lost = len(is_complete) - np.count_nonzero(is_complete)
    verb = "was" if lost == 1 else "were"
    return [f"Of {len(is_complete):,} {unit}, {lost:,} {verb} dropped for missing values."] if lost else []


def require(is_good: Any, values: Floats, rule: str) -> None:
    """Refuse values that break a rule, and name them and their positions."""
    if is_good.all():
        return
    if values.size == 1:
        raise DataError(f"{rule}, but it is {values.item():g}.")
    places = np.argwhere(~is_good)
    place = places[0].item() if values.ndim == 1 else tuple(places[0].tolist())
    others = f" (and {len(places) - 1} more)" if len(places) > 1 else ""
    raise DataError(f"{rule}, but position {place} holds {values[place]:g}{others}.")


def as_counts(values: Any, name: str, least: int = 0) -> Floats:
    """Convert whole numbers of at least `least`."""
    counts = as_numbers(values, name)
    require(~(counts < 0), counts, f"{name} cannot be negative")
    require(counts == np.floor(counts), counts, f"{name} must be a whole number")
    require(counts >= least, counts, f"too few values: {name} must be at least {least}")
    require(counts <= LARGEST_COUNT, counts, f"{name} must be at most {LARGEST_COUNT:g}")
    return counts


def broadcast(**arrays: Floats) -> tuple[Floats, ...]:
    """Bring summary statistics to one shape."""
    try:
        result = np.broadcast_arrays(*arrays.values())
    except ValueError:
        shapes = list_some(f"{name} has shape {array.shape}" for name, array in arrays.items())
        raise DataError(f"each test needs one value of each statistic, but {shapes}.") from None
    if not result[0].size:
        raise DataError(f"{next(iter(arrays))} is empty, so there is nothing to test.")
    return result


def as_finite(value: Any, name: str) -> float:
    """Convert a setting that must be one finite number."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise Error(f"{name} must be a finite number, not {value!r}.")
    return float(value)


def as_scale(value: Any, name: str = "prior", most: float = LARGEST_EFFECT) -> float:
    """Convert a prior's scale, width or concentration."""
    if isinstance(value, bool) or not isinstance(value, Real) or not _NARROWEST <= float(value) <= most:
        raise PriorError(f"{name} must be a positive number from {_NARROWEST:g} to {most:g}, not {value!r}.")
    return float(value)


def measure(values: Floats, name: str, least: int) -> tuple[float, float]:
    """Give the mean and the sum of squares about it, which is 0 if it is mere rounding error."""
    if len(values) < least:
        raise DataError(f"too few values: {name} has {len(values)}, and the test needs at least {least}.")
    mean = values.sum() / len(values)
    deviations = values - mean
    squares = float(deviations @ deviations)
    return float(mean), 0.0 if squares <= len(values) * (1e-14 * mean) ** 2 else squares


def unit_of(*samples: Floats) -> float:
    """Give a power of 2 near the largest value; dividing by it is exact and keeps squares in range."""
    return 2.0 ** (math.frexp(max(np.abs(sample).max(initial=0) for sample in samples))[1] - 1)


def refuse_table_options(**options: Any) -> None:
    """Refuse options that would be ignored because there is no table."""
    for name, value in options.items():
        if value:
            raise Error(f"{name}= refers to the columns of a table, so it needs data=.")
