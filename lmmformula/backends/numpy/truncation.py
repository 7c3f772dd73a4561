"""The mean and the quantiles of a truncated response, from any family's two tails."""

import math
from typing import Any

import numpy as np
import pytensor.tensor as pt

from ...arrays import Floats
from ...families.base.family import Array
from ...families.base.links import SYMBOLIC
from ...families.base.values import Values
from ...model.structure import Structure
from ...numerics.symbols import Symbols
from ..compiled.kernel import Kernel, compile_kernel

_LINEAR, _POINT, _IS_UPPER = "linear\x1f", "\x1fpoint", "\x1fis upper"
_STEP = 0.4  # between the nodes of the mean's integral, in the log of their distance from its middle
_NEAREST = 1e-4  # the first node's distance, in SDs of the data
_NEGLIGIBLE = 1e-12
_TINY = 1e-300
_BISECTIONS = 52
_KERNELS: dict[Any, Kernel] = {}


def _tail_kernel(structure: Structure) -> Kernel:
    tails, wiring = structure.family.tails, structure.wiring
    assert tails

    def tail(s: Symbols) -> Any:
        v = Values(wiring, SYMBOLIC, lambda name: s.data(_LINEAR + name), s.data)
        below, above = tails(v, s.data(_POINT))
        return pt.switch(s.data(_IS_UPPER) > 0, above, below)

    if (key := (tails, repr(wiring))) not in _KERNELS:
        _KERNELS[key] = compile_kernel(tail)
    return _KERNELS[key]


class Truncated:
    """The distributions of the (draw, row) pairs that `chosen` marks, in a flat list."""

    def __init__(self, structure: Structure, v: Values, chosen: Array) -> None:
        def flat(values: Any) -> Floats:
            return np.broadcast_to(values, chosen.shape)[chosen].astype(float)

        self._kernel, self._is_discrete = _tail_kernel(structure), structure.family.discrete
        self._read = {
            name: flat(v.linear(name.removeprefix(_LINEAR)) if name.startswith(_LINEAR) else v.column(name))
            for name in self._kernel.data
            if name not in (_POINT, _IS_UPPER)
        }
        self._unit = float(np.nanstd(structure.outcome.columns["y"])) or 1.0
        self._mean = flat(structure.family.mean(v))
        self._all = np.arange(len(self._mean))
        lower, upper = flat(v.column("lb")), flat(v.column("ub"))
        if self._is_discrete:
            # From here on the range is (lower, upper], and a count equal to the lower bound is inside it.
            lower, upper = np.ceil(lower.clip(0)) - 1, np.floor(upper)
        else:
            lower = lower - _TINY  # keeps a hurdle's zeros within trunc(lb = 0)
            # A density may jump where its support ends, so the integral must end there too.
            is_positive = ~np.isfinite(self._tail(self._all, -_TINY, False)) & (upper > 0)
            is_share = ~np.isfinite(self._tail(self._all, 1.0, True)) & (lower < 1)
            lower = np.where(is_positive, lower.clip(-_TINY), lower)
            upper = np.where(is_share, upper.clip(None, 1), upper)
        self.lower, self.upper = lower, upper
        # The smaller tail keeps its digits, however far out the range lies.
        self._is_upper = self._tail(self._all, lower, True) < self._tail(self._all, upper, False)
        ends = [self._tail(self._all, x, self._is_upper) for x in (lower, upper)]
        self._log_largest = np.maximum(*ends)
        self._start, end = (np.exp(x - self._log_largest) for x in ends)
        self._span = end - self._start

    def share_below(self, at: Array, x: Floats) -> Floats:
        """The truncated distribution function, for the list's positions `at`."""
        tail = np.exp(self._tail(at, x, self._is_upper[at]) - self._log_largest[at])
        return ((tail - self._start[at]) / self._span[at]).clip(0, 1)

    def quantile(self, shares: Floats) -> Floats:
        middle = self._middle()
        low, high = self._reach(middle, shares, -1), self._reach(middle, shares, 1)
        for _ in range(_BISECTIONS):
            middle = np.floor((low + high) / 2) if self._is_discrete else (low + high) / 2
            is_below = self.share_below(self._all, middle) < shares
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        return np.where(np.isfinite(self._span), high, np.nan)

    def mean(self) -> Floats:
        """A middle point, plus the area under the tail above it, minus that under the tail below."""
        if self._is_discrete:
            return self._mean_of_counts()
        middle = self._middle()
        return middle + self._area(middle, 1) - self._area(middle, -1)

    def _tail(self, at: Array, x: Any, is_upper: Any) -> Floats:
        x = np.broadcast_to(x, at.shape)
        is_before = (x == -np.inf) | (self._is_discrete & (x < 0))
        is_outside = is_before | (x == np.inf)
        values = {name: column[at] for name, column in self._read.items()}
        found = self._kernel(values | {_POINT: np.where(is_outside, 1.0, x), _IS_UPPER: is_upper})
        return np.where(is_outside, np.where(is_before == is_upper, 0.0, -np.inf), found)

    def _middle(self) -> Floats:
        middle = np.where(np.isfinite(self._mean), self._mean, 0.0)
        return (np.floor(middle) if self._is_discrete else middle).clip(self.lower, self.upper)

    def _reach(self, middle: Floats, shares: Floats, side: int) -> Floats:
        """Points on one side of the quantiles, found in doubling steps."""
        points, at = middle.copy(), self._all
        step = 1.0 if self._is_discrete else self._unit / 16
        while len(at) and math.isfinite(step):
            points[at] = (middle[at] + side * step).clip(self.lower[at], self.upper[at])
            at, step = at[side * (shares[at] - self.share_below(at, points[at])) > 0], 2 * step
        return points

    def _area(self, middle: Floats, side: int) -> Floats:
        """The trapezoid rule in the log of the distance, which is squeezed so as never to pass the bound."""
        room = (self.upper if side > 0 else self.lower) * side - middle * side
        area, at = np.zeros_like(middle), np.flatnonzero(room > 0)
        free, weight = _NEAREST * self._unit, _STEP / -math.expm1(-_STEP)  # the first stands for all nearer
        while len(at) and math.isfinite(free):
            distance = 1 / (1 / free + 1 / room[at])
            below = self.share_below(at, middle[at] + side * distance)
            tail = 1 - below if side > 0 else below
            piece = weight * tail * distance**2 / free
            area[at] += piece
            at = at[(tail > _NEGLIGIBLE) & (piece > 1e-8 * area[at])]
            free, weight = free * math.exp(_STEP), _STEP
        return area

    def _mean_of_counts(self) -> Floats:
        mean = self._middle().clip(self.lower + 1)
        # Without an upper bound, taking the few low counts out of the family's own mean saves a long sum.
        is_open = np.isinf(self.upper) & (self._log_largest > -10) & (self.lower < 30)
        open_ = np.flatnonzero(is_open)
        excess = self._mean[open_].copy()
        for count in range(int(self.lower[open_].max(initial=-1)) + 1):
            excess -= np.exp(self._tail(open_, float(count), True)) * (count <= self.lower[open_])
        middle = mean.copy()
        mean[open_] = self.lower[open_] + 1 + excess / np.exp(self._tail(open_, self.lower[open_], True))
        for side in (1, -1):
            at, step = np.flatnonzero(~is_open), 0 if side > 0 else -1
            while len(at):
                below = self.share_below(at, (middle[at] + step).clip(self.lower[at], self.upper[at]))
                tail = 1 - below if side > 0 else below
                mean[at] += side * tail
                at, step = at[tail > _NEGLIGIBLE], step + side
        return mean
