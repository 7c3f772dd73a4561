"""The modified Bessel function of order zero, which normalises the von Mises distribution."""

import math

from .functions import _polynomial, log
from .machine import inlined, select

_FAR = 20.0  # beyond this the asymptotic series reaches full accuracy
_NEAR_SERIES = tuple(1 / math.factorial(k) ** 2 for k in range(36))
_NEAR_SLOPE = tuple(term / (k + 1) for k, term in enumerate(_NEAR_SERIES))
_FAR_SERIES = tuple(math.prod((2 * j + 1) ** 2 / (8 * (j + 1)) for j in range(k)) * 1.0 for k in range(22))
_FAR_SLOPE = tuple((k + 0.5) * term for k, term in enumerate(_FAR_SERIES))


@inlined
def log_i0e(x: float) -> float:
    """log(I0(x)) - x, for x >= 0."""
    far = _polynomial(_FAR_SERIES, 1.0 / x) / math.sqrt(2.0 * math.pi * x)
    return log(select(x < _FAR, _polynomial(_NEAR_SERIES, 0.25 * x * x), far)) - select(x < _FAR, x, 0.0)


@inlined
def log_i0e_slope(x: float) -> float:
    near = 0.5 * x * _polynomial(_NEAR_SLOPE, 0.25 * x * x) / _polynomial(_NEAR_SERIES, 0.25 * x * x) - 1.0
    return select(x < _FAR, near, -_polynomial(_FAR_SLOPE, 1.0 / x) / (x * _polynomial(_FAR_SERIES, 1.0 / x)))
