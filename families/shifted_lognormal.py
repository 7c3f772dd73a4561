"""A lognormal that starts at `ndt`: `mu` and `sigma` are the mean and SD of log(y - ndt)."""

from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt

from lmmformula.kernels.special import Tensor

from . import checks, gaussian, lognormal
from .family import Family, Outcome, positive_parameter
from .lognormal import LOGNORMAL
from .scales import Scale, positive
from .values import Values


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    y = outcome.columns["y"]
    fastest = float(y.min())
    ndt = positive(fastest / 2, links["ndt"], log_unit=0.5, prior=f"uniform(0, {fastest!r})", upper=fastest)
    return gaussian.normal_scales(np.log(y - fastest / 2), links) | {"ndt": ndt}


def logp(v: Values) -> Tensor:
    log_time = pt.log(v.y - v.ndt)
    return pt.switch(v.y > v.ndt, gaussian.normal_logp(v, log_time) - log_time, -np.inf)


SHIFTED_LOGNORMAL = Family(
    name="shifted_lognormal",
    parameters=(*LOGNORMAL.parameters, positive_parameter("ndt")),
    read=checks.reader(checks.above_zero, "shifted_lognormal"),
    scales=scales,
    logp=logp,
    tails=lambda v, x: lognormal.tails(v, x - v.ndt),
    simulate=lambda rng, v: {"y": v.ndt + rng.lognormal(*np.broadcast_arrays(v.mu, v.sigma, v.ndt)[:2])},
    mean=lambda v: v.ndt + LOGNORMAL.mean(v),
    effect_unit=lambda v: v.sigma,
)
