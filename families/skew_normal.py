"""The skew normal. As in brms, `mu` and `sigma` are its mean and SD, and `alpha` is its slant."""

import math
from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.numerics.log_cdfs import Tails, skew_normal_tails
from lmmformula.numerics.special import LOG_SQRT_2PI, Tensor, log_ndtr

from .base import checks
from .base.family import Family, Outcome, Parameter, spread_parameter
from .base.scales import Scale
from .base.values import Values
from .gaussian import GAUSSIAN, normal_scales


def _location_and_scale(v: Values) -> tuple[Tensor, Tensor]:
    standard_mean = math.sqrt(2 / math.pi) * v.alpha / v.xp.sqrt(1 + v.alpha * v.alpha)
    omega = v.sigma / v.xp.sqrt(1 - standard_mean * standard_mean)
    return v.mu - omega * standard_mean, omega


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    return normal_scales(outcome.columns["y"], links) | {"alpha": Scale(0.0, 1.6, 1.6, "normal(0, 4)")}


def logp(v: Values) -> Tensor:
    xi, omega = _location_and_scale(v)
    z = (v.y - xi) / omega
    return math.log(2) - LOG_SQRT_2PI - pt.log(omega) - 0.5 * z * z + log_ndtr(v.alpha * z)


def tails(v: Values, x: Tensor) -> Tails:
    xi, omega = _location_and_scale(v)
    return skew_normal_tails(v.alpha, (x - xi) / omega)


def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    xi, omega = _location_and_scale(v)
    z, hurdle = rng.standard_normal((2, *np.shape(xi)))
    return {"y": xi + omega * np.where(hurdle < v.alpha * z, z, -z)}


SKEW_NORMAL = Family(
    name="skew_normal",
    title="skew-normal",
    words={"alpha": "skewness parameter"},
    parameters=(GAUSSIAN.parameters[0], spread_parameter("sigma"), Parameter("alpha")),
    read=checks.reader(checks.varying, "skew_normal"),
    scales=scales,
    logp=logp,
    tails=tails,
    simulate=simulate,
    effect_unit=lambda v: v.sigma,
    meaning="the mean",
)
