"""Choices and rankings among normal utilities, each with mean `mu` and SD `sigma`.

`sigma` is 1 unless it has a formula, whose intercept is then fixed so that the utilities keep a scale.
The errors are independent, unless a formula for `loading` adds that multiple of one standard normal factor
to each utility of a set.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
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
_FACTOR_NODES = np.linspace(-4.2, 4.2, 15)


_largest = with_own_derivatives("orderings", "largest", picks=True)
_largest_with_factor = with_own_derivatives("orderings", "largest_with_factor", picks=True)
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
    variance = first.sigma * first.sigma + second.sigma * second.sigma
    return first.xp.sqrt(variance + (first.loading - second.loading) ** 2 if _has_factor(first) else variance)


def _lead(first: Values, second: Values) -> Tensor:
    return (first.mu - second.mu) / _spread(first, second)


def _has_factor(v: Values) -> bool:
    return bool(v.wiring.settings.get("has_factor"))


def _log_best_of_three(chosen: Values, second: Values, third: Values) -> Tensor:
    shared = chosen.sigma**2 + (chosen.loading - second.loading) * (chosen.loading - third.loading)
    rho = shared / (_spread(chosen, second) * _spread(chosen, third))
    leads = _lead(chosen, second), pt.switch(third.present > 0, _lead(chosen, third), _UNREACHABLE)
    low, high = pt.minimum(*leads), pt.maximum(*leads)
    # The integral is for negative correlations, so a positive one goes through the complement.
    log_p = _log_both_below(low, pt.switch(rho > 0, -high, high), -abs(rho))
    rest = -pt.expm1(pt.minimum(log_p - log_ndtr(low), -1e-12))
    return pt.switch(rho > 0, log_ndtr(low) + pt.log(rest), log_p)


def log_choice(v: Values) -> Tensor:
    chosen, *rivals = v.alternatives
    if len(rivals) == 1:
        return log_ndtr(_lead(chosen, rivals[0]))
    if len(rivals) == 2 and _has_factor(v):
        return _log_best_of_three(chosen, *rivals)
    leads = [pt.switch(a.present > 0, (chosen.mu - a.mu) / a.sigma, _UNREACHABLE) for a in rivals]
    ratios = [chosen.sigma / a.sigma for a in rivals]
    if not _has_factor(v):
        return _largest(*leads, *ratios)
    return _largest_with_factor(*leads, *ratios, *((chosen.loading - a.loading) / a.sigma for a in rivals))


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
    outcome = _outcome(design, *read_choice(design, checks.the_response(design, "multinomial_probit")))
    if "loading" not in (*design.formulas.linear, *design.formulas.nonlinear):
        return outcome
    note = "Only differences between loadings matter, and not their common sign: the first is positive."
    pinned = {**outcome.pinned, "loading": frozenset({"Intercept"})}
    return replace(outcome, settings={"has_factor": True}, pinned=pinned, notes=(*outcome.notes, note))


def read_ranks(design: Design) -> Outcome:
    ranks = checks.numbers(checks.the_response(design, "ranked_probit"), "ranked_probit")
    sets = read_sets(design.outcome, ranks)
    is_bad = ((ranks[sets] != np.arange(1, sets.shape[1] + 1)) & (sets != ABSENT)).any(axis=1)
    remedy = "Rank the best alternative 1. For one choice a set, use the multinomial_probit family."
    refuse_sets(design.outcome, sets, is_bad, "ranks that are not 1, 2, 3 and so on, each once", remedy)
    return _outcome(design, ranks, sets)


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    found = {"mu": probability(0.5, "probit", unit=2.0), "sigma": positive(1.0, links["sigma"], log_unit=0.2)}
    return found | ({"loading": Scale(0.0, 0.4, 0.5)} if "loading" in links else {})


def _utilities(rng: np.random.Generator, v: Values) -> Array:
    utilities = stacked(v, [rng.normal(a.mu, a.sigma) for a in v.alternatives], -np.inf)
    return utilities + _loadings(v) * rng.normal(size=utilities.shape[1:]) if _has_factor(v) else utilities


def _loadings(v: Values) -> Array:
    return stacked(v, [a.loading for a in v.alternatives], 0.0)


def simulate_ranks(rng: np.random.Generator, v: Values) -> dict[str, Array]:
    return {"y": v.to_rows(list(1.0 + (-_utilities(rng, v)).argsort(axis=0).argsort(axis=0)))}


def _chances_of_leading(means: Array, sds: Array) -> Array:
    found = []
    for slot in range(len(means)):
        own = np.where(np.isfinite(means[slot]), means[slot], 0.0)
        rivals, spreads = np.delete(means, slot, axis=0), np.delete(sds, slot, axis=0)
        beaten = (special.ndtr((own + sds[slot] * z - rivals) / spreads).prod(axis=0) for z in _SHARE_NODES)
        found.append(_averaged(beaten, _SHARE_NODES))
    return np.stack(found)


def _averaged(values: Iterable[Array], nodes: Array) -> Any:
    """Over a standard normal variable, given a value at each of its evenly spaced nodes."""
    return sum(weight * x for weight, x in zip(special.softmax(-0.5 * nodes**2), values, strict=True))


def shares(v: Values) -> Array:
    """The probability that each row's utility is the largest of its set."""
    means = stacked(v, [a.mu for a in v.alternatives], -np.inf)
    sds = stacked(v, [a.sigma for a in v.alternatives], 1.0)
    if not _has_factor(v):
        return v.to_rows(list(_chances_of_leading(means, sds)))
    given = (_chances_of_leading(means + _loadings(v) * x, sds) for x in _FACTOR_NODES)
    return v.to_rows(list(_averaged(given, _FACTOR_NODES)))


def mean_ranks(v: Values) -> Array:
    rows = v.alternatives
    return v.to_rows([0.5 + sum(b.present * special.ndtr(_lead(b, a)) for b in rows) for a in rows])


_PARAMETERS = (Parameter("mu"), positive_parameter("sigma", default=1.0))
_WORDS = {"sigma": "SD of the utility", "loading": "loading"}

MULTINOMIAL_PROBIT: Family = Family(
    name="multinomial_probit",
    meaning="the utility",
    words=_WORDS,
    parameters=(*_PARAMETERS, Parameter("loading", default=0.0, is_unsigned=True)),
    specialise=lambda x: replace(MULTINOMIAL_PROBIT, has_one_mode="has_factor" not in x.settings),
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
    meaning="the utility",
    words=_WORDS,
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
