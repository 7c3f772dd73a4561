"""A lognormal that starts at `ndt`: `mu` and `sigma` are the mean and SD of log(y - ndt)."""

from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt

from lmmformula.errors import name_rows, warn
from lmmformula.kernels.special import Tensor
from lmmformula.matrices import Design

from . import checks, gaussian, lognormal
from .family import Family, Outcome, positive_parameter
from .lognormal import LOGNORMAL
from .scales import Scale, positive
from .values import Values

_ANTICIPATION = 0.15  # of the median


def read(design: Design) -> Outcome:
    column = checks.the_response(design, "shifted_lognormal")
    y = checks.above_zero(column, "shifted_lognormal")
    limit = _ANTICIPATION * float(np.nanmedian(y))
    if "ndt" in design.formulas.fixed:
        ndt = design.formulas.fixed["ndt"]
        needs = f"ndt is fixed at {ndt:g}, and every response must be larger"
        checks.refuse_rows(column, y <= ndt, needs, "is not", "Lower it, or drop those rows with exclude=.")
    elif (y < limit).any():
        warn(
            f"'{column.text}' is under {limit:.3g} in {name_rows(column.values.index, y < limit)}, down to "
            f"{np.nanmin(y):g}, and ndt must lie below the smallest value. If those are anticipations, drop "
            f"them with exclude={{'anticipations': '{column.text} < {limit:.3g}'}}."
        )
    return Outcome({"y": y})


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
    read=read,
    scales=scales,
    logp=logp,
    tails=lambda v, x: lognormal.tails(v, x - v.ndt),
    simulate=lambda rng, v: {"y": v.ndt + rng.lognormal(*np.broadcast_arrays(v.mu, v.sigma, v.ndt)[:2])},
    mean=lambda v: v.ndt + LOGNORMAL.mean(v),
    effect_unit=lambda v: v.sigma,
    target_accept=0.9,  # the density falls steeply as ndt nears the smallest response
)
