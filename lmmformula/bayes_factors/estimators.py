"""Weigh a hypothesis against the fitted model, by reweighting its draws or else by sampling."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ..arrays import Floats
from ..posterior.draws import Posterior
from ..sampling.log_estimate import LogEstimate, error_of_mean, log_total, relative_weights, usable_share
from ..sampling.settings import single_threaded
from .default_priors import Ranges, StandardisedCauchy
from .hypotheses import ContrastHypothesis, Draws, Hypothesis, Region, log_weights
from .overlap import leans_on_tail, predict_overlap
from .recoding import Base, coding_free_base
from .restriction import restrict
from .savage_dickey import savage_dickey_terms
from .submodels import as_sampled, fit_submodel, log_evidence, require_usable

_LARGEST_ERROR = 0.035
_LEAST_SHARE = 0.1
_MOST_UNCOVERED = 0.05
_TRIES = (500, 2000)  # draws, before all are used
_EARLY_ERROR = 0.025
_FAR = 6  # posterior SDs


@dataclass(frozen=True)
class Integral:
    """The marginal likelihood of one restricted model.

    If it was reweighted, `log_mass` is relative to the fit's, and its error is that of the mean of
    `weights`, which the other reweighted parts share.
    """

    log_mass: LogEstimate
    draws: Draws
    weights: Floats  # of those draws, with mean one
    method: str = ""  # by which its own model was integrated, if it was

    @property
    def is_reweighted(self) -> bool:
        return not self.method


@dataclass(frozen=True)
class BayesFactorEstimate:
    """The marginal likelihoods of two hypotheses, each made of parts."""

    log_ratio: LogEstimate
    first: list[tuple[float, Integral]]  # each with its share of the hypothesis's posterior
    method: str
    is_recoded: bool  # the group effects' default priors were restated


def _limit(draws: Draws) -> float:
    """A short fit cannot be as precise, and is not worth a longer run of another model."""
    return _LARGEST_ERROR * max(1.0, math.sqrt(4000 / next(iter(draws.values())).size))


def _reweighted(log_terms: Floats, draws: Draws) -> Integral | None:
    value, weights = relative_weights(log_terms)
    if usable_share(weights) < _LEAST_SHARE:
        return None
    error = error_of_mean(weights)
    return Integral(LogEstimate(value, error), draws, weights) if error < _limit(draws) else None


def _sampled(base: Base, hypothesis: Hypothesis, region: Region) -> Integral:
    symbol = hypothesis.wording.symbol
    low, high = region.part
    label = f"{symbol} = {region.point:g}" if region.point is not None else f"{low:g} < {symbol} < {high:g}"
    restricted = restrict(base.specification, hypothesis, region, base.posterior.draws)
    effect = hypothesis.effect(base.posterior.draws)
    nearest = np.clip(effect.mean(axis=0), low, high) if region.point is None else region.point
    is_far = bool(np.any(np.abs(effect.mean(axis=0) - nearest) > _FAR * effect.std(axis=0)))
    model = fit_submodel(base.posterior, restricted, label, is_far)
    return Integral(
        model.log_evidence,
        model.draws,
        np.ones_like(next(iter(model.draws.values()), np.ones(1))),
        model.method,
    )


def _point(base: Base, hypothesis: Hypothesis, point: float) -> Integral:
    posterior = base.posterior
    if isinstance(hypothesis, ContrastHypothesis) and hypothesis.is_covered_by_fit:
        for step in sorted({1, *(max(1, posterior.count // size) for size in _TRIES)}, reverse=True):
            terms = savage_dickey_terms(posterior, hypothesis, point, step)
            if terms is None:
                break
            terms += base.log_weights.reshape(len(terms), -1)[:, ::step]
            weights = relative_weights(terms)[1]
            if (
                usable_share(weights) < _LEAST_SHARE
                or error_of_mean(weights) > _limit(posterior.draws) * step**0.5
            ):
                break
            part = _reweighted(terms, posterior.draws)
            if part and (step == 1 or part.log_mass.se < _EARLY_ERROR):
                return part
    return _sampled(base, hypothesis, Region(point=point))


def _ranges(base: Base, hypothesis: Hypothesis, ranges: Ranges) -> list[Integral]:
    posterior = base.posterior
    regions = [Region(part=part, ranges=ranges) for part in ranges]
    overlap = predict_overlap(hypothesis, posterior.draws, ranges)
    if hypothesis.is_covered_by_fit and overlap.uncovered < _MOST_UNCOVERED:
        terms = np.logaddexp.reduce([log_weights(hypothesis, posterior.draws, x) for x in regions])
        terms = (terms + base.log_weights).reshape(posterior.settings.chains, -1)
        whole = _reweighted(terms, posterior.draws)
        if whole and not leans_on_tail(hypothesis.effect(posterior.draws), whole.weights.ravel()):
            return [whole]
    parts = []
    for low, high in ranges:
        # Chains seldom cross between a spike at the null and a mode at the data, so each gets its own.
        cuts = [overlap.valley] if overlap.valley is not None and low < overlap.valley < high else []
        parts += list(pairwise([low, *cuts, high]))
    return [_sampled(base, hypothesis, Region(part=part, ranges=ranges)) for part in parts]


def base_of(posterior: Posterior, hypothesis: Hypothesis) -> Base:
    """The draws from which a test of this hypothesis starts."""
    require_usable(posterior)
    with single_threaded():
        posterior = as_sampled(posterior)
        is_default = isinstance(hypothesis, ContrastHypothesis) and isinstance(
            hypothesis.prior, StandardisedCauchy
        )
        base = coding_free_base(posterior) if is_default else Base.of(posterior)
    require_usable(base.posterior)
    return base


def estimate_bayes_factor(
    posterior: Posterior, hypothesis: Hypothesis, first: Ranges, second: float | Ranges
) -> BayesFactorEstimate:
    """The Bayes factor for the effect lying in `first` against it lying at or in `second`."""
    base = base_of(posterior, hypothesis)
    with single_threaded():
        above = _ranges(base, hypothesis, first)
        below = (
            _ranges(base, hypothesis, second)
            if isinstance(second, tuple)
            else [_point(base, hypothesis, second)]
        )
    total = log_total([part.log_mass for part in above])
    ratio, top, bottom = total - log_total([part.log_mass for part in below]), above[0], below[0]
    own = (part.method or base.posterior.get_sampled().method for part in (*above, *below))
    how = " and ".join(dict.fromkeys(own))
    method = f"{how} of both hypotheses' models"
    if top.is_reweighted and bottom.is_reweighted:
        method = (
            "the Savage-Dickey ratio, by conditional densities"
            if not isinstance(second, tuple)
            else "reweighted draws"
        )
        # The second may rest on every few draws only, of the same chains.
        step = -(-top.weights.shape[1] // bottom.weights.shape[1])
        if (shared := top.weights[:, ::step]).shape == bottom.weights.shape:
            difference = bottom.weights - shared
            ratio = LogEstimate(ratio.value + math.log(shared.mean()), error_of_mean(difference))
    elif top.is_reweighted or bottom.is_reweighted:
        fitted = log_evidence(base.posterior)
        ratio = ratio + fitted if top.is_reweighted else ratio - fitted
        method = f"{how} of the fit and of the {'null' if top.is_reweighted else 'alternative'} model"
    shares = [(math.exp(part.log_mass.value - total.value), part) for part in above]
    return BayesFactorEstimate(ratio, shares, method, base.specification is not posterior.specification)
