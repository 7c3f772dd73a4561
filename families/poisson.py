"""Counts whose variance equals their mean."""

import math
from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.numerics.log_cdfs import Tails, gamma_tails, within_support
from lmmformula.numerics.special import Tensor

from .base import checks
from .base.family import Array, Family, Outcome, Parameter
from .base.scales import Scale, positive
from .base.values import Values


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    y = outcome.columns["y"]
    return {"mu": positive((y.sum() + 0.5) / len(y), links["mu"])}


def tails(v: Values, x: Tensor) -> Tails:
    # There are at most k events if the wait for event k + 1 is longer than mu.
    sooner, later = gamma_tails(pt.floor(x) + 1, v.log("mu"))
    return within_support((later, sooner), is_below=x < 0)


def draw_counts(rng: np.random.Generator, rate: ArrayLike) -> Array:
    # Prior draws of a rate can exceed what NumPy can sample.
    return rng.poisson(np.fmin(rate, 1e15))


def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    return {"y": draw_counts(rng, v.mu)}


POISSON = Family(
    name="poisson",
    parameters=(Parameter("mu", ("log", "identity", "sqrt", "softplus"), (0.0, math.inf)),),
    read=checks.reader(checks.counts, "poisson"),
    scales=scales,
    logp=lambda v: v.y * v.log("mu") - v.mu - pt.gammaln(v.y + 1),
    tails=tails,
    simulate=simulate,
    has_one_mode=True,
    discrete=True,
)
