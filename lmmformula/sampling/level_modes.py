"""Move each level of a grouping factor to the best of its own modes.

A mixture can give one person several modes: a fast trial is either a guess or, with a shorter
non-decision time, a decision. Chains that start in a minor mode leave it at different times, or never.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Floats
from ..backends.compiled.memory_layout import Slots
from ..backends.compiled.program import Preconditioner, Program
from .lbfgs import climb

_DISTANCES = 2.0 * 1.25 ** np.arange(18)  # in posterior SDs, up to 90
_MOST_LEADS = 4  # for each level
_MOST_TRIALS = 300


def find_better_modes(whitened: Program, centre: Floats) -> Floats | None:
    """A position above the mode `centre` with the same scalars, if there is one.

    A level with one mode gives no leads, so most models pay only for a few dozen gradients.
    """
    best, height, trials = centre, whitened(centre)[0], 0
    free = (np.arange(whitened.size) >= len(whitened.scalars)).astype(float)
    for block in whitened.blocks:
        leads = _leads(whitened, centre, block.positions)
        for turn in range(min(_MOST_LEADS, max(map(len, leads.values()), default=0))):
            start, levels = best.copy(), [level for level, found in leads.items() if turn < len(found)]
            for level in levels:
                effect, distance = leads[level][turn]
                start[block.positions[:, level]] = centre[block.positions[:, level]]
                start[block.positions[effect, level]] += distance
            around = Preconditioner(start, free, np.empty((0, whitened.size)), np.empty(0))
            reached = around.apply(climb(replace(whitened, preconditioner=around))[0])
            for at in block.positions.T[levels]:
                if trials < _MOST_TRIALS and np.abs(reached[at] - best[at]).max() > 1:
                    trial, trials = best.copy(), trials + 1
                    trial[at] = reached[at]
                    if (logp := whitened(trial)[0]) > height:
                        best, height = trial, logp
    return None if best is centre else best


def _leads(whitened: Program, centre: Floats, positions: Slots) -> dict[int, list[tuple[int, float]]]:
    """For each level, the effects and distances at which the density starts to rise again, nearest first."""
    leads: dict[int, list[tuple[int, float]]] = {}
    for effect, at in enumerate(positions):
        for sign in (1, -1):
            was_rising = np.zeros(len(at), bool)
            for distance in sign * _DISTANCES:
                moved = centre.copy()
                moved[at] += distance
                logp, gradient = whitened(moved)
                if not np.isfinite(logp):
                    break
                is_rising = sign * gradient[at] > 0
                for level in np.flatnonzero(is_rising & ~was_rising):
                    leads.setdefault(int(level), []).append((effect, distance))
                was_rising = is_rising
    return {level: sorted(found, key=lambda lead: abs(lead[1])) for level, found in leads.items()}
