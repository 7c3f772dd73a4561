"""Successes out of a known number of trials."""

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.numerics.log_cdfs import Tails, beta_tails, within_support
from lmmformula.numerics.special import Tensor, log_choose

from .base import checks
from .base.family import Family
from .base.values import Values
from .bernoulli import BERNOULLI


def count_logp(v: Values, log_yes: Tensor, log_no: Tensor) -> Tensor:
    """An answer that was never given adds nothing, even if its probability is zero."""
    yes = pt.switch(v.y > 0, v.y * log_yes, 0.0)
    no = pt.switch(v.y < v.trials, (v.trials - v.y) * log_no, 0.0)
    return log_choose(v.trials, v.y) + yes + no


def tails(v: Values, x: Tensor) -> Tails:
    k = pt.floor(x)
    inside = beta_tails(v.trials - k, k + 1, v.log1m("mu"), v.log("mu"))
    return within_support(inside, is_below=k < 0, is_above=k >= v.trials)


def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    return {"y": rng.binomial(v.trials.astype(int), v.mu)}


BINOMIAL = Family(
    name="binomial",
    parameters=BERNOULLI.parameters,
    terms=("trials",),
    read=checks.trials_reader("binomial"),
    scales=BERNOULLI.scales,
    logp=lambda v: count_logp(v, v.log("mu"), v.log1m("mu")),
    tails=tails,
    simulate=simulate,
    has_one_mode=True,
    mean=lambda v: v.trials * v.mu,
    discrete=True,
)
