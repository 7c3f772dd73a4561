"""Integrate a positive function of one variable, given its log, and find its quantiles.

Posteriors here range from a spike 1e-9 wide to a Cauchy's tails, and their heights overflow a float.
The line is cut into panels that widen away from each place of interest. Every panel gets a
Clenshaw-Curtis rule, and is split while that rule disagrees with the one on half of its nodes.
The rule includes a panel's ends, so a peak just beyond a boundary is seen from both sides.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Floats
from ..errors import DataError

type Region = tuple[float, float]
type Anchor = tuple[float, float]  # a place where mass may lie, and the width of that mass

WHOLE_LINE: tuple[Region, ...] = ((-math.inf, math.inf),)
_DEGREE = 32
_RUNGS = np.array([2.5, 8, 25, 80, 1e3, 1e6, 1e12])
_LADDER = np.concatenate([-_RUNGS, _RUNGS])
_QUARTERS = np.linspace(0, 1, 5)
_TOLERANCE = 1e-7  # for the coarser rule; the finer one, which is used, has about its square
_MOST_PANELS = 20_000


def _chebyshev_rule(degree: int) -> tuple[Floats, Floats, Floats]:
    """Give the nodes on [-1, 1], the map from values there to coefficients, and the weights."""
    orders = np.arange(degree + 1)
    angles = np.pi * orders[::-1] / degree
    halved = np.where(orders % degree == 0, 0.5, 1.0)
    to_coefficients = 2 / degree * np.outer(halved, halved) * np.cos(np.outer(angles, orders))
    return np.cos(angles), to_coefficients, to_coefficients[:, ::2] @ (2 / (1 - orders[::2] ** 2))


_NODES, _TO_COEFFICIENTS, _WEIGHTS = _chebyshev_rule(_DEGREE)
_ERROR_WEIGHTS = _WEIGHTS.copy()
_ERROR_WEIGHTS[::2] -= _chebyshev_rule(_DEGREE // 2)[2]


def log_sum_exp(values: Floats, axis: int = -1) -> Floats:
    """Add numbers given as logs. SciPy's version takes as long as a whole t-test may."""
    top = values.max(axis=axis, keepdims=True)
    return np.log(np.exp(values - top).sum(axis=axis)) + top.squeeze(axis)


@dataclass(frozen=True)
class Integral:
    """An integral, with the function kept as a probability density on its panels."""

    log_value: float
    error: float  # relative, and so also the error of `log_value`
    starts: Floats
    widths: Floats
    density: Floats  # a row of nodes for each panel

    def average(self, function: Callable[[Floats], Floats]) -> float:
        """Give the mean of a smooth function under the density."""
        points, weights = self.rule
        return float((self.density * function(points) * weights).sum())

    @property
    def rule(self) -> tuple[Floats, Floats]:
        """The points and their weights, shaped like `density`. They also suit functions that resemble it."""
        return _place(self.starts, self.widths), np.outer(self.widths / 2, _WEIGHTS)

    def quantiles(self, probabilities: Floats) -> Floats:
        """Invert the integral of the panels' polynomials."""
        starts, widths, coefficients, cumulative = self._pieces
        panel = np.searchsorted(cumulative[1:-1], probabilities)
        remainder = probabilities - cumulative[panel]
        orders = np.arange(_DEGREE + 2)
        lower, span = np.full(len(panel), -1.0), 2.0
        for _ in range(10):  # each pass narrows the bracket sixteenfold
            span /= 16
            trials = lower[:, None] + span * np.arange(1, 16)
            masses = np.cos(np.arccos(trials)[..., None] * orders) @ coefficients[panel][..., None]
            lower += span * (masses[..., 0] < remainder[:, None]).sum(axis=1)
        return starts[panel] + widths[panel] * (lower + span / 2 + 1) / 2

    @cached_property
    def _pieces(self) -> tuple[np.ndarray, ...]:
        order = np.argsort(self.starts)
        widths = self.widths[order]
        scaled = self.density[order] * widths[:, None] / 2
        coefficients = np.polynomial.chebyshev.chebint(scaled @ _TO_COEFFICIENTS, lbnd=-1, axis=1)
        return self.starts[order], widths, coefficients, np.append(0, np.cumsum(scaled @ _WEIGHTS))


def integrate(
    log_function: Callable[[Floats], Floats],
    anchors: Sequence[Anchor],
    regions: Sequence[Region] = WHOLE_LINE,
) -> Integral:
    """Integrate `exp(log_function)` over the regions, whose ends may be infinite."""
    edges = [_cut(region, anchors) for region in regions]
    starts = np.concatenate([cuts[:-1] for cuts in edges])
    widths = np.concatenate([cuts[1:] - cuts[:-1] for cuts in edges])
    logs = log_function(_place(starts, widths))
    while len(starts) < _MOST_PANELS and math.isfinite(top := logs.max()):
        heights = np.exp(logs - top)
        total = heights @ _WEIGHTS @ widths / 2
        errors = np.abs(heights @ _ERROR_WEIGHTS) * widths / (2 * total)
        # Logs as large as 1e9 carry rounding noise that no refinement removes.
        is_rough = errors > max(_TOLERANCE, 1e-14 * abs(top))
        if not is_rough.any():
            return Integral(
                float(top + math.log(total)), float(errors.sum()), starts, widths, heights / total
            )
        new_starts = (starts[is_rough, None] + widths[is_rough, None] * _QUARTERS[:-1]).ravel()
        new_widths = np.repeat(widths[is_rough] / 4, 4)
        starts = np.concatenate([starts[~is_rough], new_starts])
        widths = np.concatenate([widths[~is_rough], new_widths])
        logs = np.concatenate([logs[~is_rough], log_function(_place(new_starts, new_widths))])
    raise DataError("the posterior is too extreme to integrate. Check the data and the prior's scale.")


def _place(starts: Floats, widths: Floats) -> Floats:
    return starts[:, None] + widths[:, None] * ((_NODES + 1) / 2)


def _cut(region: Region, anchors: Sequence[Anchor]) -> Floats:
    lower, upper = region
    cuts = np.concatenate([place + width * _LADDER for place, width in anchors])
    inside = cuts[(lower < cuts) & (cuts < upper)].tolist()
    return np.array(sorted({*inside, *(end for end in region if math.isfinite(end))}))
