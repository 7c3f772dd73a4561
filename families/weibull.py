"""The Weibull distribution. As in brms, `mu` is its mean and not its scale."""

import math
from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.numerics.log_cdfs import Tails, within_support
from lmmformula.numerics.special import Tensor

from .base import checks
from .base.family import Family, Outcome, spread_parameter
from .base.links import LINKS
from .base.scales import Scale, positive_mean, precision
from .base.values import Values
from .gamma import POSITIVE_MEAN, moment_shape


def _log_scale(v: Values) -> Tensor:
    return v.log("mu") - v.xp.gammaln(1 + 1 / v.shape)


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    y = outcome.columns["y"]
    shape = math.sqrt(moment_shape(y))
    return {"mu": positive_mean(y, links["mu"]), "shape": precision(shape, links["shape"])}


def logp(v: Values) -> Tensor:
    log_hazard = v.shape * (pt.log(v.y) - _log_scale(v))
    return v.log("shape") - pt.log(v.y) + log_hazard - pt.exp(log_hazard)


def tails(v: Values, x: Tensor) -> Tails:
    inside = LINKS["cloglog"].tails(v.xp, v.shape * (pt.log(x) - _log_scale(v)))
    return within_support(inside, is_below=x <= 0)


def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    log_scale = _log_scale(v)
    return {"y": np.exp(log_scale - rng.gumbel(size=np.shape(log_scale)) / v.shape)}


WEIBULL = Family(
    name="weibull",
    meaning="the mean",
    parameters=(POSITIVE_MEAN, spread_parameter("shape")),
    read=checks.reader(checks.above_zero, "weibull"),
    scales=scales,
    logp=logp,
    tails=tails,
    simulate=simulate,
    has_one_mode=True,
    is_smooth_in_time=True,
)
