"""The observations of a t-test, in their order, and the statistics that they give."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..errors import DataError, warn
from .array_inputs import as_pairs, as_sample, measure, note_missing, unit_of


@dataclass(frozen=True)
class Samples:
    """One sample, paired differences, or two groups; nothing is missing."""

    design: Literal["one-sample", "paired", "independent"]
    values: Floats
    names: tuple[str, ...]  # the variable, or the two things compared, of which the second is subtracted
    in_second: NDArray[np.bool_] | None = None
    outcome: str = ""  # the variable on which two levels are compared
    notes: tuple[str, ...] = ()
    resolution: float = 0.0  # the rounding error of paired differences
    members: tuple[Floats, ...] = ()  # the two values of each pair
    factor: str = ""  # the column whose two levels are compared

    @property
    def columns(self) -> tuple[Floats, ...]:
        """The observations under each of the `names`."""
        if self.in_second is None:
            return self.members or (self.values,)
        return self.values[~self.in_second], self.values[self.in_second]

    def first(self, count: int) -> Self:
        """Keep the earliest observations."""
        in_second = None if self.in_second is None else self.in_second[:count]
        return replace(self, values=self.values[:count], in_second=in_second)


@dataclass(frozen=True)
class Moments:
    """Each group's size, mean and sum of squares, in multiples of `unit`."""

    counts: tuple[int, ...]
    means: tuple[float, ...]
    squares: tuple[float, ...]
    difference: float  # from the null value
    unit: float

    @property
    def variances(self) -> list[float]:
        return [squares / (n - 1) for squares, n in zip(self.squares, self.counts, strict=True)]

    def student(self) -> tuple[float, float, float]:
        """Give t, its degrees of freedom and the effective sample size."""
        df, size = sum(self.counts) - len(self.counts), 1 / sum(1 / n for n in self.counts)
        return self.difference * math.sqrt(size * df / sum(self.squares)), df, size

    def welch(self) -> tuple[float, float]:
        """Give Welch's t and Satterthwaite's degrees of freedom."""
        parts = np.divide(self.variances, self.counts)
        df = parts.sum() ** 2 / (parts**2 / np.subtract(self.counts, 1)).sum()
        return self.difference / math.sqrt(parts.sum()), float(df)


def from_arrays(x: Any, y: Any, paired: bool) -> Samples:
    """Collect the samples that were passed as arrays."""
    x_name, y_name = getattr(x, "name", None), getattr(y, "name", None)
    is_named = (
        isinstance(x_name, str) and x_name and (y is None or (isinstance(y_name, str) and y_name != x_name))
    )
    names = (str(x_name), str(y_name)) if is_named else ("x", "y")
    if y is None:
        if paired:
            raise DataError("a paired test needs y as well. Leave out paired= if x holds the differences.")
        values = as_sample(x, "x")
        is_present = ~np.isnan(values)
        return Samples(
            "one-sample", values[is_present], names[:1], notes=(*note_missing(is_present, "values"),)
        )
    if paired:
        first, second, notes = as_pairs(x, y)
        _warn_of_group_codes(first, second, names)
        return from_pairs(first, second, names, notes=tuple(notes))
    first, second = as_sample(x, "x"), as_sample(y, "y")
    if len(first) == len(second):
        _warn_of_group_codes(first, second, names)
    # Separate arrays do not say who came first, so the groups are taken to grow in step.
    arrival = np.concatenate([np.arange(len(sample)) / len(sample) for sample in (first, second)])
    order = np.argsort(arrival, kind="stable")
    values = np.concatenate([first, second])[order]
    is_present = ~np.isnan(values)
    notes = note_missing(is_present, "values")
    return Samples(
        "independent", values[is_present], names, order[is_present] >= len(first), notes=tuple(notes)
    )


def from_pairs(first: Floats, second: Floats, names: tuple[str, ...], **details: Any) -> Samples:
    """Take the differences of complete pairs."""
    details |= {"resolution": 2e-15 * unit_of(first, second), "members": (first, second)}
    return Samples("paired", first - second, names, **details)


def find_moments(samples: Samples, mu: float, equal_var: bool) -> Moments:
    """Summarise the samples, or say why they cannot be tested."""
    unit = unit_of(samples.values)
    values = samples.values / unit
    if samples.in_second is None:
        name = f"'{samples.names[0]}'" if samples.design == "one-sample" else "the set of paired differences"
        mean, squares = measure(values, name, least=2)
        if math.sqrt(squares / len(values)) * unit <= samples.resolution:
            raise DataError(f"{name} has zero variance: every value is {mean * unit:g}. A t-test needs some.")
        return Moments((len(values),), (mean,), (squares,), mean - mu / unit, unit)
    groups = values[~samples.in_second], values[samples.in_second]
    means, sums = zip(
        *(measure(group, f"group '{name}'", 2) for group, name in zip(groups, samples.names, strict=True)),
        strict=True,
    )
    if not any(sums) or not (equal_var or all(sums)):
        where = f"group '{samples.names[sums.index(0)]}' has" if any(sums) else "both groups have"
        raise DataError(f"{where} zero variance: the values are all the same. This t-test needs some.")
    return Moments(tuple(map(len, groups)), means, sums, means[0] - means[1] - mu / unit, unit)


def _warn_of_group_codes(first: Floats, second: Floats, names: tuple[str, ...]) -> None:
    for codes, other, name in ((second, first, names[1]), (first, second, names[0])):
        if len(codes) < 4 or not (abs(codes[0]) in (0, 0.5, 1, 2) or np.isnan(codes[0])):
            continue
        levels = np.unique(codes[~np.isnan(codes)]).tolist()
        if levels in ([0, 1], [1, 2], [-1, 1], [-0.5, 0.5]) and len(np.unique(other[~np.isnan(other)])) > 2:
            warn(
                f"'{name}' holds only {levels[0]:g} and {levels[1]:g}, like a group column, but is tested as "
                'a sample of measurements. To compare groups, write ttest("outcome ~ group", data=table).'
            )
