"""The incomplete gamma and beta functions over many magnitudes of their arguments."""

import numpy as np
import pytensor.tensor as pt
from numpy.testing import assert_allclose
from scipy import special, stats

from lmmformula.backends.compiled.kernel import compile_kernel
from lmmformula.numerics.log_cdfs import beta_tails, gamma_tails
from tests.families.contract import check_gradient

RNG = np.random.default_rng(1)
A, B = 10 ** RNG.uniform(-1, 4, (2, 500))
SHARES = special.expit(RNG.normal(0, 6, 500))
SIDES = np.array([[0], [1]])


def test_the_gamma_tails_are_scipys():
    x = stats.gamma.ppf(SHARES, A)
    kernel = compile_kernel(
        lambda s: pt.switch(s.data("side") < 1, *gamma_tails(pt.exp(s.input("a")), s.input("x")))
    )
    values = {"a": np.log(A), "x": np.log(x), "side": SIDES}
    assert_allclose(kernel(values), np.log([special.gammainc(A, x), special.gammaincc(A, x)]), atol=1e-9)
    check_gradient(kernel, values, rtol=1e-5)


def test_the_beta_tails_are_scipys():
    x = np.clip(stats.beta.ppf(SHARES, A, B), 1e-200, 1 - 1e-6)

    def tail(s):
        a, b, odds = pt.exp(s.input("a")), pt.exp(s.input("b")), s.input("odds")
        return pt.switch(s.data("side") < 1, *beta_tails(a, b, -pt.softplus(-odds), -pt.softplus(odds)))

    kernel, values = (
        compile_kernel(tail),
        {"a": np.log(A), "b": np.log(B), "odds": special.logit(x), "side": SIDES},
    )
    assert_allclose(kernel(values), np.log([special.betainc(A, B, x), special.betaincc(A, B, x)]), atol=1e-9)
    check_gradient(kernel, values, rtol=1e-5)
