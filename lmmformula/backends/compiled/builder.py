"""Assemble a `Program` from scalars, group effects, linear combinations and kernels."""

import math
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from ...arrays import Floats
from .kernel import Kernel
from .memory_layout import SCALAR, Slots
from .program import Block, KernelSum, Program

type Bounds = tuple[float, float]
REAL_LINE: Bounds = (-math.inf, math.inf)
_PADDING = 8


def unconstrain(value: float, bounds: Bounds) -> tuple[float, float]:
    """The point on the real line that the engine maps to `value`, and the size of the slope there."""
    below, above = value - bounds[0], bounds[1] - value
    if math.isfinite(below) and math.isfinite(above):
        return math.log(below / above), below * above / (below + above)
    distance = min(below, above)
    return (math.log(distance), distance) if math.isfinite(distance) else (value, 1.0)


def constrain(points: Floats, bounds: Bounds) -> tuple[Floats, Floats]:
    """The reverse of `unconstrain`, for arrays: the values, and the logs of the slopes' sizes."""
    lower, upper = bounds
    if math.isfinite(lower) and math.isfinite(upper):
        below, above = -np.logaddexp(0, -points), -np.logaddexp(0, points)
        return lower + (upper - lower) * np.exp(below), math.log(upper - lower) + below + above
    if bounds == REAL_LINE:
        return points, np.zeros_like(points)
    return lower + np.exp(points) if math.isfinite(lower) else upper - np.exp(points), points


def kernel_sum(kernel: Kernel, slots: Any, data: Any, weights: Floats, time: int | None = None) -> KernelSum:
    """`slots` and `data` have an array for each of the kernel's inputs and columns."""

    def padded(arrays: Any, dtype: Any) -> NDArray[Any]:
        rows = np.empty((len(arrays), weights.size + _PADDING), dtype)
        for row, array in zip(rows, arrays, strict=True):
            row[:-_PADDING], row[-_PADDING:] = array, array[-1]
        return rows

    inputs = padded(slots, np.uint32)
    shared = (inputs == inputs[:, :1]).all(axis=1).astype(np.uint32)
    return KernelSum(kernel, inputs, shared, padded(data, np.float64), weights.astype(float), time)


class Builder:
    """Each method appends to the workspace and gives the slots that it filled."""

    def __init__(self) -> None:
        self.constant = 0.0  # added to the log density
        self._length = 0
        self._offsets: list[Floats] = []
        self._rows: list[tuple[NDArray[Any], NDArray[np.int32], Floats]] = []
        self._scalars: list[tuple[Any, ...]] = []
        self._roles: list[tuple[bool, bool]] = []
        self._starts: list[list[float]] = []
        self._blocks: list[dict[str, Any]] = []
        self._terms: list[KernelSum] = []

    def constants(self, values: ArrayLike) -> Slots:
        count = np.size(values)
        return self.linear(np.empty((count, 0), np.intp), np.empty((count, 0)), values)

    def fixed(self, value: float, domain: Bounds | None = None) -> int:
        """A fixed value in the place of a `scalar`."""
        return int(self.constants([value, unconstrain(value, domain or REAL_LINE)[0]])[0])

    def linear(self, slots: ArrayLike, weights: ArrayLike, offsets: ArrayLike = 0.0) -> Slots:
        """A row for each row of `weights`: the offset plus the weighted sum of earlier `slots`."""
        slots, weights = np.broadcast_arrays(np.atleast_2d(slots), np.atleast_2d(weights))
        used, count = weights != 0, len(weights)
        self._rows.append((used.sum(axis=1), slots[used].astype(np.int32), weights[used].astype(float)))
        self._offsets.append(np.broadcast_to(np.asarray(offsets, dtype=float), count))
        self._length += count
        return np.arange(self._length - count, self._length)

    def scalar(
        self,
        start: float,
        unit: float,
        bounds: Bounds = REAL_LINE,
        *,
        domain: Bounds | None = None,
        drives: bool = True,
        starts: Sequence[float] = (),
    ) -> int:
        """A free parameter, whose plausible values lie about a `unit` from `start`.

        With a `domain`, it is a family's constant parameter, and the next slot holds it on the link scale.
        The search for modes also sets out from each of its other `starts`.
        """
        slot = int(self.constants([0.0, 0.0])[0])
        centre, slope = unconstrain(start, bounds)
        scale = unit if bounds == REAL_LINE else min(1.0, unit / slope)
        self._scalars.append((slot, centre, scale, *bounds, *(domain or REAL_LINE)))
        others = [unconstrain(x, bounds)[0] if bounds[0] < x < bounds[1] else centre for x in starts]
        self._starts.append([(other - centre) / scale for other in others])
        self._roles.append((drives, domain is not None))
        return slot

    def effects(self, sds: Slots, partials: Slots, units: Floats, codes: Slots, levels: int) -> Slots:
        """Normal effects, shaped (effect, level). `sds` and `partials` are scalars or constants."""
        width = len(sds)
        slots = self.constants(np.zeros(1 + 2 * width * levels + width))
        shape = {"sds": sds.astype(np.uint32), "partials": partials.astype(np.uint32), "levels": levels}
        self._blocks.append({"first": int(slots[0]), "units": units, "codes": codes, **shape})
        return Block(position=0, **self._blocks[-1]).effects

    def add(
        self,
        kernel: Kernel,
        values: Mapping[str, ArrayLike],
        weights: ArrayLike = 1.0,
        time: int | None = None,
    ) -> None:
        """Add a kernel's log density for each row. `values` has slots for its inputs, and its data."""
        *columns, row_weights = np.broadcast_arrays(
            *(np.atleast_1d(values[name]) for name in kernel.inputs + kernel.data), weights
        )
        if row_weights.size:
            count = len(kernel.inputs)
            self._terms.append(kernel_sum(kernel, columns[:count], columns[count:], row_weights, time))

    def build(self, *, is_nonlinear: bool = False) -> Program:
        counts, slots, weights = (np.concatenate(parts) for parts in zip(*self._rows, strict=True))
        starts = np.concatenate([[0], np.cumsum(counts)]).astype(np.int32)
        rows = sparse.csr_array((weights, slots, starts), shape=(self._length, self._length))
        blocks, position = [], len(self._scalars)
        for fields in self._blocks:
            blocks.append(Block(position=position, **fields))
            position += blocks[-1].width * blocks[-1].levels
        drives, weighs = np.array(self._roles, dtype=bool).reshape(-1, 2).T
        scalars, offsets = np.array(self._scalars, dtype=SCALAR), np.concatenate(self._offsets)
        return Program(
            scalars,
            drives,
            weighs,
            tuple(blocks),
            tuple(self._terms),
            rows,
            offsets,
            self.constant,
            is_nonlinear=is_nonlinear,
            starts=tuple(map(np.array, zip_longest(*self._starts, fillvalue=0.0))),
        )
