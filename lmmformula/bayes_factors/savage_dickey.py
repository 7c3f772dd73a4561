"""The posterior density at a null, from the fit's own draws (Chen, 1994).

Each draw is slid to the null along the posterior's regression on the effect. The ratio of the joint
density there to that at the draw, times a conditional density for the effect, averages to the marginal
density. A normal model has that conditional in closed form. In any other, a normal that is fitted to two
gradients makes each term nearly the exact conditional density.
"""

import math

import numpy as np

from ..arrays import Flags, Floats
from ..backends.compiled.memory_layout import Slots
from ..numerics.pareto import pareto_k
from ..posterior.draws import Posterior
from ..posterior.sampled import SampledByIntegration
from ..sampling.log_estimate import relative_weights
from ..sampling.run import Run
from .hypotheses import ContrastHypothesis

type Slid = tuple[
    Floats, Floats
]  # for each draw, the log term under the fit's priors and the null's coefficients

_LARGEST_K = 0.5

_FARTHEST = 4.5  # posterior SDs; beyond, the null's own posterior may lie where the fit has no draws
_CURVATURES = (0.05, 20.0)


def savage_dickey_terms(
    posterior: Posterior, hypothesis: ContrastHypothesis, point: float, step: int
) -> Floats | None:
    """For every `step`th draw, terms whose mean is the null's marginal likelihood over the fit's."""
    sampled, space = posterior.get_sampled(), hypothesis.space
    scalars = sampled.assembly.program.scalars
    slots = [sampled.assembly.declared.sampled[row.parameter.name] for row in space.priors]
    where = np.searchsorted(scalars["slot"], slots)
    is_bounded = np.isfinite(scalars["lower"][where]) | np.isfinite(scalars["upper"][where])
    if hypothesis.contrasts[:, is_bounded].any():
        return None
    taken = np.arange(posterior.count).reshape(posterior.settings.chains, -1)[:, ::step]
    if isinstance(sampled, SampledByIntegration):
        slid = _slide_exactly(sampled, hypothesis, point, where, taken.ravel())
    elif len(sampled.mixture.runs) == 1:
        slid = _slide_by_gradients(
            sampled.mixture.runs[0], hypothesis, point, where, is_bounded, taken.ravel()
        )
    else:
        slid = None
    if slid is None:
        return None
    terms = slid[0] + hypothesis.log_nuisance_ratio(slid[1]) + hypothesis.log_null_constant(point)
    return np.where(np.isfinite(slid[0]), terms, -np.inf).reshape(taken.shape)


def _slide_exactly(
    sampled: SampledByIntegration, hypothesis: ContrastHypothesis, point: float, where: Slots, taken: Slots
) -> Slid | None:
    target, kept = sampled.run.target, sampled.run.kept.taken(taken)
    weights = np.zeros((len(hypothesis.offsets), kept.scalars.shape[1]))
    weights[:, where] = hypothesis.contrasts
    if weights[:, target.model.spreads].any():
        return None
    gaps, parts = (hypothesis.effect(sampled.draws)[taken] - point)[..., None], []
    for rows, conditional in target.batches(kept.positions):
        loadings, noise = (
            conditional.loadings(weights[:, target.model.coefficients]),
            kept.noise[rows, :, None],
        )
        covariance = loadings.swapaxes(1, 2) @ loadings
        from_mean = loadings.swapaxes(1, 2) @ noise - gaps[rows]
        squares = np.sum(from_mean * np.linalg.solve(covariance, from_mean), axis=(1, 2))
        density = -(squares + np.linalg.slogdet(2 * math.pi * covariance)[1]) / 2
        vectors, at_null = conditional.draw(
            (noise - loadings @ np.linalg.solve(covariance, gaps[rows]))[..., 0]
        )
        at_draw = kept.log_weights[rows] + kept.log_proposal[rows]
        parts.append((density + at_null - at_draw, conditional.scalars(vectors)[:, where]))
    terms, coefficients = map(np.concatenate, zip(*parts, strict=True))
    # Under a distant null, the spreads' posterior may lie where the fit has no draws.
    return None if pareto_k(relative_weights(terms)[1]) > _LARGEST_K else (terms, coefficients)


def _slide_by_gradients(
    run: Run, hypothesis: ContrastHypothesis, point: float, where: Slots, is_bounded: Flags, taken: Slots
) -> Slid | None:
    program, shape, scalars = run.whitened, run.program.preconditioner, run.program.scalars
    effect, count = hypothesis.effect(run.draws), len(hypothesis.offsets)
    centre, covariance = effect.mean(axis=0), np.cov(effect.T).reshape(count, count)
    precision, gap = np.linalg.inv(covariance), centre - point
    if gap @ precision @ gap > _FARTHEST**2 + count - 1:
        return None
    assert shape
    slopes = np.zeros((count, program.size))
    slopes[:, where] = hypothesis.contrasts * scalars["scale"][where]
    slide = shape.covariance_with(slopes)
    # SDs and correlations stay put, so that weights that depend on them still hold at the null.
    slide[:, [*where[is_bounded], *np.flatnonzero(~program.drives)]] = 0
    slide = np.linalg.solve(slide @ slopes.T, slide)  # moves each number of the effect by one

    effect, coefficients = effect[taken], hypothesis.space.draws(run.draws)[taken]
    at_null = run.chains.positions.reshape(-1, program.size)[taken] - (effect - point) @ slide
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
    return conditional + null_logp - run.chains.statistics["logp"].ravel()[taken], coefficients
