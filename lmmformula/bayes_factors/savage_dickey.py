"""The posterior density at a null that lies near the bulk, from the fit's own draws (Chen, 1994).

Each draw is slid to the null along the posterior's regression on the effect. The ratio of the joint
density there to that at the draw, times a conditional density for the effect, averages to the marginal
density. A normal conditional fitted to two gradients makes each term nearly the exact conditional density.
"""

import math

import numpy as np

from ..arrays import Floats
from ..posterior.draws import Posterior
from .hypotheses import ContrastHypothesis

_FARTHEST = 4.5  # posterior SDs; beyond, the null's own posterior may lie where the fit has no draws
_CURVATURES = (0.05, 20.0)


def savage_dickey_terms(
    posterior: Posterior, hypothesis: ContrastHypothesis, point: float, step: int
) -> Floats | None:
    """For every `step`th draw, terms whose mean is the null's marginal likelihood over the fit's."""
    sampled, space = posterior.get_sampled(), hypothesis.space
    draws, program, shape = sampled.run.draws, sampled.program, sampled.run.program.preconditioner
    effect, count = hypothesis.effect(draws), len(hypothesis.offsets)
    centre, covariance = effect.mean(axis=0), np.cov(effect.T).reshape(count, count)
    precision, gap = np.linalg.inv(covariance), centre - point
    if gap @ precision @ gap > _FARTHEST**2 + count - 1:
        return None

    scalars = program.scalars
    slots = [sampled.assembly.declared.sampled[row.parameter.name] for row in space.priors]
    where = np.searchsorted(scalars["slot"], slots)
    is_bounded = np.isfinite(scalars["lower"][where]) | np.isfinite(scalars["upper"][where])
    if hypothesis.contrasts[:, is_bounded].any():
        return None
    assert shape
    slopes = np.zeros((count, program.size))
    slopes[:, where] = hypothesis.contrasts * scalars["scale"][where]
    slide = shape.covariance_with(slopes)
    # SDs and correlations stay put, so that weights that depend on them still hold at the null.
    slide[:, [*where[is_bounded], *np.flatnonzero(~program.drives)]] = 0
    slide = np.linalg.solve(slide @ slopes.T, slide)  # moves each number of the effect by one

    chains = sampled.run.chains
    logp = chains.statistics["logp"][:, ::step]
    taken = np.arange(len(effect)).reshape(len(logp), -1)[:, ::step].ravel()
    effect, coefficients = effect[taken], space.draws(draws)[taken]
    at_null = chains.positions.reshape(-1, program.size)[taken] - (effect - point) @ slide
    # The second gradient is taken one SD away if the null lies closer than that to the centre.
    gap = gap if gap @ precision @ gap > 1 else np.linalg.cholesky(covariance)[:, 0]
    null_logp, null_slope = program.slopes_along(at_null, slide)
    other_logp, other_slope = program.slopes_along(at_null + gap @ slide, slide)
    is_valid = np.isfinite(null_logp + other_logp)
    with np.errstate(invalid="ignore"):
        curvature = np.where(is_valid, (null_slope - other_slope) @ gap / (gap @ precision @ gap), 1.0).clip(
            *_CURVATURES
        )
        means = np.where(
            is_valid[:, None], point + gap + other_slope @ covariance / curvature[:, None], centre
        )
    squares = np.einsum("ni,ik,nk->n", effect - means, precision, effect - means)
    conditional = (
        count * np.log(curvature / (2 * math.pi)) - curvature * squares - np.linalg.slogdet(covariance)[1]
    ) / 2

    coefficients -= (effect - point) @ (slide[:, where] * scalars["scale"][where])
    terms = conditional + null_logp - logp.ravel() + hypothesis.log_nuisance_ratio(coefficients)
    return np.where(np.isfinite(null_logp), terms + hypothesis.log_null_constant(point), -np.inf).reshape(
        logp.shape
    )
