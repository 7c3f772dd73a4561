"""Successes out of trials, with a probability that varies between rows as in the beta family."""

from collections.abc import Mapping

import numpy as np
import pytensor.tensor as pt
from numpy.typing import ArrayLike

from lmmformula.numerics.log_cdfs import Tails, beta_binomial_remainder, log_rising, within_support
from lmmformula.numerics.special import Tensor, log_choose

from .base import checks
from .base.family import Family, Outcome
from .base.scales import Scale, precision
from .base.values import Values
from .beta import BETA, draw_proportions, shapes
from .binomial import BINOMIAL


def scales(outcome: Outcome, links: Mapping[str, str]) -> dict[str, Scale]:
    return {**BINOMIAL.scales(outcome, links), "phi": precision(10.0, links["phi"])}


def _log_mass(v: Values, k: Tensor) -> Tensor:
    """The binomial's, and a correction that vanishes as `phi` grows."""
    (a, b), rest = shapes(v), v.trials - k
    correction = log_rising(a, k) + log_rising(b, rest) - log_rising(v.phi, v.trials)
    return log_choose(v.trials, k) + k * v.log("mu") + rest * v.log1m("mu") + correction


def tails(v: Values, x: Tensor) -> Tails:
    (a, b), k = shapes(v), pt.floor(x)
    below = _log_mass(v, k) + beta_binomial_remainder(a, b, k, v.trials)
    above = _log_mass(v, k + 1) + beta_binomial_remainder(b, a, v.trials - k - 1, v.trials)
    return within_support((below, above), is_below=k < 0, is_above=k >= v.trials)


def simulate(rng: np.random.Generator, v: Values) -> dict[str, ArrayLike]:
    a, b, trials = np.broadcast_arrays(*shapes(v), v.trials)
    return {"y": rng.binomial(trials.astype(int), draw_proportions(rng, a, b))}


BETA_BINOMIAL = Family(
    name="beta_binomial",
    parameters=BETA.parameters,
    terms=("trials",),
    read=checks.trials_reader("beta_binomial"),
    scales=scales,
    logp=lambda v: _log_mass(v, v.y),
    tails=tails,
    simulate=simulate,
    has_one_mode=True,
    mean=BINOMIAL.mean,
    discrete=True,
)
