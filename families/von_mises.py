"""Angles in radians from -pi to pi, with mean direction `mu` and concentration `kappa`."""

import math
from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt

from lmmformula.designs.records import Column
from lmmformula.errors import warn
from lmmformula.numerics.log_cdfs import Tails, log_i0e, von_mises_arc, within_support
from lmmformula.numerics.special import Tensor

from .base import checks
from .base.family import Array, Family, Outcome, Parameter, positive_parameter
from .base.scales import Scale, precision
from .base.values import Values

_NEAR_THE_CUT = 2.6  # 150 degrees


def _angles(column: Column, family: str) -> Array:
    y = checks.varying(column, family)
    needs = f"the {family} family needs radians from -pi to pi"
    remedy = "Convert degrees to radians, and take 2 pi from angles above pi."
    # A file may hold pi rounded up.
    checks.refuse_rows(column, np.abs(y) > math.pi + 1e-3, needs, "lies outside", remedy)
    return y


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    resultant = np.exp(1j * outcome.columns["y"]).mean()
    direction, length = float(np.angle(resultant)), min(float(np.abs(resultant)), 1 - 1e-12)
    spread = math.sqrt(2 * (1 - length))
    kappa = precision(max(length * (2 - length**2) / (1 - length**2), 1.0), links["kappa"])
    if links["mu"] == "identity":
        return {"mu": Scale(direction, min(spread, 0.6), spread), "kappa": kappa}
    if abs(direction) > _NEAR_THE_CUT and length > 0.2:
        warn(
            f"the mean direction is {direction:.2f}, close to where the tan_half link jumps from pi to -pi, "
            'so the estimates may be cut off there. Use link="identity", or turn the angles by pi.'
        )
    centre = math.tan(min(max(direction, -_NEAR_THE_CUT), _NEAR_THE_CUT) / 2)
    slope = (1 + centre**2) / 2
    return {"mu": Scale(centre, slope, slope * spread), "kappa": kappa}


def _log_total(v: Values) -> Tensor:
    return math.log(math.tau) + log_i0e(v.kappa)


def tails(v: Values, x: Tensor) -> Tails:
    mu = v.mu - math.tau * pt.floor(v.mu / math.tau + 0.5)
    below, above = von_mises_arc(-math.pi - mu, x - mu, v.kappa), von_mises_arc(x - mu, math.pi - mu, v.kappa)
    inside = below - _log_total(v), above - _log_total(v)
    return within_support(inside, is_below=x <= -math.pi, is_above=x >= math.pi)


VON_MISES = Family(
    name="von_mises",
    title="von Mises",
    meaning="the mean direction",
    words={"kappa": "concentration"},
    parameters=(Parameter("mu", ("tan_half", "identity")), positive_parameter("kappa")),
    read=checks.reader(_angles, "von_mises"),
    scales=scales,
    logp=lambda v: v.kappa * (pt.cos(v.y - v.mu) - 1) - _log_total(v),
    tails=tails,
    simulate=lambda rng, v: {"y": rng.vonmises(v.mu, v.kappa)},
    is_circular=True,
)
