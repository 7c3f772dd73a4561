"""The drift diffusion model of a choice between two answers and its time, with brms's parameters.

`sv` is the drift's SD across trials.
"""

import math
from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt

from lmmformula.numerics.special import Tensor

from ..base.contaminants import ndt_scale, with_contaminant
from ..base.family import Array, Family, Outcome, Parameter, positive_parameter, probability_parameter
from ..base.scales import Scale, positive, probability
from ..base.values import Values
from .first_passage import density_parts, log_density, log_tails
from .passage_times import averaged_over_drifts, draw_passages, mean_decision_time
from .reading import read


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    """With unit noise, a decision of t seconds has a boundary near sqrt(t) and a drift near 1 / sqrt(t)."""
    size = math.sqrt(2 * float(np.median(outcome.columns["y"])))
    return {
        "mu": Scale(0.0, 2 / size, 1 / size)
        if links["mu"] == "identity"
        else positive(1 / size, links["mu"]),
        "bs": positive(1.4 * size, links["bs"], log_unit=0.5),
        "ndt": ndt_scale(outcome, links["ndt"], 0.8, log_unit=0.5),
        "bias": probability(0.5, links["bias"], unit=0.3),
        "sv": positive(0.8 / size, links["sv"], log_unit=0.4),
    }


def signed_drift(v: Values) -> Tensor:
    """The drift towards the upper boundary. With target(), `mu` points at the right answer instead."""
    return v.mu * (2 * v.target - 1) if v.has_target else v.mu


def _process(v: Values) -> tuple[Tensor, ...]:
    # The column, which is all ones without target(), lets both codings share one compiled kernel.
    return v.mu * (2 * v.target - 1), v.bs, v.ndt, v.bias, v.sv if v.has("sv") else None


def density(v: Values) -> Tensor:
    factor, exponent = density_parts(v.y, v.dec, *_process(v))
    return pt.switch(v.y > v.ndt, factor * pt.exp(exponent), 0.0)


def simulate(rng: np.random.Generator, v: Values) -> dict[str, Array]:
    drift, bs, ndt, bias, sv = np.broadcast_arrays(signed_drift(v), v.bs, v.ndt, v.bias, v.sv)
    time, upper = draw_passages(rng, rng.normal(drift, sv) if v.has("sv") else drift, bs, ndt, bias)
    return {"y": time, "dec": upper}


def mean_time(v: Values) -> Array:
    """The mean response time over both answers."""

    def at(drift: Array) -> Array:
        return v.ndt + mean_decision_time(drift, v.bs, v.bias)

    return averaged_over_drifts(at, signed_drift(v), v.sv) if v.has("sv") else at(signed_drift(v))


WIENER = with_contaminant(
    Family(
        name="wiener",
        title="Wiener diffusion",
        words={"bias": "relative starting point"},
        parameters=(
            Parameter("mu", ("identity", "log", "softplus")),
            positive_parameter("bs"),
            positive_parameter("ndt"),
            probability_parameter("bias"),
            positive_parameter("sv", default=0.0),
        ),
        terms=("dec", "target"),
        read=read,
        scales=scales,
        logp=lambda v: log_density(v.y, v.dec, *_process(v)),
        tails=lambda v, x: log_tails(x, *_process(v)),
        simulate=simulate,
        is_smooth_in_time=True,
        mean=mean_time,
        meaning="the drift rate",
    ),
    density,
)
