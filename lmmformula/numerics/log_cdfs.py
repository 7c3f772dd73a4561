"""Symbolic distribution functions. Each gives the log probabilities below and above a point."""

import math
from collections.abc import Callable

import pytensor.tensor as pt
from pytensor.tensor.elemwise import Elemwise

from .special import Compiled, Tensor, log_ndtr, log_subtract, magnitude, with_own_derivatives

type Tails = tuple[Tensor, Tensor]


_gamma_remainder = with_own_derivatives("integrals", "gamma_remainder")
_beta_remainder = with_own_derivatives("integrals", "beta_remainder")
_owen_remainder = with_own_derivatives("integrals", "owen_remainder")
beta_binomial_remainder = with_own_derivatives("integrals", "beta_binomial_remainder")
von_mises_arc = with_own_derivatives("integrals", "von_mises_arc")
_log_i0e_slope = Compiled("bessel", "log_i0e_slope", lambda s, x: [-s * (s + 2) - (s + 1) / x])
log_i0e: Callable[[Tensor], Tensor] = Elemwise(
    Compiled("bessel", "log_i0e", lambda _, x: [_log_i0e_slope(x)])
)


def log_rising(a: Tensor, k: Tensor) -> Tensor:
    """log(Gamma(a + k) / (Gamma(a) a^k)). It tends to zero as `a` grows, where the plain form is noise."""
    stirling = (a + k - 0.5) * pt.log1p(k / a) - k - k / (12 * a * (a + k))
    return pt.switch(a > 1e3, stirling, pt.gammaln(a + k) - pt.gammaln(a) - k * pt.log(a))


def from_one_tail(log_tail: Tensor, is_lower: Tensor) -> Tails:
    """Both tails, from the one that is known accurately."""
    other = pt.log1mexp(log_tail)
    return pt.switch(is_lower, log_tail, other), pt.switch(is_lower, other, log_tail)


def within_support(tails: Tails, *, is_below: Tensor, is_above: Tensor = None) -> Tails:
    """Extend tails to points with none of the mass below them, or all of it."""
    below, above = tails
    if is_above is not None:
        below, above = pt.switch(is_above, 0.0, below), pt.switch(is_above, -math.inf, above)
    return pt.switch(is_below, -math.inf, below), pt.switch(is_below, 0.0, above)


def gamma_tails(a: Tensor, log_x: Tensor) -> Tails:
    """Of the gamma distribution with shape `a` and scale one."""
    x = pt.exp(log_x)
    return from_one_tail(a * log_x - x - pt.gammaln(a) + _gamma_remainder(a, x), x < a + 1)


def beta_tails(a: Tensor, b: Tensor, log_x: Tensor, log_rest: Tensor) -> Tails:
    """Of the beta distribution at x, given the logs of x and of 1 - x."""
    is_lower = pt.exp(log_x - log_rest) * (b + 1) < a + 1
    near, far = pt.switch(is_lower, a, b), pt.switch(is_lower, b, a)
    large, small = pt.switch(pt.gt(a, b), a, b), pt.switch(pt.gt(a, b), b, a)
    log_beta = pt.gammaln(small) - log_rising(large, small) - small * pt.log(large)
    remainder = _beta_remainder(near, far, pt.exp(pt.switch(is_lower, log_x, log_rest)))
    return from_one_tail(a * log_x + b * log_rest - log_beta - pt.log(near) + remainder, is_lower)


def student_tails(nu: Tensor, z: Tensor) -> Tails:
    # The small addend keeps the slope finite at zero.
    log_odds = 2 * pt.log(magnitude(z) + 1e-30) - pt.log(nu)
    outside, _ = beta_tails(nu / 2, 0.5, -pt.softplus(log_odds), -pt.softplus(-log_odds))
    return from_one_tail(outside - math.log(2), z < 0)


def skew_normal_tails(alpha: Tensor, z: Tensor) -> Tails:
    """Of the density 2 phi(z) Phi(alpha z). The tails at a slant and at its opposite sum to 2 Phi(-|z|)."""
    h, a = magnitude(z), magnitude(alpha)
    light = _owen_remainder(h, a) - 0.5 * h * h * (1 + a * a) - math.log(math.pi)
    heavy = log_subtract(math.log(2) + log_ndtr(-h), light)
    return from_one_tail(pt.switch(pt.neq(z < 0, alpha < 0), light, heavy), z < 0)
