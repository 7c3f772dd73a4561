"""The priors' distributions at location 0 and scale 1, with up to two shapes a and b.

They are put together from `scipy.special`, because `scipy.stats` takes longer to import than a small model
takes to fit.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special as sp

type Function = Callable[[Any, float, float], Any]  # of a value or a share, and the two shapes


@dataclass(frozen=True)
class Standard:
    """One distribution's functions, which hold within its support."""

    support: tuple[float, float]
    log_kernel: Callable[[Any, Any, Any, Any], Any]  # of NumPy or PyTensor, the value and the shapes
    log_constant: Callable[[float, float], float]
    cdf: Function
    sf: Function
    ppf: Function
    isf: Function


def _symmetric(
    log_kernel: Callable[[Any, Any, Any, Any], Any],
    log_constant: Callable[[float, float], float],
    cdf: Function,
    ppf: Function,
) -> Standard:
    return Standard(
        (-math.inf, math.inf),
        log_kernel,
        log_constant,
        cdf,
        lambda z, a, b: cdf(-z, a, b),
        ppf,
        lambda p, a, b: -ppf(p, a, b),
    )


def _t_quantile(p: Any, a: float, b: float) -> Any:
    return np.where(p == 0, -np.inf, sp.stdtrit(a, p))


_POSITIVE = (0.0, math.inf)

STANDARD = {
    "norm": _symmetric(
        lambda xp, z, a, b: -0.5 * z * z,
        lambda a, b: -0.5 * math.log(2 * math.pi),
        lambda z, a, b: sp.ndtr(z),
        lambda p, a, b: sp.ndtri(p),
    ),
    "t": _symmetric(
        lambda xp, z, a, b: -0.5 * (a + 1) * xp.log(1 + z * z / a),
        lambda a, b: -0.5 * math.log(a) - sp.betaln(a / 2, 0.5),
        lambda z, a, b: sp.stdtr(a, z),
        _t_quantile,
    ),
    "logistic": _symmetric(
        lambda xp, z, a, b: -z - 2 * xp.softplus(-z),
        lambda a, b: 0.0,
        lambda z, a, b: sp.expit(z),
        lambda p, a, b: sp.logit(p),
    ),
    "laplace": _symmetric(
        lambda xp, z, a, b: -xp.abs(z),
        lambda a, b: -math.log(2),
        lambda z, a, b: np.where(z > 0, 1 - np.exp(-z) / 2, np.exp(z) / 2),
        lambda p, a, b: np.where(p > 0.5, -np.log(2 * (1 - p)), np.log(2 * p)),
    ),
    "lognorm": Standard(
        _POSITIVE,
        lambda xp, z, a, b: -xp.log(z) - 0.5 * xp.square(xp.log(z) / a),
        lambda a, b: -math.log(a) - 0.5 * math.log(2 * math.pi),
        lambda z, a, b: sp.ndtr(np.log(z) / a),
        lambda z, a, b: sp.ndtr(-np.log(z) / a),
        lambda p, a, b: np.exp(a * sp.ndtri(p)),
        lambda p, a, b: np.exp(-a * sp.ndtri(p)),
    ),
    "gamma": Standard(
        _POSITIVE,
        lambda xp, z, a, b: xp.xlogy(a - 1, z) - z,
        lambda a, b: -math.lgamma(a),
        lambda z, a, b: sp.gammainc(a, z),
        lambda z, a, b: sp.gammaincc(a, z),
        lambda p, a, b: sp.gammaincinv(a, p),
        lambda p, a, b: sp.gammainccinv(a, p),
    ),
    "invgamma": Standard(
        _POSITIVE,
        lambda xp, z, a, b: -(a + 1) * xp.log(z) - 1 / z,
        lambda a, b: -math.lgamma(a),
        lambda z, a, b: sp.gammaincc(a, 1 / z),
        lambda z, a, b: sp.gammainc(a, 1 / z),
        lambda p, a, b: 1 / sp.gammainccinv(a, p),
        lambda p, a, b: 1 / sp.gammaincinv(a, p),
    ),
    "weibull_min": Standard(
        _POSITIVE,
        lambda xp, z, a, b: xp.xlogy(a - 1, z) - xp.exp(a * xp.log(z)),
        lambda a, b: math.log(a),
        lambda z, a, b: -np.expm1(-(z**a)),
        lambda z, a, b: np.exp(-(z**a)),
        lambda p, a, b: (-np.log1p(-p)) ** (1 / a),
        lambda p, a, b: (-np.log(p)) ** (1 / a),
    ),
    "beta": Standard(
        (0.0, 1.0),
        lambda xp, z, a, b: xp.xlogy(a - 1, z) + xp.xlogy(b - 1, 1 - z),
        lambda a, b: -sp.betaln(a, b),
        lambda z, a, b: sp.betainc(a, b, z),
        lambda z, a, b: sp.betaincc(a, b, z),
        lambda p, a, b: sp.betaincinv(a, b, p),
        lambda p, a, b: sp.betainccinv(a, b, p),
    ),
}
