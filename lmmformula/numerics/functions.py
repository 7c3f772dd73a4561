"""Elementary and special functions without branches or library calls, so that loops vectorise."""

import math

from .machine import from_bits, inlined, select, to_bits

_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the low bits
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(14))
_ATANH_SERIES = tuple(2 / (2 * k + 1) for k in range(10))
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)
_STIRLING_SLOPE = tuple((2 * k + 1) * term for k, term in enumerate(_STIRLING))
# Chebyshev interpolation of normal_excess(x) / t in powers of 2t - 1, where t = 4 / (x + 4).
_EXCESS_SERIES = (
    0.45121428897886584,
    0.29555112537981143,
    0.10048917597004611,
    -0.01687948197864195,
    -0.03455612361268688,
    -0.008425916996744547,
    0.007914143561934628,
    0.005200114917036186,
    -0.0011222422507381137,
    -0.0019903639875128703,
    -9.29454266927084e-05,
    0.0006215037474740178,
    0.00014736402373767945,
    -0.0001665509376924364,
    -6.969348762319135e-05,
    3.795712053396752e-05,
    2.2857542697470213e-05,
    -6.936133797861482e-06,
    -5.139346572976024e-06,
    8.859071531030301e-07,
    5.944485267207799e-07,
    -5.6636182572029e-08,
)


@inlined
def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    """Horner's rule on the even and odd powers side by side, which halves the latency."""
    square, count = x * x, len(coefficients)
    even, odd = coefficients[count - 2], coefficients[count - 1]
    for k in range(count // 2 - 1):
        even = even * square + coefficients[count - 4 - 2 * k]
        odd = odd * square + coefficients[count - 3 - 2 * k]
    return even + x * odd


@inlined
def exp(x: float) -> float:
    shifted = x * 1.4426950408889634 + _ROUNDER
    power = shifted - _ROUNDER
    remainder = x - power * _LOG_2_HIGH - power * _LOG_2_LOW
    value = _polynomial(_EXP_SERIES, remainder) * from_bits((to_bits(shifted) + 1023) << 52)
    return select(x < -708.0, 0.0, select(x > 709.0, math.inf, value))


@inlined
def log(x: float) -> float:
    bits = to_bits(x)
    exponent = (bits - _SQRT_HALF_BITS) >> 52
    mantissa = from_bits(bits - (exponent << 52))
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    value = exponent * 0.6931471805599453 + ratio * _polynomial(_ATANH_SERIES, ratio * ratio)
    return select(x > 0.0, select(x < math.inf, value, x), select(x == 0.0, -math.inf, math.nan))


@inlined
def log1p(x: float) -> float:
    rounded = 1.0 + x
    lost = (x - (rounded - 1.0)) / rounded
    return log(rounded) + select(abs(x) < 1.0, lost, 0.0)


@inlined
def expm1(x: float) -> float:
    # Close to zero, exp(x) - 1 would cancel.
    series = 1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720 + x / 5040))))
    return select(abs(x) < 0.03, x + x * x * series, exp(x) - 1.0)


@inlined
def sigmoid(x: float) -> float:
    small = exp(-abs(x))
    return select(x < 0.0, small, 1.0) / (1.0 + small)


@inlined
def softplus(x: float) -> float:
    return select(x > 0.0, x, 0.0) + log1p(exp(-abs(x)))


@inlined
def log1mexp(x: float) -> float:
    return select(x > -0.693, log(-expm1(x)), log1p(-exp(x)))


@inlined
def normal_excess(x: float) -> float:
    """E[Z - x | Z > x] of a standard normal Z, for x >= 0, to full relative accuracy."""
    t = 4.0 / (x + 4.0)
    return t * _polynomial(_EXCESS_SERIES, 2.0 * t - 1.0)


@inlined
def erfcx(x: float) -> float:
    z = abs(x) * math.sqrt(2.0)
    right = math.sqrt(2.0 / math.pi) / (z + normal_excess(z))
    return select(x < 0.0, 2.0 * exp(x * x) - right, right)


@inlined
def _rising_product(x: float) -> tuple[float, float]:
    """x (x + 1) ... (x + 9) and its derivative."""
    product, slope = x, 1.0
    for k in range(1, 10):
        product, slope = product * (x + k), slope * (x + k) + product
    return product, slope


@inlined
def gammaln(x: float) -> float:
    """For x > 0: Stirling's series, after a small argument is shifted up by ten."""
    z = select(x < 10.0, x + 10.0, x)
    series = (z - 0.5) * log(z) - z + 0.9189385332046728 + _polynomial(_STIRLING, 1.0 / (z * z)) / z
    return series - log(select(x < 10.0, _rising_product(x)[0], 1.0))


@inlined
def psi(x: float) -> float:
    """The derivative of gammaln, for x > 0."""
    z = select(x < 10.0, x + 10.0, x)
    product, slope = _rising_product(x)
    series = log(z) - 0.5 / z - _polynomial(_STIRLING_SLOPE, 1.0 / (z * z)) / (z * z)
    return series - select(x < 10.0, slope / product, 0.0)
