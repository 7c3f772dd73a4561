"""Choices and rankings among independent normal utilities, each with mean `mu` and SD `sigma`.

`sigma` is 1 unless it has a formula, whose intercept is then fixed so that the utilities keep a scale.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.tensor.elemwise import Elemwise
from scipy import special

from lmmformula.designs import Design
from lmmformula.numerics.special import LOG_SQRT_2PI, Compiled, Tensor, log_ndtr, with_own_derivatives
from lmmformula.responses.choice_sets import read_sets, refuse_sets
from lmmformula.responses.choosing import cancelled_columns, cancelled_note, read_choice

from .base import checks
from .base.family import Array, Family, Outcome, Parameter, positive_parameter
from .base.scales import Scale, positive, probability
from .base.values import ABSENT, Values, mark_largest, stacked

_UNREACHABLE = 40.0  # SDs by which a chosen utility leads an alternative that the set lacks
_SHARE_NODES = np.linspace(-6, 6, 41)


_largest = with_own_derivatives("orderings", "largest", picks=True)
_descending = with_own_derivatives("orderings", "descending", picks=True)


def _bivariate_slopes(log_p: Any, h: Any, k: Any, rho: Any) -> list[Any]:
    root: Any = ps.sqrt(1 - rho * rho)

    def edge(x: Any, other: Any) -> Any:
        return ps.exp(_log_cdf((other - rho * x) / root) - 0.5 * x * x - LOG_SQRT_2PI - log_p)

    corner = -0.5 * (h * h + ps.sqr((k - rho * h) / root)) - 2 * LOG_SQRT_2PI
    return [edge(h, k), edge(k, h), ps.exp(corner - log_p) / root]


_log_cdf = Compiled("orderings", "log_cdf", lambda y, x: [ps.exp(-0.5 * x * x - LOG_SQRT_2PI - y)])
_log_both_below = Elemwise(Compiled("orderings", "log_both_below", _bivariate_slopes))


def _spread(first: Values, second: Values) -> Tensor:
    return first.xp.sqrt(first.sigma * first.sigma + second.sigma * second.sigma)


def _lead(first: Values, second: Values) -> Tensor:
    return (first.mu - second.mu) / _spread(first, second)


def log_choice(v: Values) -> Tensor:
    chosen, *rivals = v.alternatives
    if len(rivals) == 1:
        return log_ndtr(_lead(chosen, rivals[0]))
    leads = [pt.switch(a.present > 0, (chosen.mu - a.mu) / a.sigma, _UNREACHABLE) for a in rivals]
    return _largest(*leads, *(chosen.sigma / a.sigma for a in rivals))


def log_ranking(v: Values) -> Tensor:
    ranked = v.alternatives
    if len(ranked) == 2:
        return log_ndtr(_lead(*ranked))
    if len(ranked) > 3:
        count = sum(a.present for a in ranked)
        return _descending(count, *(a.mu for a in ranked), *(a.sigma for a in ranked))
    first, second, third = ranked
    # The middle utility's error enters both differences, with opposite signs.
    rho = -second.sigma * second.sigma / (_spread(first, second) * _spread(second, third))
    lower_lead = pt.switch(third.present > 0, _lead(second, third), _UNREACHABLE)
    return _log_both_below(_lead(first, second), lower_lead, rho)


def _outcome(design: Design, y: Array, sets: Array) -> Outcome:
    pinned = cancelled_columns(design, sets)
    notes = cancelled_note(pinned)
    if "sigma" in design.matrices.predictors and design.matrices.predictors["sigma"].has_intercept:
        pinned["sigma"] = frozenset({"Intercept"})
        notes += ("sigma is 1 where its predictors are 0, which sets the utilities' scale.",)
    return Outcome({"y": y}, notes=notes, sets=sets, pinned=pinned)


def read_chosen(design: Design) -> Outcome:
    return _outcome(design, *read_choice(design, checks.the_response(design, "multinomial_probit")))


def read_ranks(design: Design) -> Outcome:
    ranks = checks.numbers(checks.the_response(design, "ranked_probit"), "ranked_probit")
    sets = read_sets(design.outcome, ranks)
    is_bad = ((ranks[sets] != np.arange(1, sets.shape[1] + 1)) & (sets != ABSENT)).any(axis=1)
    remedy = "Rank the best alternative 1. For one choice a set, use the multinomial_probit family."
    refuse_sets(design.outcome, sets, is_bad, "ranks that are not 1, 2, 3 and so on, each once", remedy)
    return _outcome(design, ranks, sets)


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    return {"mu": probability(0.5, "probit", unit=2.0), "sigma": positive(1.0, links["sigma"], log_unit=0.2)}


def _utilities(rng: np.random.Generator, v: Values) -> Array:
    return stacked(v, [rng.normal(a.mu, a.sigma) for a in v.alternatives], -np.inf)


def simulate_ranks(rng: np.random.Generator, v: Values) -> dict[str, Array]:
    return {"y": v.to_rows(list(1.0 + (-_utilities(rng, v)).argsort(axis=0).argsort(axis=0)))}


def shares(v: Values) -> Array:
    """The probability that each row's utility is the largest of its set."""
    means = stacked(v, [a.mu for a in v.alternatives], -np.inf)
    sds = stacked(v, [a.sigma for a in v.alternatives], 1.0)
    weights = special.softmax(-0.5 * _SHARE_NODES**2)
    found = []
    for slot, own in enumerate(v.alternatives):
        rivals, spreads = np.delete(means, slot, axis=0), np.delete(sds, slot, axis=0)
        beaten = (
            special.ndtr((own.mu + own.sigma * z - rivals) / spreads).prod(axis=0) for z in _SHARE_NODES
        )
        found.append(sum(weight * chance for weight, chance in zip(weights, beaten, strict=True)))
    return v.to_rows(found)


def mean_ranks(v: Values) -> Array:
    rows = v.alternatives
    return v.to_rows([0.5 + sum(b.present * special.ndtr(_lead(b, a)) for b in rows) for a in rows])


_PARAMETERS = (Parameter("mu"), positive_parameter("sigma", default=1.0))

MULTINOMIAL_PROBIT = Family(
    name="multinomial_probit",
    parameters=_PARAMETERS,
    read=read_chosen,
    scales=scales,
    logp=log_choice,
    simulate=lambda rng, v: {"y": mark_largest(v, _utilities(rng, v))},
    has_one_mode=True,
    mean=shares,
    terms=("set",),
    discrete=True,
)
RANKED_PROBIT = Family(
    name="ranked_probit",
    parameters=_PARAMETERS,
    read=read_ranks,
    scales=scales,
    logp=log_ranking,
    simulate=simulate_ranks,
    has_one_mode=True,
    mean=mean_ranks,
    terms=("set",),
    discrete=True,
)
