"""Sample each of a posterior's separate modes, and mix their draws in proportion to their mass.

The space is split by the nearest mode. Each part gets its own chains, which count only while they are in
it, and bridge sampling gives its mass. That is right whether or not chains cross from one part to another.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Flags, Floats
from ..backends.compiled.program import Program
from ..errors import list_some
from .bridge import bridge
from .convergence import Convergence, worst_of
from .log_estimate import LogEstimate, log_total
from .mode_search import MOST_MODES, distance
from .nuts import run_nuts, shared_names
from .run import Job, Run, sample
from .settings import Settings, attempt_seed

_TRAPPED = 0.7  # the share of their time that short chains spend at a mode, if it is separate
_SLIGHT = 0.001  # a share that is left out
_LARGEST_ERROR = 0.03  # of a share


@dataclass(frozen=True)
class Mixture:
    runs: Sequence[Run]
    masses: Sequence[LogEstimate]  # none if there is one run
    chosen: Any  # which run each draw comes from, shaped (chain, draw)
    convergence: Convergence

    def mixed(self, parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """From each run's arrays, whose first axes are the chain and the draw."""
        shared = shared_names(parts)
        found = {name: parts[0][name].copy() if len(parts) > 1 else parts[0][name] for name in shared}
        for k, part in enumerate(parts[1:], 1):
            for name in shared:
                found[name][self.chosen == k] = part[name][self.chosen == k]
        return found


def sample_modes(job: Job, modes: Sequence[Program], settings: Settings) -> Mixture:
    """`modes` are pilots, heaviest first."""
    separate = list(modes)
    for mode in modes[:0:-1]:
        if not _traps_chains(job, mode, separate, settings):
            separate = [other for other in separate if other is not mode]
    single = np.zeros((settings.chains, settings.draws), int)
    if len(separate) == 1 or len(separate) > MOST_MODES:
        run = sample(job, separate[0], settings)
        fault = (
            f"The posterior has more than {MOST_MODES} separate modes, and these draws come from one. "
            "Give priors or bounds that rule out the others, such as a positive width or a range of "
            "frequencies."
        )
        return Mixture(
            [run], [], single, run.convergence if len(separate) == 1 else run.convergence.with_fault(fault)
        )

    rng, runs, masses = np.random.default_rng(attempt_seed(settings, 100)), [], []
    for k, mode in enumerate(separate):
        within, own = (
            partial(_is_nearest, mode, separate),
            replace(settings, seed=attempt_seed(settings, 101 + k)),
        )
        runs.append(sample(job, mode, own, within, f"Sampling mode {k + 1} of {len(separate)}"))
        masses.append(bridge(runs[-1], rng, within))
    shares = np.exp([mass.value - log_total(masses).value for mass in masses])
    order = [k for k in np.argsort(-shares) if shares[k] > _SLIGHT]
    runs, errors, shares = (
        [runs[k] for k in order],
        [masses[k].se for k in order],
        shares[order] / shares[order].sum(),
    )
    # Each chain gives every mode its share exactly, so that the mixing adds no error.
    evenly = np.searchsorted(shares.cumsum()[:-1], (np.arange(single.size) + 0.5) / single.size)
    chosen = rng.permuted(evenly.reshape(-1, settings.chains).T, axis=1)
    verdict = worst_of([run.convergence for run in runs])
    if len(runs) > 1:
        verdict = replace(verdict, notes=(_describe(runs, shares),))
    if np.max(shares * (1 - shares) * errors) > _LARGEST_ERROR:
        verdict = verdict.with_fault("The posterior has separate modes whose shares could not be measured.")
    return Mixture(runs, masses, chosen, verdict)


def _is_nearest(mode: Program, modes: Sequence[Program], positions: Floats) -> Flags:
    return distance(mode, positions) <= np.min([distance(other, positions) for other in modes], axis=0)


def _traps_chains(job: Job, mode: Program, modes: Sequence[Program], settings: Settings) -> bool:
    """Where short chains soon leave, those of the other modes will visit in proportion."""
    seed = attempt_seed(settings, 99)
    chains = run_nuts(mode, chains=4, draws=100, warmup=100, target_accept=0.8, cores=job.cores, seed=seed)
    return bool(_is_nearest(mode, modes, chains.positions).mean() > _TRAPPED)


def _describe(runs: Sequence[Run], shares: Floats) -> str:
    def differs(name: str) -> bool:
        ends = np.array([np.quantile(run.draws[name], [0.025, 0.975]) for run in runs])
        return bool(ends[:, 0].max() > ends[:, 1].min())

    names = list(filter(differs, runs[0].draws))
    return (
        f"The posterior has {len(runs)} separate modes, which were sampled in proportion "
        f"({', '.join(f'{share:.1%}' for share in shares)}). "
        + f"They differ in {list_some(names)}, whose means and intervals span them, so plot those. "
        * bool(names)
        + "A prior or a bound can rule a mode out."
    )
