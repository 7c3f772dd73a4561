"""Where a parameter plausibly lies. Default priors and starts follow from this, and so are free of units."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .links import LINKS


@dataclass(frozen=True)
class Scale:
    """A typical value and a large but plausible difference, both on the scale of the link."""

    centre: float
    unit: float
    effect: float  # what a standardised effect is measured in, unless the family has an `effect_unit`
    prior: str | None = None  # when the parameter is one constant; otherwise it follows from the above
    upper: float = math.inf  # a bound that the data put on that constant
    starts: tuple[float, ...] = ()  # other typical values, near which the posterior may have another mode


def _on_link(typical: float, spread: float, link: str) -> tuple[float, float]:
    forward, step = LINKS[link].forward, 1e-6 * spread
    centre = float(forward(np.float64(typical)))
    return centre, abs(float(forward(np.float64(typical + step))) - centre) * 1e6


def location(y: NDArray[np.float64], link: str = "identity") -> Scale:
    """For the mean of values that may have any sign."""
    spread = float(np.std(y)) or float(np.abs(y).max()) or 1.0
    if link == "identity":
        return Scale(float(np.mean(y)), spread, spread)
    return positive(max(float(np.mean(y)), spread / 100), link)


def positive(
    typical: float, link: str, *, log_unit: float = 1.0, prior: str | None = None, upper: float = math.inf
) -> Scale:
    """For a positive parameter. A constant one gets a half-t prior a few times as wide as `typical`."""
    centre, unit = _on_link(typical, typical * log_unit, link)
    return Scale(centre, unit, unit / 2, prior or f"student_t(3, 0, {2.5 * typical:.3g})", upper)


def positive_mean(y: NDArray[np.float64], link: str) -> Scale:
    """For the mean of positive values. An effect is measured against their relative spread."""
    scale = positive(float(np.mean(y)), link)
    return replace(scale, effect=scale.unit * (math.sqrt(math.log1p(np.var(y / np.mean(y)))) or 1.0))


def precision(typical: float, link: str) -> Scale:
    """For a shape or concentration. Predictors can raise it far above the value of the pooled rows."""
    return positive(typical, link, prior=f"lognormal({math.log(typical):.3f}, 2)")


def probability(typical: float, link: str, *, unit: float = 1.4, prior: str = "beta(1, 1)") -> Scale:
    """For a probability. `unit` counts SDs of the link's latent distribution."""
    typical = min(max(typical, 1e-3), 1 - 1e-3)
    latent_sd = LINKS[link].latent_sd or (0.5 if link == "identity" else 1.0)
    centre = float(LINKS[link].forward(np.float64(typical)))
    return Scale(centre, unit * latent_sd, min(unit, 1.0) * latent_sd, prior)
