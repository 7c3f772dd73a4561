"""The gamma distribution with mean `mu`, and the exponential, which is the gamma with a `shape` of one."""

import math
from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.numerics.log_cdfs import Tails, gamma_tails, within_support
from lmmformula.numerics.special import Tensor

from .base import checks
from .base.family import Array, Family, Outcome, Parameter, positive_parameter
from .base.scales import Scale, positive_mean, precision
from .base.values import Values

POSITIVE_MEAN = Parameter("mu", ("log", "identity", "inverse", "softplus"), (0.0, math.inf))


def moment_shape(y: Array) -> float:
    """The shape of the gamma distribution with the mean and variance of `y`."""
    return 1 / (float(np.var(y / y.mean())) or 1.0)


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    y = outcome.columns["y"]
    return {"mu": positive_mean(y, links["mu"]), "shape": precision(moment_shape(y), links["shape"])}


def _log_standardised(v: Values, x: Tensor) -> Tensor:
    return pt.log(x) - v.log("mu") + v.log("shape")


def logp(v: Values) -> Tensor:
    log_z = _log_standardised(v, v.y)
    return v.shape * log_z - pt.exp(log_z) - pt.gammaln(v.shape) - pt.log(v.y)


def tails(v: Values, x: Tensor) -> Tails:
    return within_support(gamma_tails(v.shape, _log_standardised(v, x)), is_below=x <= 0)


def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    # With a small shape, a draw can round to zero.
    return {"y": np.maximum(rng.gamma(v.shape, v.mu / v.shape), 1e-300)}


GAMMA = Family(
    name="gamma",
    parameters=(POSITIVE_MEAN, positive_parameter("shape")),
    read=checks.reader(checks.above_zero, "gamma"),
    scales=scales,
    logp=logp,
    tails=tails,
    simulate=simulate,
    has_one_mode=True,
    is_smooth_in_time=True,
)

EXPONENTIAL = Family(
    name="exponential",
    parameters=(POSITIVE_MEAN,),
    read=checks.reader(checks.above_zero, "exponential"),
    scales=lambda outcome, links: {"mu": positive_mean(outcome.columns["y"], links["mu"])},
    logp=lambda v: -v.log("mu") - v.y / v.mu,
    tails=lambda v, x: within_support((pt.log1mexp(-x / v.mu), -x / v.mu), is_below=x <= 0),
    simulate=lambda rng, v: {"y": rng.exponential(v.mu)},
    has_one_mode=True,
    is_smooth_in_time=True,
)
