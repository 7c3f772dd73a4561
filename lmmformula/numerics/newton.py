"""Find the peaks of a log density of a few variables, which is evaluated at many points at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..arrays import Floats

type LogFunction = Callable[[Floats], Floats]

_MOST_PEAKS = 8
_NEGLIGIBLE = 8  # log units below the highest peak


@dataclass(frozen=True, eq=False)
class Peak:
    """A local maximum, with minus the Hessian there."""

    place: Floats
    height: float
    curvature: Floats

    def is_apart_from(self, other: "Peak") -> bool:
        gap = other.place - self.place
        return bool(gap @ self.curvature @ gap > 2)


def distinct_peaks(candidates: list[Peak]) -> list[Peak]:
    """Those that matter, highest first."""
    kept: list[Peak] = []
    for peak in sorted(candidates, key=lambda peak: -peak.height):
        if all(other.is_apart_from(peak) and peak.height > other.height - _NEGLIGIBLE for other in kept):
            kept.append(peak)
    return kept[:_MOST_PEAKS]


def climb(log_function: LogFunction, point: Floats, known: Sequence[Peak] = ()) -> Peak:
    """Climb by Newton's method, and stop early on coming near a `known` peak."""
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
        for peak in known:
            if not peak.is_apart_from(Peak(point, heights.max(), curvature)):
                return peak
    return Peak(point, heights.max(), curvature)
