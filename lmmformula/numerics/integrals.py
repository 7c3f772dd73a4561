"""The sums, continued fractions and integrals behind distribution functions without a closed form.

Each returns the log of its quantity or, if `wrt` is k > 0, that log's derivative in argument k. The
derivative is a complex step: with a tiny imaginary part added to the argument, the result's imaginary
part is the slope times the step, to full accuracy. So each algorithm is written once.
"""

import cmath
import math
from typing import Any

import numba

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_compiled = numba.njit(**_OPTIONS)

_STEP = 1e-100
_TOLERANCE = 1e-15
_MOST_TERMS = 100_000  # the terms needed grow as the root of a shape, so this serves shapes up to 1e8


@_compiled
def _nudged(x: float, is_varied: bool) -> complex:
    return complex(x, _STEP if is_varied else 0.0)


@_compiled
def _inverse(z: complex) -> complex:
    """To first order in the imaginary part. numba's own complex division raises at zero."""
    real = 1.0 / z.real
    return complex(real, -z.imag * real * real)


@_compiled
def _log_or_slope(z: complex, wrt: float) -> float:
    return math.log(z.real) if wrt == 0 else z.imag / z.real / _STEP


@_compiled
def _matters(change: complex) -> bool:
    """Whether a relative change still moves the value or its slope. NaN ends a loop too."""
    return abs(change.real) > _TOLERANCE or abs(change.imag) > 1e3 * _TOLERANCE * _STEP


@_compiled
def gamma_remainder(shape: float, point: float, wrt: float) -> float:
    """A tail of the gamma distribution over x^a exp(-x) / Gamma(a): the lower one if x < a + 1."""
    a, x = _nudged(shape, wrt == 1), _nudged(point, wrt == 2)
    if point < shape + 1:
        total = term = _inverse(a)
        for k in range(1, _MOST_TERMS):
            term *= x * _inverse(a + k)
            total += term
            if not _matters(term * _inverse(total)):
                return _log_or_slope(total, wrt)
        return math.nan
    # Legendre's continued fraction, by Lentz's method.
    total = c = x + 1 - a
    d = 0j
    for k in range(1, _MOST_TERMS):
        numerator, denominator = k * (a - k), x + (2 * k + 1) - a
        c, d = denominator + numerator * _inverse(c), _inverse(denominator + numerator * d)
        total *= c * d
        if not _matters(c * d - 1):
            return -_log_or_slope(total, wrt)
    return math.nan


@_compiled
def beta_remainder(first: float, second: float, point: float, wrt: float) -> float:
    """The lower tail of the beta distribution over x^a (1 - x)^b / (a B(a, b)), for x below the bulk."""
    a, b, x = _nudged(first, wrt == 1), _nudged(second, wrt == 2), _nudged(point, wrt == 3)
    total, c, d = 1 + 0j, 1 + 0j, 0j
    for m in range(_MOST_TERMS):
        odd = -(a + m) * (a + b + m) * x * _inverse((a + 2 * m) * (a + (2 * m + 1)))
        even = (m + 1) * (b - (m + 1)) * x * _inverse((a + (2 * m + 1)) * (a + (2 * m + 2)))
        change = 1 + 0j
        for numerator in (odd, even):
            c, d = 1 + numerator * _inverse(c), _inverse(1 + numerator * d)
            change *= c * d
        total *= change
        if not _matters(change - 1):
            return -_log_or_slope(total, wrt)
    return math.nan


@_compiled
def beta_binomial_remainder(first: float, second: float, count: float, trials: float, wrt: float) -> float:
    """P(Y <= count) over P(Y = count)."""
    a, b = _nudged(first, wrt == 1), _nudged(second, wrt == 2)
    total, term, rescaled = 1 + 0j, 1 + 0j, 0.0
    for k in range(int(min(count, trials)), 0, -1):
        term *= k * (b + (trials - k)) * _inverse((trials - k + 1) * (a + (k - 1)))
        total += term
        if total.real > 1e100:
            total, term, rescaled = total * 1e-100, term * 1e-100, rescaled + math.log(1e100)
    return _log_or_slope(total, wrt) + (rescaled if wrt == 0 else 0.0)


@_compiled
def owen_remainder(distance: float, slant: float, wrt: float) -> float:
    """The integral of exp(-h^2 (t^2 - a^2) / 2) / (1 + t^2) over t > a, for h, a >= 0."""
    # At h = 0 the slope in h comes from infinitely far out.
    h, a = _nudged(max(distance, 1e-10), wrt == 1), _nudged(slant, wrt == 2)
    width, step = 1 / (h.real * (h.real * slant + 1) + 1 / (1 + slant)), 1 / 8
    total = 0j
    for k in range(-28, 256):
        shrink = math.exp(-k * step)
        u = width * math.exp(-shrink) / shrink
        exponent = -h * h * u * (a + 0.5 * u)
        if not exponent.real > -45:
            break
        total += step * u * (1 + shrink) * cmath.exp(exponent) * _inverse(1 + (a + u) * (a + u))
    return _log_or_slope(total, wrt)


@_compiled
def von_mises_arc(start: float, end: float, concentration: float, wrt: float) -> float:
    """The integral of exp(kappa (cos t - 1)) from `start` to `end`, which lie within two turns of zero."""
    kappa, step = _nudged(concentration, wrt == 3), 1 / 20
    has_peak = math.floor(end / math.tau) > math.floor(start / math.tau)
    top = 1.0 if has_peak else max(math.cos(start), math.cos(end))
    total = 0j
    # On each half turn the integrand peaks at an end, where the tanh-sinh rule puts its points.
    for turn in range(-4, 4):
        low = _nudged(start, wrt == 1) if start >= turn * math.pi else complex(turn * math.pi)
        high = _nudged(end, wrt == 2) if end <= (turn + 1) * math.pi else complex((turn + 1) * math.pi)
        if high.real > low.real:
            for k in range(-64, 65):
                share = 1 / (1 + math.exp(-math.pi * math.sinh(k * step)))
                weight = step * math.pi * math.cosh(k * step) * share * (1 - share)
                total += (
                    weight * (high - low) * cmath.exp(kappa * (cmath.cos(low + share * (high - low)) - top))
                )
    shift = concentration * (top - 1) if wrt == 0 else top - 1 if wrt == 3 else 0.0
    return _log_or_slope(total, wrt) + shift
