"""Counts whose variance equals their mean."""

import math
from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.matrices import Design

from . import checks
from .family import Family, Outcome, Parameter
from .scales import Scale, positive
from .values import Values


def read(design: Design) -> Outcome:
    return Outcome({"y": checks.counts(checks.the_response(design, "poisson"), "poisson")})


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    y = outcome.columns["y"]
    return {"mu": positive((y.sum() + 0.5) / len(y), links["mu"])}


def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    # Prior draws of a rate can exceed what NumPy can sample.
    return {"y": rng.poisson(np.minimum(v.mu, 1e15))}


POISSON = Family(
    name="poisson",
    parameters=(Parameter("mu", ("log", "identity", "sqrt", "softplus"), (0.0, math.inf)),),
    read=read,
    scales=scales,
    logp=lambda v: v.y * v.log("mu") - v.mu - pt.gammaln(v.y + 1),
    simulate=simulate,
    discrete=True,
)
