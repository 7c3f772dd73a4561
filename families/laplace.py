"""Two exponentials back to back. `mu` is the median, or in `asym_laplace` the `quantile`."""

import math
from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.numerics.log_cdfs import Tails, from_one_tail
from lmmformula.numerics.special import Tensor, magnitude
from lmmformula.numerics.symbols import ROUNDING

from .base import checks
from .base.family import Family, Outcome, probability_parameter
from .base.scales import Scale, probability
from .base.values import Values
from .gaussian import GAUSSIAN, normal_scales


def _rounding(v: Values, width: float) -> Tensor:
    """What turns the corner of max(z, 0) into a curve, for the pilot alone."""
    return ROUNDING * width * pt.softplus(-magnitude(v.y - v.mu) / (width * v.sigma))


def logp(v: Values) -> Tensor:
    return -magnitude(v.y - v.mu) / v.sigma - v.log("sigma") - math.log(2) - 2 * _rounding(v, 0.25)


def tails(v: Values, x: Tensor) -> Tails:
    z = (x - v.mu) / v.sigma
    return from_one_tail(pt.switch(z < 0, z, -z) - math.log(2), z < 0)


LAPLACE = Family(
    name="laplace",
    words={"sigma": "scale"},
    parameters=GAUSSIAN.parameters,
    read=checks.reader(checks.varying, "laplace"),
    scales=lambda outcome, links: normal_scales(outcome.columns["y"], links),
    logp=logp,
    tails=tails,
    simulate=lambda rng, v: {"y": rng.laplace(v.mu, v.sigma)},
    has_one_mode=True,
    effect_unit=lambda v: math.sqrt(2) * v.sigma,
    meaning="the median",
)


def _loss(v: Values, x: Tensor) -> Tensor:
    """The loss that quantile regression minimises."""
    return (x - v.mu) / v.sigma * pt.switch(x < v.mu, v.quantile - 1, v.quantile)


def _asymmetric_scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    return normal_scales(outcome.columns["y"], links) | {"quantile": probability(0.5, links["quantile"])}


def _asymmetric_logp(v: Values) -> Tensor:
    return v.log("quantile") + v.log1m("quantile") - v.log("sigma") - _loss(v, v.y) - _rounding(v, 0.5)


def _asymmetric_tails(v: Values, x: Tensor) -> Tails:
    return from_one_tail(pt.switch(x < v.mu, v.log("quantile"), v.log1m("quantile")) - _loss(v, x), x < v.mu)


def _simulate_asymmetric(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    mu, sigma, p = np.broadcast_arrays(v.mu, v.sigma, v.quantile)
    return {"y": mu + rng.exponential(sigma / p) - rng.exponential(sigma / (1 - p))}


ASYM_LAPLACE = Family(
    name="asym_laplace",
    title="asymmetric Laplace",
    words={"sigma": "scale", "quantile": "level of the quantile"},
    parameters=(*GAUSSIAN.parameters, probability_parameter("quantile")),
    read=checks.reader(checks.varying, "asym_laplace"),
    scales=_asymmetric_scales,
    logp=_asymmetric_logp,
    tails=_asymmetric_tails,
    simulate=_simulate_asymmetric,
    has_one_mode=True,
    mean=lambda v: v.mu + v.sigma * (1 / v.quantile - 1 / (1 - v.quantile)),
    effect_unit=lambda v: v.sigma * v.xp.sqrt(1 / v.quantile**2 + 1 / (1 - v.quantile) ** 2),
    meaning="the quantile",
)
