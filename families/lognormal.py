"""The lognormal distribution: `mu` and `sigma` are the mean and SD of the log response."""

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.designs import Design
from lmmformula.numerics.log_cdfs import Tails, within_support
from lmmformula.numerics.special import Tensor

from . import gaussian
from .base import checks
from .base.family import Family, Outcome, Parameter, positive_parameter
from .base.values import Values


def read(design: Design) -> Outcome:
    return Outcome({"y": checks.above_zero(checks.the_response(design, "lognormal"), "lognormal")})


def tails(v: Values, x: Tensor) -> Tails:
    return within_support(gaussian.tails(v, pt.log(x)), is_below=x <= 0)


def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    return {"y": rng.lognormal(v.mu, v.sigma)}


LOGNORMAL = Family(
    name="lognormal",
    words={"sigma": "residual SD of the logarithm"},
    parameters=(Parameter("mu"), positive_parameter("sigma")),
    read=read,
    scales=lambda outcome, links: gaussian.normal_scales(np.log(outcome.columns["y"]), links),
    logp=lambda v: gaussian.normal_logp(v, pt.log(v.y)) - pt.log(v.y),
    tails=tails,
    simulate=simulate,
    has_one_mode=True,
    is_smooth_in_time=True,
    mean=lambda v: np.exp(v.mu + v.sigma**2 / 2),
    effect_unit=lambda v: v.sigma,
    meaning="the mean of the logarithm",
    to_normal=lambda y: (np.log(y), -np.log(y)),
)
