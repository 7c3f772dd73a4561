"""Fits whose draws are chosen and not sampled, so that answers are known exactly."""

import numpy as np

import lmmformula as lmm
from lmmformula.posterior.draws import Posterior
from lmmformula.posterior.simulation import assume
from lmmformula.sampling.settings import Settings


def assumed_fit(model, values, count=2):
    specification = model._specification
    truth = assume(specification, np.random.default_rng(0), values, count)
    settings = Settings(1, count, 10, 0)
    draws, effects = ({name: x[None] for name, x in part.items()} for part in (truth.scalars, truth.effects))
    statistics = {"diverging": np.zeros((1, count), bool)}
    return lmm.Fit(Posterior(specification, draws, effects, statistics, settings, settings, None, None))
