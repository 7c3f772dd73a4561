"""A model as the compiled density reads it, and the means to call that density from Python."""

import ctypes
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...arrays import Floats
from ...numerics.machine import CHUNK
from .cache import compiled_addresses
from .kernel import Kernel
from .memory_layout import BLOCK, KERNEL_SUM, PROGRAM, Slots
from .whitening import scratch_size

_ENTRIES = """\
import numba
from numba import types

from lmmformula.backends.compiled import density
from lmmformula.numerics.machine import OPTIONS

VECTOR = types.CPointer(types.float64)


@numba.cfunc(types.int64(types.uint64, VECTOR, VECTOR, VECTOR, types.int64), **OPTIONS)
def logp(size, x, gradient, out, program):
    return density.entry(x, gradient, out, program)


@numba.cfunc(types.int64(types.uint64, types.uint64, VECTOR, VECTOR, types.int64), **OPTIONS)
def position(size, _, x, out, program):
    density.to_position(density.read_program(program), numba.carray(x, size), numba.carray(out, size))
    return 0
"""
_SOURCES = (
    "backends/compiled/density.py",
    "backends/compiled/memory_layout.py",
    "backends/compiled/whitening.py",
)
_CALL = ctypes.CFUNCTYPE(ctypes.c_int64, *[ctypes.c_int64] * 5)


def entries() -> dict[str, int]:
    """The addresses of the C functions `logp` and `position`."""
    return compiled_addresses(_ENTRIES, (*_SOURCES, "numerics/functions.py"))


@dataclass(frozen=True)
class Block:
    """The effects of one grouping factor."""

    first: int
    position: int  # where its z begins in the sampler's position
    sds: NDArray[np.uint32]
    partials: NDArray[np.uint32]  # canonical partial correlations, below the diagonal
    units: Floats  # a plausible size for each effect
    codes: NDArray[np.intp]  # each row's level, from which nesting is read
    levels: int

    @property
    def width(self) -> int:
        return len(self.sds)

    @property
    def positions(self) -> Slots:
        return self.position + np.arange(self.width * self.levels).reshape(self.width, self.levels)

    @property
    def targets(self) -> Slots:
        return self.positions - self.position + self.first + 1

    @property
    def effects(self) -> Slots:
        return self.targets + self.width * self.levels

    @property
    def means(self) -> Slots:
        return self.first + 1 + 2 * self.width * self.levels + np.arange(self.width)


@dataclass(frozen=True)
class KernelSum:
    """A weighted sum of a kernel over rows. `slots` and `data` are padded past the last row."""

    kernel: Kernel
    slots: NDArray[np.uint32]
    shared: NDArray[np.uint32]  # whether every row reads the same slot for this input
    data: Floats
    weights: Floats
    time: int | None = None  # which of the data is a response time, in which the kernel is smooth


@dataclass(frozen=True)
class LaplaceApproximation:
    """For `whitening`: a precision for each block, and rows that give its targets."""

    precisions: tuple[Floats, ...]
    rows: sparse.csr_array
    offsets: Floats


@dataclass(frozen=True)
class Preconditioner:
    """position = centre + scale * (x + directions' (stretches * (directions x)))."""

    centre: Floats
    scale: Floats
    directions: Floats
    stretches: Floats
    is_averaged: bool = False  # measured over the group effects' spread, and not at a mode

    def __post_init__(self) -> None:
        # Compiled code reads them in single precision, since in a large model they outgrow the processor's
        # cache.
        object.__setattr__(self, "directions", self.directions.astype(np.float32).astype(float))

    def apply(self, x: Floats) -> Floats:
        return self.centre + self.scale * self._stretched(x, 1)

    def invert(self, positions: Floats) -> Floats:
        return self._stretched((positions - self.centre) / self.scale, -1)

    def covariance_with(self, rows: Floats) -> Floats:
        """`rows` times the covariance that the position has if x is standard normal."""
        return self.scale * self._stretched(rows * self.scale, 2)

    def span(self, count: int) -> Floats:
        """Orthonormal rows that span the directions and the first `count` axes."""
        axes = np.vstack([np.eye(count, len(self.centre)), self.directions])
        _, sizes, basis = np.linalg.svd(axes, full_matrices=False)
        return basis[sizes > 1e-4]

    def sds(self, count: int) -> Floats:
        """The SDs that the position's first `count` numbers have if x is standard normal."""
        return np.sqrt(np.diag(self.covariance_with(np.eye(count, len(self.centre)))))

    @property
    def log_determinant(self) -> float:
        with np.errstate(divide="ignore"):  # a mode of no width has no mass
            return float(np.log(self.scale).sum() + np.log1p(self.stretches).sum())

    def _stretched(self, x: Floats, power: int) -> Floats:
        return x + (x @ self.directions.T * ((1 + self.stretches) ** power - 1)) @ self.directions


