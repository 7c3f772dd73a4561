"""The drift diffusion model of a choice between two answers and its time, with brms's parameters.

`sv` is the drift's SD across trials. `contaminant` is the share of trials that are guesses: either answer
equally often, at a time that is uniform between zero and the slowest in the data.
"""

import math
from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt

from lmmformula.kernels.special import Tensor, log_add

from .family import Array, Family, Outcome, Parameter, positive_parameter, probability_parameter
from .passage_density import density_parts, log_density, log_tails
from .passage_draws import averaged_over_drifts, draw_passages, mean_decision_time
from .scales import Scale, positive, probability
from .values import Values
from .wiener_data import read


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    """With unit noise, a decision of t seconds has a boundary near sqrt(t) and a drift near 1 / sqrt(t)."""
    ceiling = outcome.settings["ndt_ceiling"]
    times = outcome.columns["y"]
    size = math.sqrt(2 * float(np.median(times)))
    # Sampling starts here, so it lies below every time, unless contaminants can explain the fastest.
    ndt = 0.8 * float(np.quantile(times, 0.0 if math.isfinite(ceiling) else 0.05))
    ndt_prior = f"uniform(0, {min(ceiling, float(np.median(times))):.6g})"
    return {
        "mu": Scale(0.0, 2 / size, 1 / size),
        "bs": positive(1.4 * size, links["bs"], log_unit=0.5),
        "ndt": positive(ndt, links["ndt"], log_unit=0.5, prior=ndt_prior, upper=ceiling),
        "bias": probability(0.5, links["bias"], unit=0.3),
        "sv": positive(0.8 / size, links["sv"], log_unit=0.4),
        "contaminant": probability(0.02, links["contaminant"], unit=0.4, prior="beta(1, 9)"),
    }


def signed_drift(v: Values) -> Tensor:
    """The drift towards the upper boundary. With target(), `mu` points at the right answer instead."""
    return v.mu * (2 * v.target - 1) if v.has_target else v.mu


def _process(v: Values) -> tuple[Tensor, ...]:
    # The column, which is all ones without target(), lets both codings share one compiled kernel.
    return v.mu * (2 * v.target - 1), v.bs, v.ndt, v.bias, v.sv if v.has("sv") else None


def logp(v: Values) -> Tensor:
    if not v.has("contaminant"):
        return log_density(v.y, v.dec, *_process(v))
    factor, exponent = density_parts(v.y, v.dec, *_process(v))
    decided = pt.switch(v.y > v.ndt, factor * pt.exp(exponent), 0.0)
    return pt.log((1 - v.contaminant) * decided + 0.5 * v.contaminant / v.column("slowest"))


def tails(v: Values, x: Tensor) -> tuple[Tensor, Tensor]:
    below, above = log_tails(x, *_process(v))
    if not v.has("contaminant"):
        return below, above
    share = pt.clip(x / v.column("slowest"), 0.0, 1.0)
    decided, guessed = v.log1m("contaminant"), v.log("contaminant")
    return (
        pt.switch(x > 0, log_add(decided + below, guessed + pt.log(share)), -math.inf),
        log_add(decided + above, guessed + pt.log1p(-share)),
    )


def simulate(rng: np.random.Generator, v: Values) -> dict[str, Array]:
    drift, bs, ndt, bias, sv, share = np.broadcast_arrays(
        signed_drift(v), v.bs, v.ndt, v.bias, v.sv, v.contaminant
    )
    time, upper = draw_passages(rng, rng.normal(drift, sv) if v.has("sv") else drift, bs, ndt, bias)
    if v.has("contaminant"):
        is_guess = rng.random(time.shape) < share
        time[is_guess] = rng.uniform(0, v.slowest, is_guess.sum())
        upper[is_guess] = rng.integers(2, size=is_guess.sum())
    return {"y": time, "dec": upper}


def mean_time(v: Values) -> Array:
    """The mean response time over both answers."""

    def at(drift: Array) -> Array:
        return v.ndt + mean_decision_time(drift, v.bs, v.bias)

    decided = averaged_over_drifts(at, signed_drift(v), v.sv) if v.has("sv") else at(signed_drift(v))
    return (1 - v.contaminant) * decided + v.contaminant * v.slowest / 2


WIENER = Family(
    name="wiener",
    parameters=(
        Parameter("mu"),
        positive_parameter("bs"),
        positive_parameter("ndt"),
        probability_parameter("bias"),
        positive_parameter("sv", default=0.0),
        probability_parameter("contaminant", default=0.0),
    ),
    terms=("dec", "target"),
    read=read,
    scales=scales,
    logp=logp,
    tails=tails,
    simulate=simulate,
    mean=mean_time,
)
