"""The inverse Gaussian, or Wald, distribution with mean `mu` and variance mu^3 / `shape`."""

import math
from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.numerics.log_cdfs import Tails, within_support
from lmmformula.numerics.special import LOG_SQRT_2PI, Tensor, log_add, log_ndtr, log_ndtr_parts, log_subtract

from .base import checks
from .base.family import Family, Outcome, Parameter, positive_parameter
from .base.scales import Scale, positive_mean, precision
from .base.values import Values
from .gamma import POSITIVE_MEAN, moment_shape


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    y = outcome.columns["y"]
    shape = float(y.mean()) * moment_shape(y)
    return {"mu": positive_mean(y, links["mu"]), "shape": precision(shape, links["shape"])}


def logp(v: Values) -> Tensor:
    square = v.shape / v.y * pt.sqr(v.y / v.mu - 1)
    return 0.5 * (v.log("shape") - square) - 1.5 * pt.log(v.y) - LOG_SQRT_2PI


def tails(v: Values, x: Tensor) -> Tails:
    root = pt.sqrt(v.shape / x)
    z = root * (x / v.mu - 1)
    # The usual factor exp(2 shape / mu) overflows; it cancels against the normal tail's square.
    reflected = log_ndtr_parts(-root * (x / v.mu + 1)) - 0.5 * z * z
    inside = log_add(log_ndtr(z), reflected), log_subtract(log_ndtr(-z), reflected)
    return within_support(inside, is_below=x <= 0)


def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    # The default link can leave a prior draw without a positive mean.
    return {"y": rng.wald(np.where(v.mu > 0, v.mu, np.nan), v.shape)}


INVERSE_GAUSSIAN = Family(
    name="inverse_gaussian",
    parameters=(
        Parameter("mu", ("1/mu^2", *POSITIVE_MEAN.links), (0.0, math.inf)),
        positive_parameter("shape"),
    ),
    read=checks.reader(checks.above_zero, "inverse_gaussian"),
    scales=scales,
    logp=logp,
    tails=tails,
    simulate=simulate,
    has_one_mode=True,
    is_smooth_in_time=True,
)
