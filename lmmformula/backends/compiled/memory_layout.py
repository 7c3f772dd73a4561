"""The records through which Python hands a model to compiled code. Arrays travel as addresses."""

import numba
import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...numerics.machine import inlined, pointer

type Slots = NDArray[np.intp]  # positions in the workspace, the one vector that holds every quantity


def _record(integers: str, numbers: str = "") -> np.dtype:
    return np.dtype([(name, "i8") for name in integers.split()] + [(name, "f8") for name in numbers.split()])


# A scalar parameter. `slot` holds its value, within lower and upper, and the next slot holds that value
# on the link scale of the domain from link_lower to link_upper.
SCALAR = _record("slot", "centre scale lower upper link_lower link_upper")
# The effects of one grouping factor. From `first` lie the log weight of the Laplace approximation, its
# width x levels targets, the effects themselves, and their means over the levels.
BLOCK = _record("width levels first position sds partials precision")
# A weighted sum of a kernel over rows.
KERNEL_SUM = _record("kernel rows inputs columns slots shared data weights")
PROGRAM = _record(
    "size workspace scratch offsets scalars scalar_count blocks block_count terms term_count "
    "row_starts row_slots row_weights laplace_starts laplace_slots laplace_weights "
    "centre scale directions stretches rank bends centred has_gradient values_out",
    "constant",
)


@inlined
def floats(address: int, length: int) -> Floats:
    return numba.carray(pointer(address), (length,), np.float64)


@inlined
def indices(address: int, length: int) -> NDArray[np.uint32]:
    # Unsigned, so that indexing by them needs no test for Python's negative positions.
    return numba.carray(pointer(address), (length,), np.uint32)


@inlined
def stack(address: int, width: int, levels: int) -> Floats:
    """A square matrix for each level, with the levels last so that loops over them vectorise."""
    return numba.carray(pointer(address), (width, width, levels), np.float64)


@inlined
def table(address: int, rows: int, columns: int) -> Floats:
    return numba.carray(pointer(address), (rows, columns), np.float64)
