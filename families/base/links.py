"""Link functions, usable on arrays and on symbolic tensors alike."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from scipy import special

from lmmformula.numerics.special import Tensor, log_ndtr, ndtr


class Namespace:
    """A library's functions under NumPy's and SciPy's names."""

    def __init__(self, *libraries: Any, **renamed: Any) -> None:
        self.__dict__.update(renamed)
        self._libraries = libraries

    def __getattr__(self, name: str) -> Any:
        for library in self.__dict__.get("_libraries", ()):
            if hasattr(library, name):
                return getattr(library, name)
        raise AttributeError(name)


NUMERIC = Namespace(np, special, softplus=lambda x: np.logaddexp(0, x))
SYMBOLIC = Namespace(
    pt,
    expit=pt.sigmoid,
    logit=lambda p: pt.log(p) - pt.log1p(-p),
    ndtr=ndtr,
    log_ndtr=log_ndtr,
    ndtri=lambda p: -math.sqrt(2) * pt.erfcinv(2 * p),
    equal=pt.eq,
    not_equal=pt.neq,
    less=pt.lt,
    less_equal=pt.le,
    greater=pt.gt,
    greater_equal=pt.ge,
    logical_and=pt.and_,
    logical_or=pt.or_,
    where=pt.switch,
)

_LARGEST_EXPONENT = 709.0


def with_safe_exp(xp: Namespace) -> Namespace:
    """Its `exp` overflows with a finite slope, so that the slope of 1 / (1 + exp(x)) is never NaN."""

    def exp(x: Tensor) -> Tensor:
        return xp.exp(xp.minimum(x, _LARGEST_EXPONENT)) + xp.where(x > _LARGEST_EXPONENT, math.inf, 0.0)

    return Namespace(xp, exp=exp) if xp is SYMBOLIC else xp


type Inverse = Callable[[Namespace, Tensor], Tensor]


@dataclass(frozen=True)
class Link:
    """`forward` maps a value to the linear predictor, and `inverse` maps it back."""

    forward: Callable[[Any], Any]
    inverse: Inverse
    # The logs of the inverse and of one minus it, where the plain forms would round to 0 or 1.
    log: Inverse | None = None
    log1m: Inverse | None = None
    latent_sd: float | None = None  # of the distribution whose CDF the inverse is

    def tails(self, xp: Namespace, eta: Tensor) -> tuple[Tensor, Tensor]:
        """The log probabilities below and above `eta`, for a link whose inverse is a CDF."""
        assert self.log and self.log1m
        return self.log(xp, eta), self.log1m(xp, eta)


def _log_cloglog(xp: Namespace, eta: Tensor) -> Tensor:
    return xp.where(eta < -36, eta, xp.log(-xp.expm1(-xp.exp(xp.where(eta > 6.5, 6.5, eta)))))


LINKS = {
    "identity": Link(lambda x: x, lambda xp, eta: eta),
    "log": Link(np.log, lambda xp, eta: xp.exp(eta), log=lambda xp, eta: eta),
    "logm1": Link(lambda x: np.log(x - 1), lambda xp, eta: 1 + xp.exp(eta)),
    "softplus": Link(lambda x: x + np.log(-np.expm1(-x)), lambda xp, eta: xp.softplus(eta)),
    "sqrt": Link(np.sqrt, lambda xp, eta: eta * eta),
    "inverse": Link(np.reciprocal, lambda xp, eta: 1 / eta),
    "1/mu^2": Link(lambda x: 1 / x**2, lambda xp, eta: 1 / xp.sqrt(eta)),
    "tan_half": Link(lambda x: np.tan(x / 2), lambda xp, eta: 2 * xp.arctan(eta)),
    "logit": Link(
        special.logit,
        lambda xp, eta: xp.expit(eta),
        log=lambda xp, eta: -xp.softplus(-eta),
        log1m=lambda xp, eta: -xp.softplus(eta),
        latent_sd=math.pi / math.sqrt(3),
    ),
    "probit": Link(
        special.ndtri,
        lambda xp, eta: xp.ndtr(eta),
        log=lambda xp, eta: xp.log_ndtr(eta),
        log1m=lambda xp, eta: xp.log_ndtr(-eta),
        latent_sd=1.0,
    ),
    "cloglog": Link(
        lambda p: np.log(-np.log1p(-p)),
        lambda xp, eta: -xp.expm1(-xp.exp(eta)),
        log=_log_cloglog,
        log1m=lambda xp, eta: -xp.exp(eta),
        latent_sd=math.pi / math.sqrt(6),
    ),
}


def unconstrained(xp: Namespace, value: Tensor, domain: tuple[float, float]) -> Tensor:
    """A parameter without a formula, on the scale of the link that suits its domain."""
    low, high = domain
    above = xp.log(value - low) if math.isfinite(low) else value
    return above - xp.log(high - value) if math.isfinite(high) else above


PROBABILITY_LINKS = ("logit", "probit", "cloglog")
