"""Find the modes of a linear model's integrand over its log prior variances.

A large effect can have two: its own variance explains it, or other variances absorb it.
"""

from functools import partial

import numpy as np

from ...arrays import Floats
from ...numerics.newton import LogFunction, Peak, climb, distinct_peaks

_FAR_FROM_PRIOR = 3
_FEW_RESIDUALS = 4.5  # degrees of freedom
_RIDGE = ((0.5, 0.7), (1.5, 0.7), (3, 1), (5, 1.5), (9, 2.5))  # each stretch's distance and reach, in log g


def find_peaks(log_function: LogFunction, low: Floats, high: Floats, leading: int) -> list[Peak]:
    """Climb from two corners, then move each large effect to its other side. The highest comes first."""
    explained = climb(log_function, high)
    peaks = distinct_peaks([explained, climb(log_function, low)])
    for j in range(leading, len(low)):
        if explained.place[j] > low[j] + _FAR_FROM_PRIOR:
            starts = np.array([peak.place for peak in peaks])
            starts[:, j] = np.where(starts[:, j] > low[j] + _FAR_FROM_PRIOR, low[j], explained.place[j])
            peaks = distinct_peaks([*peaks, *(climb(log_function, start) for start in starts)])
    return peaks


def follow_ridge(log_function: LogFunction, mode: Floats, leading: int) -> list[tuple[LogFunction, Peak]]:
    """Cut the ridge of a saturated design into stretches, and give each one's function and peak.

    Without residual degrees of freedom, all the variances can grow together while the noise shrinks,
    and only their priors resist. That ridge is too narrow to be found from the mode.
    """
    near, far = log_function(mode + np.array([[6.0], [8.0]]))
    if not leading or near - far > len(mode) + _FEW_RESIDUALS:
        return []

    def held(distance: float, reach: float, points: Floats) -> Floats:
        gone = (points - mode)[:, :leading].mean(axis=1)
        return log_function(points) - 0.5 * ((gone - distance) / reach) ** 2

    stretches: list[tuple[LogFunction, Peak]] = []
    for distance, reach in _RIDGE:
        # The priors pull back by about half a log unit for each variance.
        function = partial(held, distance + reach**2 * len(mode) / 2, reach)
        stretches.append((function, climb(function, mode + distance)))
    return stretches
