"""The branch-free elementary and special functions, against NumPy, SciPy and mpmath."""

import mpmath
import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from lmmformula.numerics import bessel, functions

RNG = np.random.default_rng(1)
POSITIVE = np.concatenate([10 ** RNG.uniform(-300, 300, 500), 10 ** RNG.uniform(-3, 3, 2000), [1, 2, 10, 20]])
SMALL = POSITIVE[POSITIVE < 700]
REAL = np.concatenate([SMALL, -SMALL, [0.0]])
ENDS = [np.inf, -np.inf, np.nan]


@np.vectorize
def normal_excess(x):
    with mpmath.workdps(60):
        return float(mpmath.npdf(x) / mpmath.ncdf(-x) - x)


def log1mexp(x):
    return np.where(x > -1, np.log(-np.expm1(x)), np.log1p(-np.exp(x)))


# A function that crosses zero by cancellation also gets an absolute tolerance.
@pytest.mark.parametrize(
    ("function", "reference", "x", "atol"),
    [
        (functions.exp, np.exp, [*REAL, -800, 800, *ENDS], 0),
        (functions.log, np.log, [*POSITIVE, 0, -1, *ENDS], 0),
        (functions.log1p, np.log1p, [*POSITIVE, *-SMALL, *ENDS], 0),
        (functions.expm1, np.expm1, [*REAL, *ENDS], 0),
        (functions.sigmoid, special.expit, [*REAL, *ENDS], 0),
        (functions.softplus, lambda x: np.logaddexp(0, x), [*REAL, *ENDS], 0),
        (functions.log1mexp, log1mexp, [*-SMALL, 0, 1, *ENDS], 0),
        (functions.erfcx, special.erfcx, [*POSITIVE, *-SMALL[SMALL < 20], 0], 0),
        (functions.normal_excess, normal_excess, [0, *np.geomspace(1e-3, 1e6, 100)], 0),
        (functions.gammaln, special.gammaln, [*POSITIVE, 0], 2e-14),
        (functions.psi, special.psi, POSITIVE, 2e-14),
        (bessel.log_i0e, lambda x: np.log(special.i0e(x)), [0, *POSITIVE], 2e-14),
        (bessel.log_i0e_slope, lambda x: special.i1e(x) / special.i0e(x) - 1, [0, *POSITIVE], 2e-14),
    ],
    ids=lambda value: getattr(value, "py_func", value).__name__ if hasattr(value, "py_func") else "",
)
def test_a_function_is_accurate_over_its_whole_range(function, reference, x, atol):
    compiled = numba.njit(lambda point: function(point))
    x = np.asarray(x, float)
    with np.errstate(all="ignore"):
        assert_allclose([compiled(point) for point in x], reference(x), rtol=1e-12, atol=atol)
