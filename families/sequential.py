"""Ordered categories by steps: adjacent categories (acat), and continuing (cratio) or stopping (sratio).

Their thresholds need not rise, so a predictor may have its own effect on each, as `cs(x)` gives it.

References
----------
Bürkner and Vuorre (2019), Advances in Methods and Practices in Psychological Science 2, 77-101.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate

import numpy as np

from lmmformula.numerics.special import Tensor, log_add

from .base.family import Array, Family
from .base.links import LINKS, SYMBOLIC
from .base.values import Values
from .categorical import draw_codes, pick
from .cumulative import CUMULATIVE, read, thresholds_of

type LogChances = Callable[[Values], list[Tensor]]  # of each category


def _steps(v: Values, sign: int) -> list[tuple[Tensor, Tensor]]:
    """At each threshold, the log chances of stopping and of going on."""
    tails = (LINKS[v.curve].tails(v.xp, sign * v.disc * (cut - v.mu)) for cut in thresholds_of(v))
    return [(below, above) if sign > 0 else (above, below) for below, above in tails]


def _sequential(sign: int, v: Values) -> list[Tensor]:
    stops, passes = zip(*_steps(v, sign), strict=True)
    return [
        reached + stop for reached, stop in zip(accumulate(passes, initial=0.0), (*stops, 0.0), strict=True)
    ]


def _adjacent(v: Values) -> list[Tensor]:
    if v.curve == "logit":
        log_odds = [v.disc * (v.mu - cut) for cut in thresholds_of(v)]
    else:
        log_odds = [higher - lower for lower, higher in _steps(v, -1)]
    sizes = list(accumulate(log_odds, initial=0.0))
    total = reduce(log_add if v.xp is SYMBOLIC else np.logaddexp, sizes)
    return [x - total for x in sizes]


def _family(name: str, title: str, log_chances: LogChances) -> Family:
    def probabilities(v: Values) -> Array:
        return np.exp(np.stack(np.broadcast_arrays(*log_chances(v)), axis=-1))

    return replace(
        CUMULATIVE,
        name=name,
        title=f"{title} ordinal",
        read=partial(read, family=name),
        logp=lambda v: pick(v.y, log_chances(v)),
        simulate=lambda rng, v: {"y": draw_codes(rng, probabilities(v))},
        mean=probabilities,
    )


ACAT = _family("acat", "adjacent-category", _adjacent)
CRATIO = _family("cratio", "continuation-ratio", partial(_sequential, -1))
SRATIO = _family("sratio", "stopping-ratio", partial(_sequential, 1))
