"""Fit each completed table, and pool the draws.

The pooled draws are the posterior given the observed data. They are no single model's chains, so R-hat
is judged within each table, and nothing that needs the sampler's density can be computed from them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..backends.compiled.assembly import assemble
from ..errors import warn
from ..model.specification import Specification
from ..sampling.convergence import Convergence
from ..sampling.run import Settings
from .draws import Posterior, sample_again, sample_assembly


def sample_pooled(
    specification: Specification, settings: Settings, *, cores: int | None = None, progress: bool = False
) -> Posterior:
    """Each table's chains follow those of the table before."""
    draws, effects, statistics, verdicts, used = [], [], [], [], []
    seeds = np.random.SeedSequence(settings.seed).generate_state(len(specification.completed))
    for own, seed in zip(specification.completed, seeds, strict=True):
        sampled = sample_assembly(
            own, assemble(own), replace(settings, seed=int(seed)), cores=cores, progress=progress
        )
        draws.append(sampled.run.draws)
        effects.append(sampled.effects())
        statistics.append(sampled.run.chains.statistics)
        verdicts.append(sampled.run.convergence)
        used.append(sampled.run.settings)
    convergence = _worst(verdicts)
    for problem in convergence.problems:
        warn(
            f"{problem} ({sum(not v.converged for v in verdicts)} of the {len(verdicts)} tables did not "
            "converge.)"
        )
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
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _worst(verdicts: Sequence[Convergence]) -> Convergence:
    """A verdict on one table's worth of draws, which is good only if every table's is."""
    by_name = pd.concat([verdict.table for verdict in verdicts]).groupby(level=0, sort=False)
    table = by_name.min().assign(rhat=by_name["rhat"].max())
    return Convergence(table, max(verdict.divergences for verdict in verdicts), verdicts[0].draws)
