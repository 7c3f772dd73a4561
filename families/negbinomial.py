"""Counts with mean `mu` and variance mu + mu^2 / `shape`. The geometric has a shape of one."""

from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.numerics.log_cdfs import Tails, beta_tails, log_rising, within_support
from lmmformula.numerics.special import Tensor

from .base import checks
from .base.family import Family, Outcome, positive_parameter
from .base.scales import Scale, positive
from .base.values import Values
from .poisson import POISSON, draw_counts


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    shape = positive(2.0, links["shape"], prior="inv_gamma(0.4, 0.3)")
    return {**POISSON.scales(outcome, links), "shape": shape}


def log_dispersion(v: Values) -> Tensor:
    """The log of the variance over the mean."""
    return v.xp.softplus(v.log("mu") - v.log("shape"))


def logp(v: Values) -> Tensor:
    poisson_part = v.y * v.log("mu") - pt.gammaln(v.y + 1)
    return poisson_part + log_rising(v.shape, v.y) - (v.y + v.shape) * log_dispersion(v)


def tails(v: Values, x: Tensor) -> Tails:
    log_rest = -pt.softplus(v.log("shape") - v.log("mu"))
    return within_support(beta_tails(v.shape, pt.floor(x) + 1, -log_dispersion(v), log_rest), is_below=x < 0)


def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    return {"y": draw_counts(rng, rng.gamma(v.shape, v.mu / v.shape))}


NEGBINOMIAL = Family(
    name="negbinomial",
    parameters=(*POISSON.parameters, positive_parameter("shape")),
    read=checks.reader(checks.counts, "negbinomial"),
    scales=scales,
    logp=logp,
    tails=tails,
    simulate=simulate,
    has_one_mode=True,
    discrete=True,
)


def _geometric_tails(v: Values, x: Tensor) -> Tails:
    above = -(pt.floor(x) + 1) * pt.softplus(-v.log("mu"))
    return within_support((pt.log1mexp(above), above), is_below=x < 0)


GEOMETRIC = Family(
    name="geometric",
    parameters=POISSON.parameters,
    read=checks.reader(checks.counts, "geometric"),
    scales=POISSON.scales,
    logp=lambda v: -v.y * pt.softplus(-v.log("mu")) - pt.softplus(v.log("mu")),
    tails=_geometric_tails,
    simulate=lambda rng, v: {"y": draw_counts(rng, rng.exponential(v.mu))},
    has_one_mode=True,
    discrete=True,
)
