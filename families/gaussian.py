"""The normal distribution."""

from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.designs import Design
from lmmformula.numerics.special import LOG_SQRT_2PI, Tensor, log_ndtr

from .base import checks
from .base.family import Array, Family, Outcome, Parameter, positive_parameter
from .base.scales import Scale, location, positive
from .base.values import Values


def read(design: Design) -> Outcome:
    return Outcome({"y": checks.varying(checks.the_response(design, "gaussian"), "gaussian")})


def normal_scales(y: Array, links: Mapping[str, str]) -> dict[str, Scale]:
    return {"mu": location(y, links["mu"]), "sigma": positive(location(y).unit, links["sigma"])}


def normal_logp(v: Values, x: Tensor) -> Tensor:
    return -0.5 * pt.sqr((x - v.mu) / v.sigma) - v.log("sigma") - LOG_SQRT_2PI


def tails(v: Values, x: Tensor) -> tuple[Tensor, Tensor]:
    z = (x - v.mu) / v.sigma
    return log_ndtr(z), log_ndtr(-z)


def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    return {"y": rng.normal(v.mu, v.sigma)}


GAUSSIAN = Family(
    name="gaussian",
    parameters=(Parameter("mu", ("identity", "log", "inverse", "softplus")), positive_parameter("sigma")),
    read=read,
    scales=lambda outcome, links: normal_scales(outcome.columns["y"], links),
    logp=lambda v: normal_logp(v, v.y),
    tails=tails,
    simulate=simulate,
    has_one_mode=True,
    effect_unit=lambda v: v.sigma,
    meaning="the mean",
    to_normal=lambda y: (y, 0.0),
)
