"""Proportions strictly between 0 and 1, with mean `mu` and precision `phi`."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.numerics.log_cdfs import Tails, beta_tails, within_support
from lmmformula.numerics.special import Tensor, log_beta

from .base import checks
from .base.family import Array, Family, Outcome, positive_parameter, probability_parameter
from .base.links import LINKS
from .base.scales import Scale, precision, probability
from .base.values import Values


def shapes(v: Values) -> tuple[Tensor, Tensor]:
    """The usual two parameters, exact even where `mu` rounds to one."""
    return v.xp.exp(v.log("mu") + v.log("phi")), v.xp.exp(v.log1m("mu") + v.log("phi"))


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    y = outcome.columns["y"]
    mean, mu = float(y.mean()), probability(float(y.mean()), links["mu"])
    phi = max(mean * (1 - mean) / (float(y.var()) or 1.0) - 1, 1.0)
    spread = float(np.std(LINKS[links["mu"]].forward(y)))
    return {"mu": replace(mu, effect=min(spread or 1.0, mu.effect)), "phi": precision(phi, links["phi"])}


def logp(v: Values) -> Tensor:
    a, b = shapes(v)
    return (a - 1) * pt.log(v.y) + (b - 1) * pt.log1p(-v.y) - log_beta(a, b)


def tails(v: Values, x: Tensor) -> Tails:
    return within_support(beta_tails(*shapes(v), pt.log(x), pt.log1p(-x)), is_below=x <= 0, is_above=x >= 1)


def draw_proportions(rng: np.random.Generator, a: Array, b: Array) -> Array:
    """Draws that never round to 0 or 1."""
    return np.clip(rng.beta(np.clip(a, 1e-300, 1e300), np.clip(b, 1e-300, 1e300)), 1e-300, 1 - 2**-53)


def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    return {"y": draw_proportions(rng, *shapes(v))}


BETA = Family(
    name="beta",
    parameters=(probability_parameter("mu"), positive_parameter("phi")),
    read=checks.reader(checks.proportions, "beta"),
    scales=scales,
    logp=logp,
    tails=tails,
    simulate=simulate,
    has_one_mode=True,
)
