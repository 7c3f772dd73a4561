"""Simulated experiments with one factor, within or between people."""

import numpy as np
import pandas as pd
from scipy.special import expit

import lmmformula as lmm

FORMULAS = {"within": "y ~ x + (x | id)", "between": "y ~ x + (1 | id)"}
# The SD of people's levels and that of single trials, on the scale of the effect.
_SPREADS = {"gaussian": (80, 175), "lognormal": (0.15, 0.3), "exgaussian": (80, 160), "bernoulli": (0.6, 4)}


def study(rng, family="gaussian", design="within", people=25, trials=30, effect=0.0, slope_sd=0.5):
    """`people` and `trials` are for each level of x. The effect is in SDs of a person's observed effect.

    `slope_sd` is in SDs of the noise in that effect. Accuracy is about 94%, and half of an ex-Gaussian
    effect lies in the tail.
    """
    if design == "within":
        who, x, _ = np.indices((people, 2, trials)).reshape(3, -1)
    else:
        who = np.repeat(np.arange(2 * people), trials)
        x = who % 2
    level_sd, trial_sd = _SPREADS[family]
    level, own, tail = rng.standard_normal((3, who.max() + 1))[:, who]
    noise = trial_sd * np.sqrt(2 / trials)
    if design == "within":
        change = (effect * np.hypot(slope_sd, 1) + slope_sd * own) * noise * (x - 0.5)
    else:
        change = effect * np.hypot(level_sd, noise / np.sqrt(2)) * (x - 0.5)
    level *= level_sd
    if family == "exgaussian":
        mean_tail = 150 * np.exp((0.4 * level + 0.5 * change) / 150 + 0.1 * tail)
        y = rng.normal(450 + 0.6 * level + 0.5 * change, 50) + rng.exponential(mean_tail)
    elif family == "bernoulli":
        y = rng.binomial(1, expit(2.9 + level + change))
    else:
        y = rng.normal(level + change, trial_sd)
        y = np.exp(6.3 + y) if family == "lognormal" else 600 + y
    return pd.DataFrame({"id": who, "x": np.where(x, "b", "a"), "y": y})


def t_test(data, design):
    """The JZS t-test on people's means."""
    people = {"paired": "id"} if design == "within" else {"id": "id"}
    return lmm.ttest("y ~ x", data=data, aggregate="mean", **people)
