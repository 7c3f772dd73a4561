"""Student's t, for responses with outliers. `sigma` is its scale, a little below its SD."""

import math
from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.numerics.log_cdfs import log_rising, student_tails
from lmmformula.numerics.special import LOG_SQRT_2PI, Tensor

from .base import checks
from .base.family import Family, Outcome, Parameter
from .base.scales import Scale
from .base.values import Values
from .gaussian import GAUSSIAN, normal_scales


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    centre, unit = (math.log(14), 0.5) if links["nu"] == "logm1" else (15.0, 7.0)
    return normal_scales(outcome.columns["y"], links) | {"nu": Scale(centre, unit, unit, "gamma(2, 0.1)")}


def logp(v: Values) -> Tensor:
    constant = log_rising(v.nu / 2, 0.5) - LOG_SQRT_2PI - v.log("sigma")
    return constant - 0.5 * (v.nu + 1) * pt.log1p(pt.sqr((v.y - v.mu) / v.sigma) / v.nu)


def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    mu, sigma, nu = np.broadcast_arrays(v.mu, v.sigma, v.nu)
    return {"y": mu + sigma * rng.standard_t(np.minimum(nu, 1e15))}


STUDENT = Family(
    name="student",
    words={"sigma": "residual scale"},
    parameters=(*GAUSSIAN.parameters, Parameter("nu", ("logm1", "identity"), (1.0, math.inf))),
    read=checks.reader(checks.varying, "student"),
    scales=scales,
    logp=logp,
    tails=lambda v, x: student_tails(v.nu, (x - v.mu) / v.sigma),
    simulate=simulate,
    effect_unit=lambda v: v.sigma,
    meaning="the centre",  # of skewed data, that is nearer the median than the mean
)
