"""The log probabilities that normal utilities fall in an order, by quadrature with a fixed number of nodes.

Those that take many arguments give an array: the log probability, then its derivative in each argument.
"""

import math
from typing import Any

import numba
import numpy as np

from ..arrays import Floats
from .functions import exp, log, normal_excess
from .machine import OPTIONS, inlined, inlined_sum, select

_PEAK = 1 / math.sqrt(2 * math.pi)
_NODES, _WEIGHTS = (tuple(float(x) for x in part[5:]) for part in np.polynomial.legendre.leggauss(10))
_DROP = 15.0  # the integral stops where its integrand has fallen by this much, in logs
_LARGEST_NODES, _LARGEST_STEP = 32, 0.35
_FACTOR_NODES, _FACTOR_STEP = 16, 0.6  # in both dimensions
_DESCENDING_NODES, _DESCENDING_REACH = 48, 5.0

_NOT_FROM_PYTHON: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_called = numba.njit(**OPTIONS, **_NOT_FROM_PYTHON)


@inlined
def _tail_ratio(y: float) -> float:
    """Phi(y), without the factor exp(-y^2 / 2) where y is negative."""
    ratio = _PEAK / (abs(y) + normal_excess(abs(y)))
    return select(y < 0.0, ratio, 1.0 - ratio * exp(-0.5 * y * y))


@inlined
def _negative_square(y: float) -> float:
    return select(y < 0.0, y * y, 0.0)


@inlined
def log_cdf(y: float) -> float:
    return log(_tail_ratio(y)) - 0.5 * _negative_square(y)


@inlined
def _normal_cdf(y: float) -> float:
    tail = _PEAK * exp(-0.5 * y * y) / (abs(y) + normal_excess(abs(y)))
    return select(y < 0.0, tail, 1.0 - tail)


@inlined
def _strip(t: float, x: float, y: float, slope: float, shift: float) -> float:
    return exp(shift - 0.5 * ((x - t) * (x - t) + _negative_square(y - slope * t))) * _tail_ratio(
        y - slope * t
    )


@inlined
def _strips(k: int, half: float, x: float, y: float, slope: float, shift: float) -> float:
    near, far = half * (1.0 - _NODES[k]), half * (1.0 + _NODES[k])
    return _WEIGHTS[k] * (_strip(near, x, y, slope, shift) + _strip(far, x, y, slope, shift))


@inlined
def log_both_below(h: float, k: float, rho: float) -> float:
    """The log of the standard bivariate normal distribution function, for rho <= 0."""
    # Reflected into the half-plane h + k <= 0, the integrand falls steadily from the nearer edge.
    is_reflected = h + k > 0.0
    low, high = select(h < k, h, k), select(h < k, k, h)
    x, other = select(is_reflected, -high, low), select(is_reflected, -low, high)
    inverse_root = 1.0 / math.sqrt(1.0 - rho * rho)
    y, slope = (other - rho * x) * inverse_root, -rho * inverse_root
    rate, drop = -x - y * slope, 2.0 * _DROP + _negative_square(-y)
    half = 0.5 * drop / (rate + math.sqrt(rate * rate + drop * inverse_root * inverse_root))
    shift = 0.5 * (x * x + _negative_square(y))
    # Written out, because an inner loop would keep the loop over rows from being vectorised.
    total = _strips(0, half, x, y, slope, shift) + _strips(1, half, x, y, slope, shift)
    total += _strips(2, half, x, y, slope, shift) + _strips(3, half, x, y, slope, shift)
    total = (total + _strips(4, half, x, y, slope, shift)) * half * _PEAK
    reflected = _normal_cdf(low) - _normal_cdf(-high) + total * exp(-shift)
    return log(select(is_reflected, reflected, total)) - select(is_reflected, 0.0, shift)


@inlined_sum
def _moments(weights: Floats, values: Floats, first: float, step: float) -> tuple[float, float]:
    """The weighted sums of `values`, and of `values` times the nodes."""
    total = moment = 0.0
    for i in range(weights.size):
        total += weights[i] * values[i]
        moment += weights[i] * values[i] * (first + step * i)
    return total, moment


