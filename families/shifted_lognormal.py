"""A lognormal that starts at `ndt`: `mu` and `sigma` are the mean and SD of log(y - ndt)."""

from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt

from lmmformula.designs import Design
from lmmformula.numerics.special import Tensor

from . import gaussian, lognormal
from .base import checks
from .base.contaminants import earliest_decision, ndt_ceiling, ndt_scale, with_contaminant
from .base.family import Family, Outcome, positive_parameter
from .base.scales import Scale
from .base.values import Values
from .lognormal import LOGNORMAL


def read(design: Design) -> Outcome:
    column = checks.the_response(design, "shifted_lognormal")
    y = checks.above_zero(column, "shifted_lognormal")
    return Outcome({"y": y}, {"ndt_ceiling": ndt_ceiling(design, column, y)})


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    earliest = earliest_decision(outcome)
    decisions = np.log(np.maximum(outcome.columns["y"], earliest) - earliest / 2)
    return gaussian.normal_scales(decisions, links) | {
        "ndt": ndt_scale(outcome, links["ndt"], 0.5, log_unit=0.5)
    }


def logp(v: Values) -> Tensor:
    log_time = pt.log(v.y - v.ndt)
    return pt.switch(v.y > v.ndt, gaussian.normal_logp(v, log_time) - log_time, -np.inf)


SHIFTED_LOGNORMAL = with_contaminant(
    Family(
        name="shifted_lognormal",
        meaning="the mean log decision time",
        words={"sigma": "SD of the log decision time"},
        parameters=(*LOGNORMAL.parameters, positive_parameter("ndt")),
        read=read,
        scales=scales,
        logp=logp,
        tails=lambda v, x: lognormal.tails(v, x - v.ndt),
        simulate=lambda rng, v: {"y": v.ndt + rng.lognormal(*np.broadcast_arrays(v.mu, v.sigma, v.ndt)[:2])},
        is_smooth_in_time=True,
        mean=lambda v: v.ndt + LOGNORMAL.mean(v),
        effect_unit=lambda v: v.sigma,
        target_accept=0.9,  # the density falls steeply as ndt nears the smallest response
    )
)
