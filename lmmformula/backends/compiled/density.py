"""One evaluation of a program's log density and gradient.

The forward pass fills a workspace: scalars from the sampler's position, then group effects, then sparse
linear combinations of earlier slots (the predictors). Kernels read slots and add to their adjoints, and
the same steps in reverse carry those back to the position.
"""

import math
from typing import Any

import numba
import numpy as np

from ...arrays import Floats
from ...numerics.machine import CHUNK, call_kernel, inlined, inlined_sum, pointer
from .memory_layout import BLOCK, KERNEL_SUM, PROGRAM, SCALAR, floats, indices, table
from .whitening import _scratch_size, pull_back, whiten

_UNBOUNDED = 1 << 32  # the length given to arrays whose end another array tells
_LANES = 8


@inlined
def _constrain(t: float, lower: float, upper: float) -> tuple[float, float, float]:
    """A bounded value, its slope in t, and the slope of the log of that slope's size."""
    if lower > -math.inf and upper < math.inf:
        below, above = 1 / (1 + math.exp(-t)), 1 / (1 + math.exp(t))
        return lower + (upper - lower) * below, (upper - lower) * below * above, above - below
    if lower > -math.inf:
        return lower + math.exp(t), math.exp(t), 1.0
    if upper < math.inf:
        return upper - math.exp(t), -math.exp(t), 1.0
    return t, 1.0, 0.0


@inlined
def _link(value: float, lower: float, upper: float) -> tuple[float, float]:
    """The identity, log or logit, whichever maps the domain to the real line, and its slope."""
    if upper < math.inf:
        return math.log((value - lower) / (upper - value)), 1 / (value - lower) + 1 / (upper - value)
    if lower > -math.inf:
        return math.log(value - lower), 1 / (value - lower)
    return value, 1.0


@inlined_sum
def _stretch(program: Any, source: Floats, out: Floats) -> None:
    """Multiply by the symmetric low-rank matrix that evens out the posterior's correlations."""
    directions = numba.carray(pointer(program.directions), (program.rank, program.size), np.float32)
    stretches = floats(program.stretches, program.rank)
    for i in range(program.size):
        out[i] = source[i]
    # Four directions a pass, so that the vectors are read less often. They are padded to allow it.
    for k in range(0, program.rank, 4):
        a = b = c = d = 0.0
        for i in range(program.size):
            a += directions[k, i] * source[i]
            b += directions[k + 1, i] * source[i]
            c += directions[k + 2, i] * source[i]
            d += directions[k + 3, i] * source[i]
        a, b, c, d = a * stretches[k], b * stretches[k + 1], c * stretches[k + 2], d * stretches[k + 3]
        for i in range(program.size):
            out[i] += (
                a * directions[k, i]
                + b * directions[k + 1, i]
                + c * directions[k + 2, i]
                + d * directions[k + 3, i]
            )


@inlined
def _combine(rows: tuple[int, int, int], first: int, last: int, values: Floats) -> None:
    starts, slots = indices(rows[0], _UNBOUNDED), indices(rows[1], _UNBOUNDED)
    weights = floats(rows[2], _UNBOUNDED)
    for row in range(np.uint64(first), np.uint64(last)):
        total, k, end = values[row], np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)])
        while k < end:
            total += weights[k] * values[slots[k]]
            k += np.uint64(1)
        values[row] = total


@inlined
def _distribute(rows: tuple[int, int, int], first: int, last: int, adjoints: Floats) -> None:
    starts, slots = indices(rows[0], _UNBOUNDED), indices(rows[1], _UNBOUNDED)
    weights = floats(rows[2], _UNBOUNDED)
    for step in range(last - first):
        row = np.uint64(last - 1 - step)
        adjoint, k, end = adjoints[row], np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)])
        while k < end:
            adjoints[slots[k]] += weights[k] * adjoint
            k += np.uint64(1)


@inlined_sum
def _weighted_sum(buffer: Floats, row: int, weights: Floats) -> float:
    total = 0.0
    for i in range(weights.size):
        total += weights[i] * buffer[row, i]
    return total


@inlined
def _add_term(term: Any, values: Floats, adjoints: Floats, scratch: int, has_gradient: int) -> float:
    inputs, shared = term.inputs, indices(term.shared, term.inputs)
    buffer = table(scratch, 1 + 2 * inputs + term.columns, CHUNK)
    logp = 0.0
    for start in range(0, term.rows, CHUNK):
        rows = min(CHUNK, term.rows - start)
        # Whole vectors are quicker than a scalar remainder; the arrays are padded to allow it.
        padded = (rows + _LANES - 1) // _LANES * _LANES
        stride = term.rows + _LANES
        weights = floats(term.weights + 8 * start, rows)
        for k in range(inputs):
            slots = indices(term.slots + 4 * (k * stride + start), padded)
            if shared[k]:
                value = values[slots[0]]
                for i in range(padded):
                    buffer[1 + inputs + k, i] = value
            else:
                for i in range(padded):
                    buffer[1 + inputs + k, i] = values[slots[i]]
        for k in range(term.columns):
            column = floats(term.data + 8 * (k * stride + start), padded)
            for i in range(padded):
                buffer[1 + 2 * inputs + k, i] = column[i]
        call_kernel(term.kernel, padded, inputs, scratch)
        logp += _weighted_sum(buffer, 0, weights)
        for k in range(inputs if has_gradient else 0):
            slots = indices(term.slots + 4 * (k * stride + start), rows)
            if shared[k]:
                adjoints[slots[0]] += _weighted_sum(buffer, 1 + k, weights)
            else:
                for i in range(rows):
                    adjoints[slots[i]] += weights[i] * buffer[1 + k, i]
    return logp