@dataclass(frozen=True)
class Program:
    """A normalised log posterior over an unconstrained position: the scalars, then each block's z."""

    scalars: NDArray[Any]
    drives: NDArray[np.bool_]  # scalars that the likelihood reads
    weighs: NDArray[np.bool_]  # scalars, such as a constant sigma, that scale the likelihood's precision
    blocks: tuple[Block, ...]
    terms: tuple[KernelSum, ...]
    rows: sparse.csr_array
    offsets: Floats
    constant: float
    laplace: LaplaceApproximation | None = (
        None  # without one, the position holds the effects, and they have no prior
    )
    preconditioner: Preconditioner | None = None
    bends: Floats | None = None  # each scalar's skew and width, applied after the preconditioner
    is_nonlinear: bool = False  # parameters may multiply each other, so the mode can lie far from the bulk
    starts: tuple[Floats, ...] = ()  # positions of the scalars, besides zero, that may lead to other modes
    has_gradient: bool = True  # without it, a call is quicker

    @property
    def size(self) -> int:
        return len(self.scalars) + sum(block.width * block.levels for block in self.blocks)

    def places_of(self, slots: Iterable[NDArray[Any]]) -> Slots:
        """The positions of those scalars that lie in some arrays of slots."""
        return np.flatnonzero(np.isin(self.scalars["slot"], [slot for x in slots for slot in x.ravel()]))

    def starts_with_large_sds(self) -> list[Floats]:
        """With correlations of either sign. From there, group effects can absorb what a model denies."""
        correlations = self.places_of(block.partials for block in self.blocks)
        signs = np.random.default_rng(0).choice([-1.0, 1.0], len(correlations))
        starts = np.zeros((2 if len(signs) else 0, self.size))
        starts[:, self.places_of(block.sds for block in self.blocks)] = 1.5
        starts[:, correlations] = np.outer([4, -4], signs)[: len(starts)]
        return list(starts)

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        """The log density, which is minus infinity at an invalid point, and its gradient."""
        point, gradient, logp = np.array(x, dtype=float), np.empty(self.size), np.empty(1)
        if point.shape != gradient.shape:
            raise ValueError(f"expected a position of {self.size} numbers, not of shape {point.shape}")
        status = self._logp(
            self.size, point.ctypes.data, gradient.ctypes.data, logp.ctypes.data, self.address
        )
        return -np.inf if status else float(logp[0]), gradient

    def log_densities(self, points: Floats) -> Floats:
        """The log density at each row of `points`."""
        header = self._header[0].copy()
        header["has_gradient"] = False
        return np.fromiter(self._visit(points, header.ctypes.data), float, len(points))

    def slopes_along(self, points: Floats, directions: Floats) -> tuple[Floats, Floats]:
        """The log density at each row of `points`, and its slope along each row of `directions`."""
        gradient, logp, slopes = (
            np.empty(self.size),
            np.empty(len(points)),
            np.empty((len(points), len(directions))),
        )
        with np.errstate(all="ignore"):
            for row, logp[row] in enumerate(self._visit(points, self.address, gradient)):
                slopes[row] = directions @ gradient
        return logp, slopes

    def values(self, points: Floats, slots: Slots) -> Floats:
        """The workspace's `slots` at each row of `points`."""
        # Slots depend only on earlier ones, so the predictors beyond those wanted need not be computed.
        needed = [slots.max(initial=0), self.scalars["slot"].max(initial=0) + 1]
        needed += [max(block.means[-1], block.sds.max(), block.partials.max()) for block in self.blocks]
        workspace = np.empty(int(max(needed)) + 1)
        header = self._header[0].copy()
        header["term_count"], header["workspace"], header["has_gradient"] = 0, len(workspace), False
        header["values_out"] = workspace.ctypes.data
        out = np.empty((len(points), *slots.shape))
        for row, _ in enumerate(self._visit(points, header.ctypes.data)):
            out[row] = workspace[slots]
        return out

    def __getstate__(self) -> dict[str, Any]:
        """Addresses mean nothing in another process."""
        return {name: value for name, value in vars(self).items() if name not in ("_header", "_logp")}

    @property
    def address(self) -> int:
        return self._header[0].ctypes.data

    @cached_property
    def _logp(self) -> Any:
        return _CALL(entries()["logp"])

    def _visit(self, points: Floats, header: int, gradient: Floats | None = None) -> Iterator[float]:
        points = np.ascontiguousarray(points, dtype=float).reshape(len(points), self.size)
        gradient, logp = np.empty(self.size) if gradient is None else gradient, np.empty(1)
        call, size, first, outputs = self._logp, self.size, points.ctypes.data, (gradient, logp)
        at_gradient, at_logp = (output.ctypes.data for output in outputs)
        for row in range(len(points)):
            yield -np.inf if call(size, first + 8 * size * row, at_gradient, at_logp, header) else logp[0]

    @cached_property
    def _header(self) -> tuple[NDArray[Any], list[NDArray[Any]]]:
        """The program's record, and the arrays that its addresses point into."""
        alive: list[NDArray[Any]] = []

        def at(array: Any, dtype: Any = np.float64) -> int:
            alive.append(np.ascontiguousarray(array, dtype=dtype))
            return alive[-1].ctypes.data

        def at_rows(rows: sparse.csr_array) -> tuple[int, int, int]:
            return at(rows.indptr, np.int32), at(rows.indices, np.int32), at(rows.data)

        laplace, size = self.laplace, self.size
        precisions = [at(matrix) for matrix in laplace.precisions] if laplace else [0] * len(self.blocks)
        blocks = [
            (b.width, b.levels, b.first, b.position, at(b.sds, "u4"), at(b.partials, "u4"), precision)
            for b, precision in zip(self.blocks, precisions, strict=True)
        ]
        terms = []
        for t in self.terms:
            addresses = at(t.slots, "u4"), at(t.shared, "u4"), at(t.data), at(t.weights)
            terms.append((t.kernel.address, len(t.weights), len(t.slots), len(t.data), *addresses))
        scratch = sum(scratch_size(block.width, block.levels) for block in self.blocks)
        scratch += 2 * len(self.scalars)
        scratch += CHUNK * max((1 + 2 * len(term.slots) + len(term.data) for term in self.terms), default=0)
        shape = self.preconditioner or Preconditioner(np.zeros(size), np.ones(size), np.empty(0), np.empty(0))
        spare = -len(shape.stretches) % 4
        directions, stretches = (
            np.pad(shape.directions.ravel(), (0, spare * size)),
            np.pad(shape.stretches, (0, spare)),
        )
        fields = (
            *(size, len(self.offsets), scratch, at(self.offsets + (laplace.offsets if laplace else 0))),
            *(at(self.scalars, self.scalars.dtype), len(self.scalars)),
            *(at(blocks, BLOCK), len(blocks), at(terms, KERNEL_SUM), len(terms)),
            *at_rows(self.rows),
            *(at_rows(laplace.rows) if laplace else (0, 0, 0)),
            *(at(shape.centre), at(shape.scale), at(directions, np.float32), at(stretches)),
            *(
                len(stretches),
                0 if self.bends is None else at(self.bends),
                laplace is None,
                self.has_gradient,
                0,
                self.constant,
            ),
        )
        return np.array([fields], dtype=PROGRAM), alive
