"""Run a kernel over a table of any length, for pointwise likelihoods."""

import numba
import numpy as np
from numba import types

from ...numerics.machine import CHUNK, call_kernel, inlined, pointer

SIGNATURE = types.void(*[types.int64] * 6)


@inlined
def evaluate(kernel: int, address: int, length: int, outputs: int, inputs: int, data: int) -> None:
    """Fill the first `outputs` rows of a table whose other rows hold the inputs and the data."""
    table = numba.carray(pointer(address), (outputs + inputs + data, length), np.float64)
    buffer = np.empty((1 + 2 * inputs + data, CHUNK))
    for start in range(0, length, CHUNK):
        rows = min(CHUNK, length - start)
        for k in range(inputs + data):
            source = table[outputs + k, start:]
            for i in range(rows):
                buffer[1 + inputs + k, i] = source[i]
        call_kernel(kernel, rows, inputs, buffer.ctypes.data)
        for k in range(outputs):
            target = table[k, start:]
            for i in range(rows):
                target[i] = buffer[k, i]