@inlined
def _copy(source: int, target: int, length: int) -> None:
    old, new = floats(source, length), floats(target, length)
    for i in range(length):
        new[i] = old[i]


@inlined
def to_position(program: Any, x: Floats, position: Floats) -> None:
    """Undo the sampler's fixed preconditioning."""
    centre, scale = floats(program.centre, program.size), floats(program.scale, program.size)
    _stretch(program, x, position)
    for i in range(program.size):
        position[i] = centre[i] + scale[i] * position[i]


def bend(distance: Any, skew: Any, width: Any) -> tuple[Any, Any, Any]:
    """Stretch one side of zero and squeeze the other: the new distance, its slope, and the log slope's."""
    root = np.sqrt(width * width + distance * distance)
    slope = 1 - skew * distance / root
    return distance - skew * (root - width), slope, -skew * width * width / (root * root * root * slope)


def unbend(bent: Floats, skew: Floats, width: Floats) -> Floats:
    shifted = bent - skew * width
    return (shifted + skew * np.sqrt(shifted**2 + (1 - skew**2) * width**2)) / (1 - skew**2)


_bend = inlined(bend)


@inlined
def read_program(address: int) -> Any:
    return numba.carray(pointer(address), (1,), PROGRAM)[0]


@inlined
def log_density(program: Any, x: Floats, gradient: Floats, memory: int) -> float:
    """`memory` has room for two positions, two workspaces and the program's scratch."""
    size, length = program.size, program.workspace
    at_position, at_slope = memory, memory + 8 * size
    at_values, at_adjoints = memory + 16 * size, memory + 16 * size + 8 * length
    scratch = at_adjoints + 8 * length
    position, slope = floats(at_position, size), floats(at_slope, size)
    values, adjoints = floats(at_values, length), floats(at_adjoints, length)
    scalars = numba.carray(pointer(program.scalars), (program.scalar_count,), SCALAR)
    blocks = numba.carray(pointer(program.blocks), (program.block_count,), BLOCK)
    terms = numba.carray(pointer(program.terms), (program.term_count,), KERNEL_SUM)
    rows = (program.row_starts, program.row_slots, program.row_weights)
    laplace = (program.laplace_starts, program.laplace_slots, program.laplace_weights)

    to_position(program, x, position)
    bent = program.scalar_count if program.bends else 0
    centre, bends = floats(program.centre, size), table(program.bends, 2, bent)
    rates = table(scratch, 2, bent)
    scratch += 16 * bent
    logp = program.constant
    for i in range(bent):
        distance, rates[0, i], rates[1, i] = _bend(position[i] - centre[i], bends[0, i], bends[1, i])
        position[i] = centre[i] + distance
        logp += math.log(rates[0, i])
    _copy(program.offsets, at_values, length)
    for i in range(length):
        adjoints[i] = 0.0
    for i in range(scalars.size):
        scalar = scalars[i]
        value, rate, _ = _constrain(scalar.centre + scalar.scale * position[i], scalar.lower, scalar.upper)
        values[scalar.slot] = value
        values[scalar.slot + 1] = _link(value, scalar.link_lower, scalar.link_upper)[0]
        logp += math.log(abs(rate) * scalar.scale)
    for block in blocks:
        count = block.width * block.levels
        effects = block.first + 1 + count
        if program.centred:
            _copy(at_position + 8 * block.position, at_values + 8 * effects, count)
        else:
            _combine(laplace, block.first, effects, values)
            logp += whiten(block, at_position, at_values, scratch)
            _combine(laplace, effects + count, effects + count + block.width, values)
        scratch += 8 * _scratch_size(block.width, block.levels)
    _combine(rows, 0, length, values)
    if program.values_out:
        _copy(at_values, program.values_out, length)

    for term in terms:
        logp += _add_term(term, values, adjoints, scratch, program.has_gradient)
    if not program.has_gradient:
        return logp

    _distribute(rows, 0, length, adjoints)
    for step in range(blocks.size):
        block = blocks[blocks.size - 1 - step]
        count = block.width * block.levels
        effects = block.first + 1 + count
        scratch -= 8 * _scratch_size(block.width, block.levels)
        if program.centred:
            _copy(at_adjoints + 8 * effects, at_slope + 8 * block.position, count)
        else:
            _distribute(laplace, effects + count, effects + count + block.width, adjoints)
            pull_back(block, at_slope, at_values, at_adjoints, scratch)
            _distribute(laplace, block.first, effects, adjoints)
    for i in range(scalars.size):
        scalar = scalars[i]
        value, rate, turn = _constrain(scalar.centre + scalar.scale * position[i], scalar.lower, scalar.upper)
        adjoint = adjoints[scalar.slot]
        adjoint += adjoints[scalar.slot + 1] * _link(value, scalar.link_lower, scalar.link_upper)[1]
        slope[i] = scalar.scale * (adjoint * rate + turn)
    for i in range(bent):
        slope[i] = slope[i] * rates[0, i] + rates[1, i]
    scale = floats(program.scale, size)
    for i in range(size):
        slope[i] *= scale[i]
    _stretch(program, slope, gradient)
    return logp


@inlined
def entry(x: Any, gradient: Any, logp: Any, address: int) -> int:
    """The C function that nutpie calls. A status above zero rejects the point."""
    program = read_program(address)
    # Chains call this side by side, so each call has memory of its own. The last cell keeps it alive.
    memory = np.empty(2 * program.size + 2 * program.workspace + program.scratch + 1)
    slopes = numba.carray(gradient, (program.size,))
    memory[-1] = log_density(program, numba.carray(x, (program.size,)), slopes, memory.ctypes.data)
    logp[0] = memory[-1]
    finite = math.isfinite(logp[0])
    for i in range(program.size if program.has_gradient else 0):
        finite &= math.isfinite(slopes[i])
    return 0 if finite else 3
