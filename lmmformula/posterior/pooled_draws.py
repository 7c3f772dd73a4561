"""Fit each completed table, and pool the draws.

The pooled draws are the posterior given the observed data. They are no single model's chains, so R-hat
is judged within each table, and nothing that needs the sampler's density can be computed from them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..errors import warn
from ..model.specification import Specification
from ..sampling.convergence import worst_of
from ..sampling.nuts import shared_names
from ..sampling.settings import Settings
from .draws import Posterior, sample_again
from .sampled import sample_model


def sample_pooled(
    specification: Specification, settings: Settings, *, cores: int | None = None, progress: bool = False
) -> Posterior:
    """Each table's chains follow those of the table before."""
    draws, effects, statistics, verdicts, used = [], [], [], [], []
    seeds = np.random.SeedSequence(settings.seed).generate_state(len(specification.completed))
    for own, seed in zip(specification.completed, seeds, strict=True):
        sampled = sample_model(own, replace(settings, seed=int(seed)), cores=cores, progress=progress)
        draws.append(sampled.draws)
        effects.append(sampled.effects())
        statistics.append(sampled.statistics)
        verdicts.append(sampled.convergence)
        used.append(sampled.settings)
    convergence = worst_of(verdicts)
    for problem in convergence.problems:
        warn(
            f"{problem} ({sum(not v.converged for v in verdicts)} of the {len(verdicts)} tables did not "
            "converge.)"
        )
    for note in convergence.notes:
        warn(note)
    most_careful = max(used, key=lambda own: (own.thin, own.target_accept, own.warmup))
    pooled = replace(most_careful, chains=settings.chains * len(used), seed=settings.seed)
    return Posterior(
        specification,
        _joined(draws),
        _joined(effects),
        _joined(statistics),
        settings,
        pooled,
        convergence,
        partial(sample_again, specification, settings),
    )


def _joined(parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {name: np.concatenate([part[name] for part in parts]) for name in shared_names(parts)}
