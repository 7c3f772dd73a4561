"""Correlated group effects, sampled on a scale where their posterior is close to standard normal.

Centred effects mix badly with few trials a person, and non-centred ones with many. A Laplace approximation
for the likelihood gives each level j a precision H and a target r. With the prior precision Q, let
Q + H = C C' and sample z in

    u = inv(C') (inv(C) r + z),

adding the Jacobian -log det C. The posterior of u is exact for any H and r; H = 0 is non-centring.
"""

import math
from typing import Any

from ...arrays import Floats
from ...numerics.functions import exp, log
from ...numerics.machine import inlined, inlined_sum
from .memory_layout import floats, indices, stack, table

_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


def scratch_size(width: int, levels: int) -> int:
    return 5 * width * width + (2 * width * width + 5 * width) * levels


_scratch_size = inlined(scratch_size)


@inlined
def _scratch(block: Any, address: int) -> tuple[Floats, Floats, Floats, Floats]:
    """Small matrices, the Cholesky factors, their adjoints, and vectors for each level."""
    width, levels = block.width, block.levels
    factors = address + 8 * 5 * width * width
    step = 8 * width * width * levels
    return (
        table(address, 5 * width, width),
        table(factors, width * width, levels),
        table(factors + step, width * width, levels),
        table(factors + 2 * step, 5 * width, levels),
    )


@inlined
def _subtract_product(out: Floats, row: int, a: Floats, a_row: int, b: Floats, b_row: int) -> None:
    for j in range(out.shape[1]):
        out[row, j] -= a[a_row, j] * b[b_row, j]


@inlined_sum
def _dot(a: Floats, a_row: int, b: Floats, b_row: int) -> float:
    total = 0.0
    for j in range(a.shape[1]):
        total += a[a_row, j] * b[b_row, j]
    return total


@inlined
def _solve(factor: Floats, vectors: Floats, width: int, first: int, transposed: bool) -> None:
    """Solve with C or C' in place, in the rows from `first`. The rows from 0 hold 1 / diag(C)."""
    for step in range(width):
        i = width - 1 - step if transposed else step
        for earlier in range(step):
            k = width - 1 - earlier if transposed else earlier
            _subtract_product(vectors, first + i, factor, max(i, k) * width + min(i, k), vectors, first + k)
        for j in range(vectors.shape[1]):
            vectors[first + i, j] *= vectors[i, j]


@inlined
def _prior_precision(block: Any, values: Floats, small: Floats) -> float:
    """Fill the covariance's factor A, inv(A) and Q from SDs and partial correlations; give log det A."""
    width = block.width
    sds, partials = indices(block.sds, width), indices(block.partials, width * width)
    log_determinant = 0.0
    for i in range(width):
        remaining = values[sds[i]]
        for k in range(i):
            partial = values[partials[i * width + k]]
            small[i, k] = remaining * partial
            remaining *= math.sqrt((1 - partial) * (1 + partial))
        small[i, i] = remaining
        log_determinant += log(remaining)
        for k in range(width):
            total = 1.0 if k == i else 0.0
            for m in range(k, i):
                total -= small[i, m] * small[width + m, k]
            small[width + i, k] = total / remaining
    for i in range(width):
        for k in range(width):
            total = 0.0
            for m in range(max(i, k), width):
                total += small[width + m, i] * small[width + m, k]
            small[2 * width + i, k] = total
    return log_determinant


@inlined
def whiten(block: Any, position: int, workspace: int, scratch: int) -> float:
    """Write the effects into the workspace, and give their log prior plus the log Jacobian."""
    width, levels = block.width, block.levels
    values = floats(workspace, block.first + 1)
    targets = table(workspace + 8 * (block.first + 1), 2 * width, levels)  # then the effects
    z = table(position + 8 * block.position, width, levels)
    precision = stack(block.precision, width, levels)
    small, factor, _, vectors = _scratch(block, scratch)
    weight = exp(values[block.first])
    logp = -levels * (_prior_precision(block, values, small) + width * _LOG_SQRT_2PI)

    for i in range(width):
        for k in range(i + 1):
            prior, at = small[2 * width + i, k], i * width + k
            for j in range(levels):
                factor[at, j] = prior + weight * precision[i, k, j]
            for m in range(k):
                _subtract_product(factor, at, factor, i * width + m, factor, k * width + m)
            if k == i:
                for j in range(levels):
                    vectors[i, j] = 1.0 / math.sqrt(factor[at, j])
            for j in range(levels):
                factor[at, j] *= vectors[k, j]
        for j in range(levels):
            vectors[width + i, j] = weight * targets[i, j]
            vectors[3 * width, j] = log(vectors[i, j])
            vectors[4 * width, j] = 1.0
        logp += _dot(vectors, 3 * width, vectors, 4 * width)

    _solve(factor, vectors, width, width, False)
    for i in range(width):
        for j in range(levels):
            vectors[2 * width + i, j] = vectors[width + i, j] + z[i, j]
    _solve(factor, vectors, width, 2 * width, True)
    for i in range(width):
        for j in range(levels):
            targets[width + i, j] = vectors[2 * width + i, j]
        for k in range(i + 1):
            product = _dot(vectors, 2 * width + i, vectors, 2 * width + k)
            small[3 * width + i, k] = small[3 * width + k, i] = -0.5 * product  # the adjoint of Q so far
            logp -= (0.5 if k == i else 1.0) * small[2 * width + i, k] * product
    return logp


