"""The lognormal distribution: `mu` and `sigma` are the mean and SD of the log response."""

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.kernels.special import Tensor
from lmmformula.kernels.tails import Tails, within_support
from lmmformula.matrices import Design

from . import checks, gaussian
from .family import Family, Outcome, Parameter, positive_parameter
from .values import Values


def read(design: Design) -> Outcome:
    return Outcome({"y": checks.above_zero(checks.the_response(design, "lognormal"), "lognormal")})


def tails(v: Values, x: Tensor) -> Tails:
    return within_support(gaussian.tails(v, pt.log(x)), is_below=x <= 0)


def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    return {"y": rng.lognormal(v.mu, v.sigma)}


LOGNORMAL = Family(
    name="lognormal",
    parameters=(Parameter("mu"), positive_parameter("sigma")),
    read=read,
    scales=lambda outcome, links: gaussian.normal_scales(np.log(outcome.columns["y"]), links),
    logp=lambda v: gaussian.normal_logp(v, pt.log(v.y)) - pt.log(v.y),
    tails=tails,
    simulate=simulate,
    mean=lambda v: np.exp(v.mu + v.sigma**2 / 2),
    effect_unit=lambda v: v.sigma,
    meaning="the mean of the logarithm",
    to_normal=lambda y: (np.log(y), -np.log(y)),
)
