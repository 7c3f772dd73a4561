"""A logarithm with its Monte Carlo error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from ..console import Printable
from .diagnostics import effective_size


@dataclass(frozen=True)
class LogEstimate(Printable):
    """`value` is a natural log and `se` its standard error. Operators assume independent errors."""

    value: float
    se: float

    def __add__(self, other: "LogEstimate") -> "LogEstimate":
        return LogEstimate(self.value + other.value, math.hypot(self.se, other.se))

    def __sub__(self, other: "LogEstimate") -> "LogEstimate":
        return LogEstimate(self.value - other.value, math.hypot(self.se, other.se))

    def __float__(self) -> float:
        return self.value

    def __repr__(self) -> str:
        return f"{self.value:.3f} (Monte Carlo error {self.se:.3f})"


def log_total(parts: Sequence[LogEstimate]) -> LogEstimate:
    """The log of the sum of the parts' exponentials."""
    values, errors = np.array([(part.value, part.se) for part in parts]).T
    total = float(np.logaddexp.reduce(values))
    return LogEstimate(total, float(np.linalg.norm(np.exp(values - total) * errors)))


def relative_weights(log_weights: Floats) -> tuple[float, Floats]:
    """The log of the mean weight, and the weights divided by that mean."""
    top = log_weights.max()
    if not np.isfinite(top):
        return -math.inf, np.zeros_like(log_weights)
    weights = np.exp(log_weights - top)
    return float(top + np.log(weights.mean())), weights / weights.mean()


def error_of_mean(values: Floats) -> float:
    """For values shaped (chain, draw), allowing for their autocorrelation."""
    return float(values.std() / np.sqrt(effective_size(values)))


def usable_share(weights: Floats) -> float:
    """The share of the draws that weights with mean one leave in effect."""
    return float(1 / np.mean(weights**2)) if weights.any() else 0.0
