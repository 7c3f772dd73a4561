"""Foresee where reweighting is blind: a test prior may put the posterior where the fit has no draws.

Even weights do not show this. A narrow Cauchy prior is flat across the draws, yet has a spike at the null.
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Floats
from .default_priors import Independent, Ranges, StandardisedCauchy
from .hypotheses import ContrastHypothesis, Draws, Hypothesis, Region, log_weights

_EDGE = 0.002  # beyond this quantile there are too few draws to weigh
_SKEWED = 0.8
_REACH = 12  # posterior SDs


@dataclass(frozen=True)
class Overlap:
    uncovered: float = 0.0  # the share of the hypothesis's posterior that lies beyond the draws
    valley: float | None = None  # between two modes of the effect that both matter


def predict_overlap(hypothesis: Hypothesis, draws: Draws, ranges: Ranges) -> Overlap:
    """By a normal approximation of the fit's posterior along the effect."""
    prior = hypothesis.prior
    if (
        not isinstance(hypothesis, ContrastHypothesis)
        or hypothesis.keeps_priors
        or len(hypothesis.offsets) > 1
    ):
        return Overlap()
    assert isinstance(prior, Independent | StandardisedCauchy)
    centre = prior.centre if isinstance(prior, StandardisedCauchy) else prior.distributions[0].quartiles[1]
    effect = hypothesis.effect(draws)[:, 0]
    mean, sd, (low, high) = effect.mean(), effect.std(), np.quantile(effect, [_EDGE, 1 - _EDGE])
    if low < centre < high and all(row.is_default for row in hypothesis.space.priors):
        return Overlap()

    near = sd * np.geomspace(1e-7, 3, 100)
    grid = np.unique(np.r_[mean + sd * np.linspace(-_REACH, _REACH, 241), centre - near, centre + near])

    def along_effect(name: str, values: Floats) -> Floats:
        slope = (
            (effect - mean) @ values / (len(effect) * sd**2)
            if hypothesis.space.structure.is_coefficient(name)
            else 0.0
        )
        return values.mean() + slope * (grid - mean)

    line = {name: along_effect(name, values.ravel()) for name, values in draws.items()}
    with np.errstate(all="ignore"):
        parts = [log_weights(hypothesis, line, Region(part=part, ranges=ranges)) for part in ranges]
        logp = np.logaddexp.reduce(parts) - ((grid - mean) / sd) ** 2 / 2
    logp[~np.isfinite(logp)] = -np.inf
    if not np.isfinite(logp.max()):
        return Overlap(1.0)
    mass = np.exp(logp - logp.max()) * np.gradient(grid)
    mass /= mass.sum()
    between = np.flatnonzero((grid > min(centre, mean)) & (grid < max(centre, mean)) & np.isfinite(logp))
    lowest = between[logp[between].argmin()] if len(between) else 0
    is_valley = lowest in between[1:-1] and 0.01 < mass[:lowest].sum() < 0.99
    return Overlap(
        float(mass[(grid < low) | (grid > high)].sum()), float(grid[lowest]) if is_valley else None
    )


def leans_on_tail(effect: Floats, weights: Floats) -> bool:
    """Whether the weights rise along a long tail of the effect, and so probably beyond its last draw.

    Under perfect separation the likelihood is flat there, and the test's prior decays slower than the fit's.
    """
    standard = (effect - effect.mean(axis=0)) / effect.std(axis=0)
    skews = np.mean(standard**3, axis=0)
    for outwards in (standard * np.sign(skews)).T[np.abs(skews) > _SKEWED]:
        outermost = weights[np.argsort(outwards)[-len(weights) // 10 :]]
        inner, outer = np.split(outermost, [len(outermost) * 9 // 10])
        if outer.mean() > 1.5 * inner.mean() and outer.mean() > 1:
            return True
    return False