@_called
def _largest(arguments: Any, rivals: int, nodes: int, step: float) -> Floats:
    # The nodes are centred near the peak, which the rivals that are ahead there pull upwards.
    centre = 0.0
    for _ in range(3):
        pull, stiffness = 0.0, 1.0
        for k in range(rivals):
            lead, ratio = arguments[k] - 0.5, arguments[rivals + k]
            is_ahead = lead + ratio * centre < 0.0
            pull -= select(is_ahead, lead * ratio, 0.0)
            stiffness += select(is_ahead, ratio * ratio, 0.0)
        centre = pull / stiffness
    first = centre - 0.5 * (nodes - 1) * step
    memory = np.empty((rivals + 2) * nodes + 2 * rivals + 1)
    weights, ones, results = memory[:nodes], memory[nodes : 2 * nodes], memory[(rivals + 2) * nodes :]
    for i in range(nodes):
        z = first + step * i
        weights[i], ones[i] = exp(-0.5 * z * z), 1.0
    for k in range(rivals):
        lead, ratio, hazards = arguments[k], arguments[rivals + k], memory[(k + 2) * nodes : (k + 3) * nodes]
        for i in range(nodes):
            hazards[i] = lead + ratio * (first + step * i)
        for i in range(nodes):
            y = hazards[i]
            height, tail_hazard = _PEAK * exp(-0.5 * y * y), abs(y) + normal_excess(abs(y))
            below = select(y < 0.0, height / tail_hazard, 1.0 - height / tail_hazard)
            weights[i] *= below
            hazards[i] = select(y < 0.0, tail_hazard, height / below)
    total = _moments(weights, ones, first, step)[0]
    results[0] = log(total * step * _PEAK)
    for k in range(rivals):
        slopes = _moments(weights, memory[(k + 2) * nodes : (k + 3) * nodes], first, step)
        results[1 + k], results[1 + rivals + k] = slopes[0] / total, slopes[1] / total
    return results


@_called
def largest(*arguments: float) -> Floats:
    """log of the integral of phi(z) prod Phi(lead + ratio z), given all leads and then all ratios."""
    return _largest(arguments, len(arguments) // 2, _LARGEST_NODES, _LARGEST_STEP)


@_called
def largest_with_factor(*arguments: float) -> Floats:
    """`largest`, where a standard normal factor moves each lead by a slope. The slopes come last."""
    rivals = len(arguments) // 3
    moved, results = np.array(arguments), np.zeros(1 + 3 * rivals)
    for i in range(_FACTOR_NODES):
        factor = _FACTOR_STEP * (i - 0.5 * (_FACTOR_NODES - 1))
        for k in range(rivals):
            moved[k] = arguments[k] + arguments[2 * rivals + k] * factor
        given = _largest(moved, rivals, _FACTOR_NODES, _FACTOR_STEP)
        weight = _FACTOR_STEP * _PEAK * exp(given[0] - 0.5 * factor * factor)
        if weight > 0.0:
            results[0] += weight
            for k in range(1, 1 + rivals):
                results[k] += weight * given[k]
                results[rivals + k] += weight * given[rivals + k]
                results[2 * rivals + k] += weight * given[k] * factor
    for k in range(1, results.size):
        results[k] /= results[0]
    results[0] = log(results[0])
    return results


@inlined
def _accumulate(
    heights: Floats, slopes: Floats, chances: Floats, flow: Floats, step: float, way: int
) -> None:
    """Fill chances[k, i]: that the utilities on one side of k are in order, and on that side of node i.

    The trapezoid rule gets Euler and Maclaurin's end correction, from the integrand's exact slope.
    """
    count, nodes = heights.shape
    k = count - 1 if way > 0 else 0
    for i in range(nodes):
        chances[k, i], flow[i] = 1.0, 0.0
    for _ in range(count - 1):
        total = 0.0
        for n in range(nodes):
            i = n if way > 0 else nodes - 1 - n
            density = heights[k, i] * chances[k, i]
            rise = way * slopes[k, i] * density + heights[k, i] * flow[i]
            chances[k - way, i] = step * (total + max(0.5 * density - step * rise / 12.0, 0.0))
            flow[i] = density
            total += density
        k -= way


@_called
def descending(*arguments: float) -> Floats:
    """log P(u1 > u2 > ...), given how many utilities count, then all means, then all SDs."""
    count, slots, nodes = int(arguments[0]), len(arguments) // 2, _DESCENDING_NODES
    first, last = math.inf, -math.inf
    for k in range(count):
        reach = _DESCENDING_REACH * arguments[1 + slots + k]
        first, last = min(first, arguments[1 + k] - reach), max(last, arguments[1 + k] + reach)
    step = (last - first) / (nodes - 1)
    memory, results = np.empty((5, count, nodes)), np.zeros(2 + 2 * slots)
    heights, slopes, below, above, flow = memory[0], memory[1], memory[2], memory[3], memory[4, 0]
    for k in range(count):
        mean, precision = arguments[1 + k], 1.0 / arguments[1 + slots + k]
        for i in range(nodes):
            z = (first + step * i - mean) * precision
            heights[k, i], slopes[k, i] = _PEAK * precision * exp(-0.5 * z * z), -z * precision
    _accumulate(heights, slopes, below, flow, step, 1)
    _accumulate(heights, slopes, above, flow, step, -1)
    for k in range(count):
        for i in range(nodes):
            flow[i] = heights[k, i] * below[k, i] * above[k, i]
        total = moment = square = 0.0
        for i in range(nodes):
            total += flow[i]
            moment += flow[i] * slopes[k, i]
            square += flow[i] * slopes[k, i] * slopes[k, i]
        sd = arguments[1 + slots + k]
        results[0] += log(total * step) / count
        results[2 + k], results[2 + slots + k] = -moment / total, sd * square / total - 1.0 / sd
    return results
