"""The response is zero with probability `hu`, and otherwise a positive value of a base family."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.numerics.log_cdfs import Tails, within_support
from lmmformula.numerics.special import Tensor, log_between

from .base import checks
from .base.family import Array, Family
from .base.values import Values
from .gamma import GAMMA
from .inflated import with_zeros
from .lognormal import LOGNORMAL
from .negbinomial import NEGBINOMIAL, log_dispersion
from .poisson import POISSON, draw_counts


def _without_zeros(
    base: Family,
    rate: Callable[[Values], Tensor],
    finish: Callable[[np.random.Generator, Values, Array], Array],
) -> Family:
    """Condition on a count above zero.

    The count is a sum of jumps that come at some `rate` during one unit of time. `finish` draws the first
    jump plus those in the time that remains after it, so no draw is rejected, however likely zero is.
    """

    def log_positive(v: Values) -> Tensor:
        return pt.log1mexp(-rate(v))

    def tails(v: Values, x: Tensor) -> Tails:
        assert base.tails
        both = base.tails(v, x)
        between = log_between((-rate(v), log_positive(v)), both)
        return within_support((between - log_positive(v), both[1] - log_positive(v)), is_below=x < 1)

    def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
        jumps = np.maximum(rate(v), 1e-300)
        first = -np.log1p(rng.random(jumps.shape) * np.expm1(-jumps)) / jumps
        return {"y": finish(rng, v, np.maximum(1 - first, 0))}

    return replace(
        base,
        logp=lambda v: base.logp(v) - log_positive(v),
        tails=tails,
        simulate=simulate,
        mean=lambda v: base.mean(v) / -np.expm1(-rate(v)),
    )


def _finish_negbinomial(rng: np.random.Generator, v: Values, remaining: Array) -> Array:
    jump = rng.logseries(np.minimum(-np.expm1(-log_dispersion(v)), 1 - 1e-15))
    return jump + draw_counts(rng, rng.gamma(v.shape * remaining, v.mu / v.shape))


def _hurdle(positive: Family) -> Family:
    name = f"hurdle_{positive.name}"
    check = checks.counts if positive.discrete else checks.zero_or_above
    return with_zeros(positive, name, "hu", checks.reader(check, name))


HURDLE_POISSON = _hurdle(
    _without_zeros(POISSON, lambda v: v.mu, lambda rng, v, remaining: 1 + draw_counts(rng, v.mu * remaining))
)
HURDLE_NEGBINOMIAL = _hurdle(
    _without_zeros(NEGBINOMIAL, lambda v: v.shape * log_dispersion(v), _finish_negbinomial)
)
HURDLE_GAMMA = _hurdle(GAMMA)
HURDLE_LOGNORMAL = _hurdle(LOGNORMAL)
