"""A normal plus an exponential with mean `beta`.

In `exgaussian`, as in brms, `mu` is the mean. In `exgaussian_location`, as in Muto (2021), it is the
normal part's mean. With one tail for all, `mu` could only follow the peak, and would miss effects that lie
in the tail. So where it is the mean, `beta` follows the first formula.
"""

from collections.abc import Callable, Mapping

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.designs import Design
from lmmformula.numerics.special import Tensor, log_add, log_ndtr, log_ndtr_parts, log_subtract

from ..notes import with_paper_form
from .base import checks
from .base.family import Array, Family, Outcome, Parameter, positive_parameter, spread_parameter
from .base.scales import Scale, location, positive
from .base.values import Values

_ONE_TAIL = with_paper_form(
    "Effects are on the location of the Gaussian part, with one tail for all rows. "
    "For effects on the mean, use the exgaussian family.",
    "All observations shared one exponential tail.",
)
_WORDS = {
    "sigma": "SD of the Gaussian part",
    "beta": "mean of the exponential tail",
    "rate": "rate of the exponential tail",
    "location": "location of the Gaussian part",
    "mean": "mean",
}


def _log_scaled_density(v: Values, z: Tensor) -> Tensor:
    """log(beta * density) at z normal SDs above the location."""
    ratio = v.sigma / v.beta
    # On the left, two large squares cancel to -z^2 / 2. Writing that keeps a tiny tail exact.
    return log_ndtr_parts(z - ratio) + pt.switch(z - ratio < 0, -0.5 * z * z, ratio * (0.5 * ratio - z))


def _family(
    name: str, normal_mean: Callable[[Values], Tensor], derived: Mapping[str, Callable[[Values], Array]]
) -> Family:
    def read(design: Design) -> Outcome:
        y = checks.times_or_scores(checks.the_response(design, name), name)
        has_one_tail = "mean" in derived and "beta" not in design.formulas.parameters
        return Outcome({"y": y}, notes=(_ONE_TAIL,) * has_one_tail)

    def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
        y = outcome.columns["y"]
        sd = location(y).unit
        part = 0.7 * sd
        mu = location(y if "location" in derived else y - part, links["mu"])
        # These priors vanish at zero. Few trials cannot rule out sigma = 0, where the density has walls.
        sigma = positive(part, links["sigma"], prior=f"gamma(3, {2 / sd:.3g})")
        return {
            "mu": mu,
            "sigma": sigma,
            "beta": positive(part, links["beta"], log_unit=0.5, prior=f"gamma(2, {1 / sd:.3g})"),
        }

    def tails(v: Values, x: Tensor) -> tuple[Tensor, Tensor]:
        z = (x - normal_mean(v)) / v.sigma
        delayed = _log_scaled_density(v, z)
        return log_subtract(log_ndtr(z), delayed), log_add(log_ndtr(-z), delayed)

    def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
        return {"y": rng.normal(normal_mean(v), v.sigma) + rng.exponential(v.beta)}

    return Family(
        name=name,
        title="ex-Gaussian",
        words=_WORDS,
        parameters=(
            Parameter("mu", ("identity", "log")),
            positive_parameter("sigma"),
            spread_parameter("beta") if "location" in derived else positive_parameter("beta"),
        ),
        read=read,
        scales=scales,
        logp=lambda v: _log_scaled_density(v, (v.y - normal_mean(v)) / v.sigma) - v.log("beta"),
        tails=tails,
        simulate=simulate,
        has_one_mode=True,
        is_smooth_in_time=True,
        mean=derived.get("mean", lambda v: v.mu),
        effect_unit=lambda v: v.xp.sqrt(v.sigma * v.sigma + v.beta * v.beta),
        meaning="the mean" if "location" in derived else "the location of the Gaussian part",
        derived={**derived, "rate": lambda v: 1 / v.beta},
    )


EXGAUSSIAN = _family("exgaussian", lambda v: v.mu - v.beta, {"location": lambda v: v.mu - v.beta})
EXGAUSSIAN_LOCATION = _family("exgaussian_location", lambda v: v.mu, {"mean": lambda v: v.mu + v.beta})
