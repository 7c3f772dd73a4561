"""Find the modes of a linear model's integrand over its log prior variances.

A large effect can have two: its own variance explains it, or other variances absorb it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..arrays import Floats

type LogFunction = Callable[[Floats], Floats]

_MOST_PEAKS = 8
_NEGLIGIBLE = 8  # log units below the highest peak
_FAR_FROM_PRIOR = 3
_FEW_RESIDUALS = 4.5  # degrees of freedom
_RIDGE = ((0.5, 0.7), (1.5, 0.7), (3, 1), (5, 1.5), (9, 2.5))  # each stretch's distance and reach, in log g


@dataclass(frozen=True, eq=False)
class Peak:
    """A local maximum, with minus the Hessian there."""

    place: Floats
    height: float
    curvature: Floats

    def is_apart_from(self, other: "Peak") -> bool:
        gap = other.place - self.place
        return bool(gap @ self.curvature @ gap > 2)


def find_peaks(log_function: LogFunction, low: Floats, high: Floats, leading: int) -> list[Peak]:
    """Climb from two corners, then move each large effect to its other side. The highest comes first."""
    explained = _climb(log_function, high)
    peaks = _keep_best([explained, _climb(log_function, low)])
    for j in range(leading, len(low)):
        if explained.place[j] > low[j] + _FAR_FROM_PRIOR:
            starts = np.array([peak.place for peak in peaks])
            starts[:, j] = np.where(starts[:, j] > low[j] + _FAR_FROM_PRIOR, low[j], explained.place[j])
            peaks = _keep_best([*peaks, *(_climb(log_function, start) for start in starts)])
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
        stretches.append((function, _climb(function, mode + distance)))
    return stretches


def _keep_best(candidates: list[Peak]) -> list[Peak]:
    kept: list[Peak] = []
    for peak in sorted(candidates, key=lambda peak: -peak.height):
        if all(other.is_apart_from(peak) and peak.height > other.height - _NEGLIGIBLE for other in kept):
            kept.append(peak)
    return kept[:_MOST_PEAKS]


def _climb(log_function: LogFunction, point: Floats) -> Peak:
    """Climb by Newton's method."""
    size, step = len(point), 0.02
    rows, columns = np.triu_indices(size, 1)
    axes = step * np.eye(size)
    stencil = np.vstack([axes, axes[rows] + axes[columns]])
    lengths = np.array([0, 0.03, 0.1, 0.3, 0.6, 1, 1.6, 3])
    for _ in range(60):
        values = log_function(point + np.vstack([np.zeros(size), stencil, -stencil]))
        up, down = (values[1:] - values[0]).reshape(2, -1)
        bends = -(up + down) / step**2
        curvature = np.diag(bends[:size])
        curvature[rows, columns] = curvature[columns, rows] = (
            bends[size:] - bends[rows] - bends[columns]
        ) / 2
        strengths, directions = np.linalg.eigh(curvature)
        curvature = directions * np.maximum(np.abs(strengths), 0.1) @ directions.T
        move = np.linalg.solve(curvature, (up - down)[:size] / (2 * step))
        trials = point + lengths[:, None] * move / max(1, np.abs(move).max() / 2)
        heights = log_function(trials)
        point = trials[heights.argmax()]
        if heights.max() - heights[0] < 0.02:
            break
    return Peak(point, heights.max(), curvature)
