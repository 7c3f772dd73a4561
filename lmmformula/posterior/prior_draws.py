"""A fit whose draws are the priors', as brms's `sample_prior = "only"` gives."""

from functools import partial

import numpy as np

from ..model.specification import Specification
from ..sampling.convergence import Convergence, diagnose
from ..sampling.memory import require_memory
from ..sampling.settings import Settings
from .draws import Posterior, sample_again
from .simulation import draw_prior

_NOTE = "These are independent draws from the priors, which have not seen the responses."


def sample_priors(specification: Specification, settings: Settings) -> Posterior:
    specification.refuse_extended("drawing from the priors")
    shape, structure = (settings.chains, settings.draws), specification.structure
    require_memory(sum(term.levels for term in structure.terms) + len(structure.parameters), settings)
    drawn = draw_prior(specification, np.random.default_rng(settings.seed), shape[0] * shape[1])
    draws = {name: x.reshape(shape) for name, x in drawn.scalars.items()}
    effects = {name: x.reshape(*shape, *x.shape[1:]) for name, x in drawn.effects.items()}
    verdict = Convergence(diagnose(draws), 0, drawn.count, lenient=True, notes=(_NOTE,))
    statistics, again = {"diverging": np.zeros(shape, bool)}, partial(sample_again, specification, settings)
    return Posterior(specification, draws, effects, statistics, settings, settings, verdict, again)