@inlined
def pull_back(block: Any, gradient: int, workspace: int, adjoint: int, scratch: int) -> None:
    """Carry the effects' adjoints back through `whiten`, to z, the targets, the SDs and correlations."""
    width, levels = block.width, block.levels
    values, adjoints = floats(workspace, block.first + 1), floats(adjoint, block.first + 1)
    targets = table(workspace + 8 * (block.first + 1), width, levels)
    target_adjoints = table(adjoint + 8 * (block.first + 1), 2 * width, levels)
    z_gradient = table(gradient + 8 * block.position, width, levels)
    precision = table(block.precision, width * width, levels)
    small, factor, factor_adjoint, vectors = _scratch(block, scratch)
    weight, weight_adjoint = exp(values[block.first]), 0.0
    mean, effect, inner, outer = width, 2 * width, 3 * width, 4 * width

    for i in range(width):
        for j in range(levels):
            vectors[inner + i, j] = target_adjoints[width + i, j]
        for k in range(width):
            prior = small[2 * width + i, k]
            for j in range(levels):
                vectors[inner + i, j] -= prior * vectors[effect + k, j]
    _solve(factor, vectors, width, inner, False)
    for i in range(width):
        for j in range(levels):
            z_gradient[i, j] = vectors[outer + i, j] = vectors[inner + i, j]
    _solve(factor, vectors, width, outer, True)

    for i in range(width):
        weight_adjoint += _dot(vectors, outer + i, targets, i)
        for j in range(levels):
            target_adjoints[i, j] = weight * vectors[outer + i, j]
        for k in range(i + 1):
            at, diagonal = i * width + k, 1.0 if k == i else 0.0
            for j in range(levels):
                factor_adjoint[at, j] = -diagonal * vectors[i, j]
            _subtract_product(factor_adjoint, at, vectors, effect + i, vectors, inner + k)
            _subtract_product(factor_adjoint, at, vectors, outer + i, vectors, mean + k)

    for j in range(levels):
        vectors[inner, j] = 1.0
    for i in range(width - 1, -1, -1):
        for k in range(i, -1, -1):
            at, half = i * width + k, 0.5 if k == i else 1.0
            for j in range(levels):
                factor_adjoint[at, j] *= half * vectors[k, j]
            if k < i:
                _subtract_product(factor_adjoint, k * width + k, factor_adjoint, at, factor, at)
            for m in range(k):
                _subtract_product(factor_adjoint, i * width + m, factor_adjoint, at, factor, k * width + m)
                _subtract_product(factor_adjoint, k * width + m, factor_adjoint, at, factor, i * width + m)
            weight_adjoint += _dot(factor_adjoint, at, precision, at)
            total = 0.5 * _dot(factor_adjoint, at, vectors, inner)
            small[3 * width + i, k] += total
            small[3 * width + k, i] += total
    adjoints[block.first] = weight * weight_adjoint
    _pull_back_covariance(block, values, adjoints, small)


@inlined
def _pull_back_covariance(block: Any, values: Floats, adjoints: Floats, small: Floats) -> None:
    """With S the adjoint of Q, the adjoint of A is -2 Q S inv(A)'."""
    width = block.width
    sds, partials = indices(block.sds, width), indices(block.partials, width * width)
    for i in range(width):
        for k in range(width):
            total = 0.0
            for m in range(k + 1):
                total += small[3 * width + i, m] * small[width + k, m]
            small[4 * width + i, k] = total
    for i in range(width):
        later = -float(block.levels)  # the sum of A[i, m] times its adjoint, over m beyond k
        remaining = small[i, i]
        for k in range(i, -1, -1):
            slope = 0.0
            for m in range(width):
                slope -= 2 * small[2 * width + i, m] * small[4 * width + m, k]
            if k < i:
                partial = values[partials[i * width + k]]
                complement = (1 - partial) * (1 + partial)
                remaining /= math.sqrt(complement)
                adjoints[partials[i * width + k]] += slope * remaining - later * partial / complement
            later += slope * small[i, k]
        adjoints[sds[i]] += later / values[sds[i]]
