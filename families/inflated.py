"""Families with extra zeros, or extra zeros and ones, composed from a base family."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.designs import Design
from lmmformula.errors import DataError
from lmmformula.numerics.log_cdfs import Tails, within_support
from lmmformula.numerics.special import Tensor, log_add

from .base import checks
from .base.family import Array, Family, Outcome, probability_parameter
from .base.scales import Scale, probability
from .base.values import Values
from .beta import BETA
from .beta_binomial import BETA_BINOMIAL
from .binomial import BINOMIAL
from .negbinomial import NEGBINOMIAL
from .poisson import POISSON


def _base_scales(
    base: Family, outcome: Outcome, links: Mapping[str, str], rows: Array
) -> Mapping[str, Scale]:
    """The base family's scales, from the rows that can only have come from it."""
    if not rows.any():
        values = " or ".join(f"{value:g}" for value in np.unique(outcome.columns["y"]))
        raise DataError(
            f"the response is {values} in every row, which tells nothing about the {base.name} part of "
            "this family. For two values, use the bernoulli family."
        )
    return base.scales(replace(outcome, columns={n: x[rows] for n, x in outcome.columns.items()}), links)


def _replace_some(rng: np.random.Generator, y: Array, chance: Array, value: ArrayLike) -> Array:
    return np.where(rng.random(np.broadcast(y, chance).shape) < chance, value, y)


def with_zeros(
    base: Family, name: str, share: str, read: Callable[[Design], Outcome], *, has_own_zeros: bool = False
) -> Family:
    """With probability `share` the response is zero, and otherwise it comes from `base`."""

    def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
        found = _base_scales(base, outcome, links, outcome.columns["y"] > 0)
        return {**found, share: probability(0.5, links[share])}

    def logp(v: Values) -> Tensor:
        from_base = v.log1m(share) + base.logp(v)
        return pt.switch(
            v.y > 0, from_base, log_add(v.log(share), from_base) if has_own_zeros else v.log(share)
        )

    def tails(v: Values, x: Tensor) -> Tails:
        assert base.tails
        below, above = base.tails(v, x)
        inside = log_add(v.log(share), v.log1m(share) + below), v.log1m(share) + above
        return within_support(inside, is_below=x < 0)

    return Family(
        name=name,
        parameters=(*base.parameters, probability_parameter(share)),
        words=base.words,
        terms=base.terms,
        read=read,
        scales=scales,
        logp=logp,
        tails=tails,
        simulate=lambda rng, v: {"y": _replace_some(rng, base.simulate(rng, v)["y"], v[share], 0)},
        mean=lambda v: (1 - v[share]) * base.mean(v),
        discrete=base.discrete,
        effect_unit=base.effect_unit,
    )


def _inflated_counts(base: Family) -> Family:
    name = f"zero_inflated_{base.name}"
    read = checks.trials_reader(name) if "trials" in base.terms else checks.reader(checks.counts, name)
    return with_zeros(base, name, "zi", read, has_own_zeros=True)


ZERO_INFLATED_POISSON = _inflated_counts(POISSON)
ZERO_INFLATED_NEGBINOMIAL = _inflated_counts(NEGBINOMIAL)
ZERO_INFLATED_BINOMIAL = _inflated_counts(BINOMIAL)
ZERO_INFLATED_BETA_BINOMIAL = _inflated_counts(BETA_BINOMIAL)
ZERO_INFLATED_BETA = with_zeros(
    BETA,
    "zero_inflated_beta",
    "zi",
    checks.reader(partial(checks.proportions, ends=(0,)), "zero_inflated_beta"),
)


def _zero_one_scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    y = outcome.columns["y"]
    found = _base_scales(BETA, outcome, links, (y > 0) & (y < 1))
    return {**found, **{name: probability(0.5, links[name]) for name in ("zoi", "coi")}}


def _zero_one_logp(v: Values) -> Tensor:
    at_end = v.log("zoi") + pt.switch(v.y > 0, v.log("coi"), v.log1m("coi"))
    return pt.switch((v.y > 0) & (v.y < 1), v.log1m("zoi") + BETA.logp(v), at_end)


def _simulate_zero_one(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    y, zoi, coi = np.broadcast_arrays(BETA.simulate(rng, v)["y"], v.zoi, v.coi)
    return {"y": _replace_some(rng, y, zoi, rng.binomial(1, coi))}


# A response is at one of the ends with probability `zoi`, and that end is 1 with probability `coi`.
ZERO_ONE_INFLATED_BETA = Family(
    name="zero_one_inflated_beta",
    words={"zoi": "probability of a 0 or 1", "coi": "share of 1s among the 0s and 1s"},
    parameters=(*BETA.parameters, probability_parameter("zoi"), probability_parameter("coi")),
    read=checks.reader(partial(checks.proportions, ends=(0, 1)), "zero_one_inflated_beta"),
    scales=_zero_one_scales,
    logp=_zero_one_logp,
    simulate=_simulate_zero_one,
    mean=lambda v: v.zoi * v.coi + (1 - v.zoi) * v.mu,
)
